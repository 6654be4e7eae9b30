#include "tdq/quantize.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/bounds.hpp"
#include "core/checks.hpp"
#include "core/float_mode.hpp"
#include "core/nonfinite.hpp"
#include "core/staging.hpp"

namespace tdq {
namespace {

using namespace detail;

class Quantizer {
 public:
  Quantizer(const View& tensor, const Scheme& scheme, Buffer out, Scales scales)
      : tensor_(tensor), scheme_(scheme), out_(out), scales_(scales) {}

  Status prepare(const Layout& layout) {
    TDQ_TRY(check_float_view(tensor_));
    TDQ_TRY(map_scales(scheme_, tensor_.shape, scales_.scale, scales_.count, map));
    TDQ_TRY(scheme_.packed ? resolve_packed(layout, tensor_.shape, scheme_.is_signed, geometry_)
                           : resolve(layout, tensor_.shape, scheme_.dtype(), geometry_));
    const Index bytes = scheme_.packed ? ceil_div(geometry_.bytes, 2) : geometry_.bytes;
    TDQ_TRY(check_output(out_, bytes, scheme_.dtype(), tensor_.shape, span_of(tensor_)));
    map_strides(tensor_, source_);
    arithmetic = arithmetic_of(scheme_);
    return {};
  }

  void write_padding() const {
    auto* const target = static_cast<Byte*>(out_.data);
    if (!scheme_.packed) return fill_gaps(geometry_, tensor_.shape, target);
    if (geometry_.is_padded)
      kernels().fill(target, ceil_div(geometry_.bytes, 2), geometry_.fill.bytes);
    if (geometry_.bytes % 2 != 0) target[geometry_.bytes / 2] = geometry_.fill.bytes[0] & 0x0F;
  }

  void write(Slab slab, Direction direction, bool is_finite, Executor& executor) {
    Arithmetic how = arithmetic;
    how.is_finite = is_finite;
    Walk plan = {tensor_.shape,
                 {&source_, &geometry_.mapping, &map.mapping},
                 geometry_.row_padding,
                 slab,
                 direction,
                 {scheme_.packed ? kNoStride : FloatReader::direct_stride(tensor_),
                  arithmetic.element_size, 0},
                 {kSource, scheme_.packed ? 0 : size_of(tensor_.dtype), arithmetic.element_size}};
    plan.repeats_scales = true;
    walk(plan, executor, [&](Tiles& tiles) { write_tiles(tiles, slab, how); });
  }

  // Slabs that a layout puts side by side in each row would share the target's cache lines.
  bool interleaves(int axis) const {
    return axis >= 0 && geometry_.mapping.axes[axis].inner == arithmetic.element_size &&
           source_.axes[axis].inner != size_of(tensor_.dtype);
  }

  bool saw_nan() const { return saw_nan_.load(); }

  ScaleMap map;
  Arithmetic arithmetic;

 private:
  void write_tiles(Tiles& tiles, Slab slab, const Arithmetic& how) {
    const int size = arithmetic.element_size;
    auto* const target = static_cast<Byte*>(out_.data);
    // A panel fills this. A smaller tile leaves room for gathering its floats.
    static_assert(kPanelTiles >= 2 + 8);
    TileBuffer<kPanelTiles> staged;
    FloatReader reader(tensor_, staged.bytes + 2 * kTileElements,
                       toward_next_slab(tensor_, slab, Pass::second));
    while (const Tile* tile = tiles.next()) {
      const Turned turned(*tile, kSource);
      if (!scheme_.packed) prefetch_next_tile(*tile, kTarget, target, size);
      const OutRows integers = scheme_.packed ? OutRows{staged.bytes, turned.area().cols}
                                              : place_tile(turned, target, size, staged.bytes);
      quantize_tile(turned, how, reader, integers);
      if (scheme_.packed) {
        write_nibbles(turned, staged.bytes, geometry_.fill, target);
      } else if (integers.data == staged.bytes) {
        write_tile(turned, staged.bytes, size, geometry_.fill, target);
      }
    }
  }

  // A panel goes through the reader in strips of a few rows.
  void quantize_tile(const Turned& turned, const Arithmetic& how, FloatReader& reader,
                     OutRows integers) {
    const std::int32_t limit = infinite_from(tensor_.dtype, scheme_.nonfinite);
    const bool has_halves = size_of(tensor_.dtype) == 2;
    const Area area = turned.area();
    const Rows stored = reader.read_as_stored(turned);
    const Index height = std::max<Index>(kTileElements / area.cols, 1);
    for (Index row = 0; row < area.rows; row += height) {
      const Area strip = {std::min(height, area.rows - row), area.cols};
      const Rows part = {stored.data + row * stored.pitch, stored.pitch, stored.ahead};
      const TileScales scales =
          scales_of(turned.tile, turned.steps(), scales_, scheme_.default_zero_point(), row);
      const OutRows out = {integers.data + row * integers.pitch, integers.pitch};
      std::int32_t peak =
          has_halves ? kernels().quantize_halves(tensor_.dtype, part, strip, scales, how, out)
                     : kNoLoop;
      if (peak != kNoLoop && peak < limit) continue;
      const Rows floats = reader.widened(part, strip);
      if (peak == kNoLoop) peak = kernels().quantize(floats, strip, scales, how, out);
      if (peak >= limit) redo_with_care(floats, strip, scales, out, reader.scratch());
    }
  }

