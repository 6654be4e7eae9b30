// The arithmetic of quantizing. Each operation is one IEEE float32 operation, so that every
// instruction set gives the same bits.
#pragma once

#include "core/kernels/entries.hpp"
#include "core/kernels/multiply.hpp"

namespace tdq::detail {
namespace {

TDQ_INLINE F32 to_float(I32 integers) { return __builtin_convertvector(integers, F32); }

// For values below 2^22 in magnitude.
template <Rule kRule>
TDQ_INLINE I32 round_by(F32 value) {
  if constexpr (kRule == Rule::trunc) return __builtin_convertvector(value, I32);
  if constexpr (kRule == Rule::half_away) {
    // With the float below a half, a tie still rounds up to a whole number, and nothing less does.
    const I32 outward = (bits_as<I32>(value) & INT32_MIN) | bits_as<std::int32_t>(0x1.fffffep-2F);
    return __builtin_convertvector(value + bits_as<F32>(outward), I32);
  }
  const I32 even = nearest(value);
  const F32 excess = value - to_float(even);
  if constexpr (kRule == Rule::half_up) return excess == 0.5F ? even + 1 : even;
  if constexpr (kRule == Rule::floor) return excess < 0 ? even - 1 : even;
  return even;
}

void derive(Bounds bounds, Index count, const Arithmetic& arithmetic) {
  const auto lowest = splat<F32>(static_cast<float>(arithmetic.lowest));
  const auto highest = splat<F32>(static_cast<float>(arithmetic.highest));
  const std::int32_t span = arithmetic.highest - arithmetic.lowest;
  const auto levels = static_cast<float>(arithmetic.symmetric ? span / 2 : span);
  const auto derive_lanes = [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
    const F32 above = load_lanes<float>(bounds.above, at, lanes);
    const F32 below = arithmetic.symmetric ? F32{} : load_lanes<float>(bounds.below, at, lanes);
    const F32 width = above + below;
    F32 scale = width / levels;
    if (!arithmetic.symmetric)
      scale = width > __FLT_MAX__ ? above / levels + below / levels : scale;
    scale = width == 0 ? splat<F32>(1.0F) : greater(scale, splat<F32>(__FLT_MIN__));
    if (arithmetic.power_of_two) {
      const I32 rounded_up = (bits_as<I32>(scale) + 0x7FFFFF) & kInfinity;
      scale = lesser(bits_as<F32>(rounded_up), splat<F32>(0x1p127F));
    }
    store_lanes(bounds.above, at, scale, lanes);
    if (arithmetic.symmetric) return;
    const F32 zero_point = clamp(lowest + below / scale, lowest, highest);
    store_lanes(bounds.below, at, nearest(zero_point), lanes);
  };
  Index at = 0;
  for (; at + kLanes <= count; at += kLanes) derive_lanes(at, AllLanes{});
  if (at < count) derive_lanes(at, SomeLanes{count - at});
}

// Calls body(step, row, at, lanes) over an area, where step = prepare(scales, zero points) is made
// as seldom as the scales allow.
template <class Prepare, class Body>
TDQ_INLINE void with_scales(Area area, TileScales scales, const Prepare& prepare,
                            const Body& body) {
  const Steps steps = scales.steps;
  if (steps.col == 0) {
    for (Index row = 0; row < area.rows; ++row) {
      const Index entry = row * steps.row;
      const std::int32_t zero_point =
          scales.zero_point != nullptr ? scales.zero_point[entry] : scales.default_zero_point;
      const auto step = prepare(splat<F32>(scales.scale[entry]), splat<I32>(zero_point));
      cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA { body(step, row, at, lanes); });
    }
    return;
  }
  const Entries entries(steps);
  const Index sharing = steps.row == 0 ? area.rows : 1;
  for (Index first = 0; first < area.rows; first += sharing) {
    cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
      const auto step =
          prepare(entries.read<float>(scales.scale, first, at, lanes),
                  scales.zero_point != nullptr
                      ? entries.read<std::int32_t>(scales.zero_point, first, at, lanes)
                      : splat<I32>(scales.default_zero_point));
      for (Index row = first; row < first + sharing; ++row) body(step, row, at, lanes);
    });
  }
}

template <Rule kRule, bool kReciprocal, class Out, bool kCentred = false, bool kFinite = false>
std::int32_t quantize_as(Rows floats, Area area, const TileScales& scales,
                         const Arithmetic& arithmetic, OutRows out) {
  struct Step {
    F32 factor, before, low, high;
    I32 after;
  };
  const auto lowest = splat<I32>(arithmetic.lowest);
  const auto highest = splat<I32>(arithmetic.highest);
  const auto is_first = splat<I32>(arithmetic.rounding.zero_point_first ? -1 : 0);
  const auto prepare = [&](F32 scale, I32 zero_point) TDQ_INLINE_LAMBDA {
    const I32 after = zero_point & ~is_first;
    return Step{kReciprocal ? 1.0F / scale : scale, to_float(zero_point & is_first),
                to_float(lowest - after), to_float(highest - after), after};
  };
  const Lookahead ahead = floats.ahead;
  I32 peak = {};
  with_scales(area, scales, prepare,
              [&](const Step& step, Index row, Index at, auto lanes) TDQ_INLINE_LAMBDA {
                prefetch<4>(floats.data + row * floats.pitch, at, ahead);
                const F32 value = load_lanes<float>(floats.data + row * floats.pitch, at, lanes);
                F32 scaled = kReciprocal ? value * step.factor : value / step.factor;
                if constexpr (!kFinite) peak = greater(peak, bits_as<I32>(value) & kMagnitude);
                if constexpr (!kCentred) scaled += step.before;
                I32 rounded = round_by<kRule>(clamp(scaled, step.low, step.high));
                if constexpr (!kCentred) rounded += step.after;
                store_lanes(out.data + row * out.pitch, at, narrow<Out>(rounded), lanes);
              });
  return greatest<std::int32_t>(peak);
}

