#include "tdq/requantize.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/checks.hpp"
#include "core/scales.hpp"
#include "core/staging.hpp"

namespace tdq {
namespace {

using namespace detail;

constexpr std::int32_t kLowestShift = -31;
constexpr std::int32_t kHighestShift = 30;
constexpr std::int32_t kHighestWideShift = 14;

Rescaling rule_for(tdq::Arithmetic arithmetic, bool is_wide) {
  if (arithmetic == tdq::Arithmetic::float32) {
    return is_wide ? Rescaling::wide_floats : Rescaling::floats;
  }
  if (is_wide) return Rescaling::wide;
  return arithmetic == tdq::Arithmetic::double_round ? Rescaling::twice : Rescaling::once;
}

Status check_factors(const Requantization& how, Rescaling rule) {
  if (how.shift == nullptr && how.count > 0) {
    return Status::error(Code::bad_argument, "there are multipliers, but no shifts");
  }
  const std::int32_t highest = rule == Rescaling::wide ? kHighestWideShift : kHighestShift;
  for (Index i = 0; i < how.count; ++i) {
    if (how.multiplier[i] >= 0 && how.shift[i] >= kLowestShift && how.shift[i] <= highest) continue;
    return Status::error(Code::bad_argument,
                         "factor %lld has the multiplier %lld and the shift %lld, but needs a "
                         "multiplier from 0 and a shift from %lld to %lld",
                         printable(i), printable(how.multiplier[i]), printable(how.shift[i]),
                         printable(kLowestShift), printable(highest));
  }
  return {};
}

Status find_clamp(const Requantization& how, DType dtype, TileFactors& factors) {
  if (dtype < DType::int8 || dtype > DType::int32) {
    return Status::error(Code::bad_dtype,
                         "the result is to be %s, but must be int8, uint8, int16, uint16 or int32",
                         name_of(dtype));
  }
  const Index span = Index{1} << (8 * size_of(dtype));
  const Index lowest = dtype == DType::uint8 || dtype == DType::uint16 ? 0 : -span / 2;
  factors.lowest = std::max<Index>(how.lowest, lowest);
  factors.highest = std::min<Index>(how.highest, lowest + span - 1);
  if (factors.lowest <= factors.highest) return {};
  return Status::error(Code::bad_argument, "the clamp from %lld to %lld holds no %s",
                       printable(how.lowest), printable(how.highest), name_of(dtype));
}

}  // namespace

Status find_arithmetic(const char* name, tdq::Arithmetic& arithmetic) {
  constexpr const char* kNames[] = {"double_round", "single_round", "float32"};
  for (int i = 0; i < 3; ++i) {
    if (std::strcmp(name, kNames[i]) != 0) continue;
    arithmetic = static_cast<tdq::Arithmetic>(i);
    return {};
  }
  return Status::error(Code::bad_argument,
                       "the arithmetic is '%s', but must be double_round, single_round or float32",
                       name);
}

Status split_factor(double factor, std::int32_t& multiplier, std::int32_t& shift) {
  int exponent = 0;
  const double fraction = std::frexp(factor, &exponent);
  const bool is_valid = factor >= 0 && factor < 0x1p30 - 0.25;
  if (!is_valid) {
    return Status::error(Code::bad_argument, "the factor is %g, but must be from 0 to below 2^30",
                         factor);
  }
  Index rounded = std::llround(std::ldexp(fraction, 31));
  if (rounded == Index{1} << 31) {
    rounded /= 2;
    ++exponent;
  }
  const bool vanishes = exponent < kLowestShift;
  multiplier = vanishes ? 0 : static_cast<std::int32_t>(rounded);
  shift = vanishes ? 0 : exponent;
  return {};
}

Status requantize(const View& accumulators, const Requantization& how, DType dtype, Buffer out,
                  Executor& executor) {
  TDQ_TRY(check_view(accumulators));
  if (accumulators.dtype != DType::int32 && accumulators.dtype != DType::int64) {
    return Status::error(Code::bad_dtype, "the accumulators are %s, but must be int32 or int64",
                         name_of(accumulators.dtype));
  }
  const Shape& shape = accumulators.shape;
  const int size = size_of(dtype);
  TileFactors factors = {};
  factors.rule = rule_for(how.arithmetic, accumulators.dtype == DType::int64);
  factors.zero_point = how.zero_point;
  factors.element_size = size;
  TDQ_TRY(find_clamp(how, dtype, factors));
  Scheme along;
  along.axis = how.axis;
  ScaleMap map;
  TDQ_TRY(map_scales(along, shape, how.multiplier, how.count, map));
  TDQ_TRY(check_factors(how, factors.rule));
  TDQ_TRY(check_output(out, shape.count() * size, dtype, shape, span_of(accumulators)));

  Mapping source;
  map_strides(accumulators, source);
  Mapping dense;
  map_dense(shape, size, dense);
  const auto* const from = static_cast<const Byte*>(accumulators.data);
  auto* const target = static_cast<Byte*>(out.data);
  walk({shape, {&source, &dense, &map.mapping}}, executor, [&](Tiles& tiles) {
    TileBuffer<8> gathered;
    TileBuffer<4> staged;
    std::int32_t scratch[kTileElements];
    TileFactors own = factors;
    while (const Tile* tile = tiles.next()) {
      const Turned turned(*tile, kSource);
      own.multiplier = how.multiplier + tile->offset[kScales];
      own.shift = how.shift + tile->offset[kScales];
      own.steps = turned.steps();
      const OutRows rows = place_tile(turned, target, size, staged.bytes);
      kernels().requantize(
          read_tile(turned, kSource, from, size_of(accumulators.dtype), gathered.bytes),
          turned.area(), own, scratch, rows);
      if (rows.data == staged.bytes) write_tile(turned, staged.bytes, size, {}, target);
    }
  });
  return {};
}

}  // namespace tdq