  // For a tile with values that are not finite. A long one goes through the scratch in parts.
  void redo_with_care(Rows floats, Area area, const TileScales& scales, OutRows integers,
                      float* scratch) {
    const std::int32_t limit = infinite_from(tensor_.dtype, scheme_.nonfinite);
    for (Index at = 0; at < area.cols; at += kTileElements) {
      const Area part = {area.rows, std::min(area.cols - at, kTileElements)};
      if (kernels().sanitize({floats.data + 4 * at, floats.pitch}, part, limit, scratch)) {
        saw_nan_.store(true, std::memory_order_relaxed);
      }
      kernels().quantize({reinterpret_cast<Byte*>(scratch), part.cols * 4}, part, scales,
                         arithmetic,
                         {integers.data + at * arithmetic.element_size, integers.pitch});
    }
  }

  const View& tensor_;
  const Scheme& scheme_;
  Buffer out_;
  Scales scales_;
  Mapping source_;
  Geometry geometry_;
  std::atomic<bool> saw_nan_{false};
};

void derive_from(const Range& range, const Scheme& scheme, float& scale, std::int32_t& zero_point) {
  const StandardFloatMode mode;
  const float below = std::max(0.0F, -range.min);
  scale = std::max(scheme.symmetric ? below : 0.0F, range.max);
  std::memcpy(&zero_point, &below, sizeof below);
  kernels().derive({&scale, &zero_point}, 1, arithmetic_of(scheme));
  if (scheme.symmetric) zero_point = scheme.default_zero_point();
}

}  // namespace

Status measure(const Layout& layout, const Shape& shape, const Scheme& scheme, Extent& extent) {
  TDQ_TRY(scheme.check());
  if (!scheme.packed) return measure(layout, shape, scheme.dtype(), extent);
  Geometry geometry;
  TDQ_TRY(resolve_packed(layout, shape, scheme.is_signed, geometry));
  extent = {{}, false, ceil_div(geometry.bytes, 2)};
  return {};
}

Status derive_scale(const Range& range, const Scheme& scheme, float& scale,
                    std::int32_t& zero_point) {
  TDQ_TRY(scheme.check());
  derive_from(range, scheme, scale, zero_point);
  return {};
}

Status quantize(const View& tensor, const Scheme& scheme, const Layout& layout, Buffer out,
                ScalesOut derived, Executor& executor) {
  const Bounds bounds = {derived.scale, scheme.symmetric ? nullptr : derived.zero_point};
  Quantizer quantizer(tensor, scheme, out, {bounds.above, bounds.below, derived.count});
  TDQ_TRY(quantizer.prepare(layout));
  if (!scheme.symmetric && derived.zero_point == nullptr && derived.count > 0) {
    return Status::error(Code::bad_argument, "an asymmetric scheme needs room for its zero points");
  }
  const bool raises = scheme.nonfinite == NonFinite::raise;
  if (!scheme.axis) {
    Range range;
    TDQ_TRY(range.update(tensor, scheme.nonfinite, executor));
    const bool is_finite = range.nans + range.positive_infinities + range.negative_infinities == 0;
    if (raises && !is_finite) return report_nonfinite(tensor, true, executor);
    std::int32_t unwanted = 0;
    derive_from(range, scheme, *derived.scale,
                derived.zero_point != nullptr ? *derived.zero_point : unwanted);
    quantizer.write_padding();
    quantizer.write({}, Direction::backwards, is_finite, executor);
    return {};
  }
  quantizer.write_padding();
  std::atomic<bool> is_unwritten{false};
  const auto writes_slabs = [&](int axis) { return !quantizer.interleaves(axis); };
  const auto finish_slab = [&](const Bounded& done) {
    const StandardFloatMode mode;
    for (Index run = 0; run < done.runs; ++run) {
      const Index first = done.first + run * done.pitch;
      kernels().derive(
          {bounds.above + first, bounds.below != nullptr ? bounds.below + first : nullptr},
          done.count, quantizer.arithmetic);
      if (scheme.symmetric && derived.zero_point != nullptr) {
        std::fill_n(derived.zero_point + first, done.count, scheme.default_zero_point());
      }
    }
    if (!writes_slabs(done.slab.axis)) {
      is_unwritten.store(true, std::memory_order_relaxed);
    } else {
      quantizer.write(done.slab, Direction::backwards, done.is_finite, done.executor);
    }
  };
  const bool saw_nonfinite = find_bounds(tensor, quantizer.map, scheme.nonfinite, bounds, executor,
                                         finish_slab, writes_slabs);
  if (raises && saw_nonfinite) return report_nonfinite(tensor, true, executor);
  if (is_unwritten.load()) quantizer.write({}, Direction::backwards, !saw_nonfinite, executor);
  return {};
}

Status quantize(const View& tensor, const Scheme& scheme, const Layout& layout, Buffer out,
                Scales given, Executor& executor) {
  Quantizer quantizer(tensor, scheme, out, given);
  TDQ_TRY(quantizer.prepare(layout));
  TDQ_TRY(check_scales(given, scheme.rounding.reciprocal, scheme.lowest(), scheme.highest()));
  quantizer.write_padding();
  quantizer.write({}, Direction::forwards, false, executor);
  const bool fails = quantizer.saw_nan() && scheme.nonfinite == NonFinite::raise;
  return fails ? report_nonfinite(tensor, false, executor) : Status();
}

}  // namespace tdq