using Quantizer = decltype(Kernels::quantize);

template <Rule kRule>
constexpr Quantizer kQuantizers[2][2] = {
    {quantize_as<kRule, false, std::int8_t>, quantize_as<kRule, false, std::int16_t>},
    {quantize_as<kRule, true, std::int8_t>, quantize_as<kRule, true, std::int16_t>},
};

// Ties to even about zero points of 0, which most tensors get.
bool is_usual(const TileScales& scales, Rounding rounding) {
  return rounding.rule == Rule::half_even && !rounding.reciprocal && scales.zero_point == nullptr &&
         scales.default_zero_point == 0;
}

// Null where multiplying does not apply.
template <DType kDtype>
Quantizer multiplier([[maybe_unused]] Area area, [[maybe_unused]] const TileScales& scales,
                     [[maybe_unused]] const Arithmetic& arithmetic) {
#if defined(__SSE2__)
  if (is_usual(scales, arithmetic.rounding) && arithmetic.element_size == 1 &&
      arithmetic.lowest < 0 && scales.steps.col == 0 && area.cols >= kBlock) {
    const bool is_narrow = arithmetic.lowest > INT8_MIN || arithmetic.highest < INT8_MAX;
    return is_narrow ? quantize_multiplying<true, kDtype> : quantize_multiplying<false, kDtype>;
  }
#endif
  return nullptr;
}

Quantizer divider(const TileScales& scales, const Arithmetic& arithmetic) {
  static constexpr const Quantizer(*kByRule[])[2] = {
      kQuantizers<Rule::half_even>, kQuantizers<Rule::half_away>, kQuantizers<Rule::half_up>,
      kQuantizers<Rule::floor>, kQuantizers<Rule::trunc>};
  const Rounding rounding = arithmetic.rounding;
  if (is_usual(scales, rounding)) {
    if (arithmetic.element_size == 2)
      return quantize_as<Rule::half_even, false, std::int16_t, true>;
    if (arithmetic.is_finite) return quantize_as<Rule::half_even, false, std::int8_t, true, true>;
  }
  return kByRule[static_cast<int>(rounding.rule)][rounding.reciprocal ? 1 : 0]
                [arithmetic.element_size - 1];
}

std::int32_t quantize(Rows floats, Area area, const TileScales& scales,
                      const Arithmetic& arithmetic, OutRows out) {
  const Quantizer fast = multiplier<DType::float32>(area, scales, arithmetic);
  return (fast != nullptr ? fast : divider(scales, arithmetic))(floats, area, scales, arithmetic,
                                                                out);
}

std::int32_t quantize_halves(DType dtype, Rows halves, Area area, const TileScales& scales,
                             const Arithmetic& arithmetic, OutRows out) {
  const Quantizer fast = dtype == DType::float16
                             ? multiplier<DType::float16>(area, scales, arithmetic)
                             : multiplier<DType::bfloat16>(area, scales, arithmetic);
  return fast != nullptr ? fast(halves, area, scales, arithmetic, out) : kNoLoop;
}

bool sanitize(Rows floats, Area area, std::int32_t limit, float* dense) {
  I32 peak = {};
  for (Index row = 0; row < area.rows; ++row) {
    cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
      const I32 bits = load_lanes<std::int32_t>(floats.data + row * floats.pitch, at, lanes);
      const I32 magnitude = bits & kMagnitude;
      peak = greater(peak, magnitude);
      const I32 number = magnitude < limit ? bits : (bits & INT32_MIN) | kInfinity;
      store_lanes(dense + row * area.cols, at, magnitude > kInfinity ? I32{} : number, lanes);
    });
  }
  return greatest<std::int32_t>(peak) > kInfinity;
}

// The difference of two int32 may not fit one. That of their halves is exact, so this rounds once.
TDQ_INLINE F32 wide_difference(I32 a, I32 b) {
  return to_float((a >> 16) - (b >> 16)) * 65536.0F + to_float((a & 0xFFFF) - (b & 0xFFFF));
}

template <class In>
void dequantize_as(Rows integers, Area area, const TileScales& scales, OutRows out) {
  struct Step {
    F32 scale;
    I32 zero_point;
  };
  const auto prepare = [](F32 scale, I32 zero_point)
                           TDQ_INLINE_LAMBDA { return Step{scale, zero_point}; };
  with_scales(area, scales, prepare,
              [&](const Step& step, Index row, Index at, auto lanes) TDQ_INLINE_LAMBDA {
                const Vector<In> stored =
                    load_lanes<In>(integers.data + row * integers.pitch, at, lanes);
                F32 difference;
                if constexpr (sizeof(In) == 4) {
                  difference = wide_difference(stored, step.zero_point);
                } else {
                  difference = to_float(extend<In>(stored) - step.zero_point);
                }
                store_lanes(out.data + row * out.pitch, at, difference * step.scale, lanes);
              });
}

void dequantize(DType dtype, Rows integers, Area area, const TileScales& scales, OutRows out) {
  switch (dtype) {
    case DType::int8: return dequantize_as<std::int8_t>(integers, area, scales, out);
    case DType::uint8: return dequantize_as<std::uint8_t>(integers, area, scales, out);
    case DType::int16: return dequantize_as<std::int16_t>(integers, area, scales, out);
    case DType::uint16: return dequantize_as<std::uint16_t>(integers, area, scales, out);
    default: return dequantize_as<std::int32_t>(integers, area, scales, out);
  }
}

}  // namespace
}  // namespace tdq::detail
