// The arithmetic of requantizing, in plain loops over 64 bits that compilers vectorize.
#pragma once

#include "core/kernels/simd.hpp"

namespace tdq::detail {
namespace {

using Wide = std::int64_t;

TDQ_INLINE Wide within(Wide value, Wide lowest, Wide highest) {
  return lesser(greater(value, lowest), highest);
}

// Ties go up.
TDQ_INLINE Wide shifted_to_nearest(Wide value, Wide bits) {
  return (value + (Wide{1} << (bits - 1))) >> bits;
}

template <Rescaling kRule>
TDQ_INLINE Wide rescaled(Wide accumulator, Wide multiplier, Wide shift) {
  if constexpr (kRule == Rescaling::twice) {
    // One shift does for the left shift and the high half, without the overflow between them.
    const Wide high = shifted_to_nearest(accumulator * multiplier, 31 - greater<Wide>(shift, 0));
    const Wide right = greater<Wide>(-shift, 0);
    const Wide half = (Wide{1} << right) >> 1;
    return (high + half - (high < 0 && right > 0 ? 1 : 0)) >> right;
  } else if constexpr (kRule == Rescaling::once) {
    return shifted_to_nearest(accumulator * multiplier, 31 - shift);
  } else if constexpr (kRule == Rescaling::wide) {
    constexpr Wide kLimit = Wide{1} << 47;
    const Wide reduced = lesser<Wide>(shifted_to_nearest(multiplier, 16), 0x7FFF);
    return shifted_to_nearest(within(accumulator, -kLimit, kLimit - 1) * reduced, 15 - shift);
  } else {
    constexpr double kWhole = 0x1.8p52;  // at this size all doubles are whole numbers
    const auto power = bits_as<float>(static_cast<std::int32_t>(shift - 31 + 127) << 23);
    const float factor = static_cast<float>(static_cast<std::int32_t>(multiplier)) * power;
    const float product =
        lesser(greater(static_cast<float>(accumulator) * factor, -0x1p40F), 0x1p40F);
    return bits_as<Wide>(double{product} + kWhole) - bits_as<Wide>(kWhole);
  }
}

template <Rescaling kRule, class In>
void rescale_tile(Rows accumulators, Area area, const TileFactors& factors, std::int32_t* dense) {
  const TileFactors how = factors;
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = accumulators.data + row * accumulators.pitch;
    const std::int32_t* multipliers = how.multiplier + row * how.steps.row;
    const std::int32_t* shifts = how.shift + row * how.steps.row;
    std::int32_t* __restrict to = dense + row * area.cols;
    const auto step = [&](Index at, Wide multiplier, Wide shift) TDQ_INLINE_LAMBDA {
      const Wide value =
          rescaled<kRule>(load<In>(from + at * Index{sizeof(In)}), multiplier, shift);
      to[at] = static_cast<std::int32_t>(within(value + how.zero_point, how.lowest, how.highest));
    };
    if (how.steps.col == 0) {
      const Wide multiplier = *multipliers;
      const Wide shift = *shifts;
      for (Index at = 0; at < area.cols; ++at) step(at, multiplier, shift);
    } else {
      for (Index at = 0; at < area.cols; ++at) step(at, multipliers[at], shifts[at]);
    }
  }
}

template <class Out>
void narrow_tile(const std::int32_t* dense, Area area, OutRows out) {
  for (Index row = 0; row < area.rows; ++row) {
    cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
      const I32 values = load_lanes<std::int32_t>(dense + row * area.cols, at, lanes);
      if constexpr (sizeof(Out) == 4) {
        store_lanes(out.data + row * out.pitch, at, values, lanes);
      } else {
        store_lanes(out.data + row * out.pitch, at, narrow<Out>(values), lanes);
      }
    });
  }
}

void requantize(Rows accumulators, Area area, const TileFactors& factors, std::int32_t* scratch,
                OutRows out) {
  static constexpr decltype(&rescale_tile<Rescaling::twice, std::int32_t>) kByRule[] = {
      rescale_tile<Rescaling::twice, std::int32_t>, rescale_tile<Rescaling::once, std::int32_t>,
      rescale_tile<Rescaling::wide, std::int64_t>, rescale_tile<Rescaling::floats, std::int32_t>,
      rescale_tile<Rescaling::wide_floats, std::int64_t>};
  kByRule[static_cast<int>(factors.rule)](accumulators, area, factors, scratch);
  switch (factors.element_size) {
    case 1: return narrow_tile<std::int8_t>(scratch, area, out);
    case 2: return narrow_tile<std::int16_t>(scratch, area, out);
    default: return narrow_tile<std::int32_t>(scratch, area, out);
  }
}

}  // namespace
}  // namespace tdq::detail
