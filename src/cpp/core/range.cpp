#include "tdq/range.hpp"

#include <algorithm>

#include "core/bounds.hpp"
#include "core/checks.hpp"
#include "core/float_mode.hpp"
#include "core/nonfinite.hpp"
#include "core/spin_lock.hpp"
#include "core/staging.hpp"

namespace tdq {

using namespace detail;

namespace {

Summary summarize(const Turned& turned, DType dtype, std::int32_t limit, FloatReader& reader) {
  const Kernels& kernel = kernels();
  const Rows stored = reader.read_as_stored(turned);
  if (size_of(dtype) == 2 && turned.area().cols >= kShortestPickedRow) {
    std::uint16_t halves[3];
    float floats[3];
    kernel.pick_extremes(stored, turned.area(), halves);
    kernel.widen(dtype, {reinterpret_cast<const Byte*>(halves), 0}, {1, 3}, floats);
    const Summary found =
        kernel.summarize({reinterpret_cast<const Byte*>(floats), 0}, {1, 3}, limit);
    if (found.nans + found.positive_infinities + found.negative_infinities == 0) return found;
  }
  return kernel.summarize(reader.widened(stored, turned.area()), turned.area(), limit);
}

}  // namespace

Status Range::update(const View& chunk, NonFinite nonfinite, Executor& executor) {
  TDQ_TRY(check_float_view(chunk));
  Mapping source;
  map_strides(chunk, source);
  const std::int32_t limit = infinite_from(chunk.dtype, nonfinite);
  struct alignas(64) {  // one cache line for a thread to fetch
    SpinLock lock;
    Range range;
  } all;
  Walk plan = {chunk.shape, {&source, nullptr, nullptr}};
  plan.direct[kSource] = FloatReader::direct_stride(chunk);
  walk(plan, executor, [&](Tiles& tiles) {
    TileBuffer<8> gathered;
    FloatReader reader(chunk, gathered.bytes);
    Range own;
    while (const Tile* tile = tiles.next()) {
      const Summary found = summarize(Turned(*tile, kSource), chunk.dtype, limit, reader);
      own.merge(
          {found.min, found.max, found.nans, found.positive_infinities, found.negative_infinities});
    }
    all.lock.with([&] { all.range.merge(own); });
  });
  merge(all.range);
  return {};
}

void Range::merge(const Range& other) {
  const StandardFloatMode mode;
  // Adding zero drops the sign of a zero, which would depend on the order of merging.
  min = std::min(min, other.min) + 0.0F;
  max = std::max(max, other.max) + 0.0F;
  nans += other.nans;
  positive_infinities += other.positive_infinities;
  negative_infinities += other.negative_infinities;
}

float Range::absmax() const {
  return in_standard_mode([&] { return has_finite() ? std::max(0.0F - min, max) : 0.0F; });
}

Status absmax(const View& tensor, std::optional<int> axis, Buffer out, NonFinite nonfinite,
              Executor& executor) {
  TDQ_TRY(check_float_view(tensor));
  Scheme scheme;
  scheme.axis = axis;
  Shape kept;
  TDQ_TRY(scheme.scale_shape(tensor.shape, kept));
  TDQ_TRY(check_output(out, kept.count() * 4, DType::float32, kept, span_of(tensor)));
  ScaleMap map;
  TDQ_TRY(map_scales(scheme, tensor.shape, out.data, kept.count(), map));
  const bool saw_nonfinite = find_bounds(
      tensor, map, nonfinite, {static_cast<float*>(out.data), nullptr}, executor,
      [](const Bounded& /*slab*/) {}, [](int /*axis*/) { return false; });
  return saw_nonfinite && nonfinite == NonFinite::raise ? report_nonfinite(tensor, true, executor)
                                                        : Status();
}

}  // namespace tdq
