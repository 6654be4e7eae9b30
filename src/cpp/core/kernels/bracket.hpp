// The bytes that dividing gives, mostly without the divider, which is what limits it in cache.
//
// Multiplying by the reciprocal gives other bytes near a tie. But take the floats three steps below
// and above the reciprocal: that covers the rounding of both it and the quotient, which therefore
// lies between their two products. Rounding keeps order. So where both products round to one
// integer, so does the quotient. Elsewhere, divide.
#pragma once

#include "core/kernels/simd.hpp"

#if defined(__SSE2__)

namespace tdq::detail {
namespace {

constexpr int kBlock = 4 * kLanes;
constexpr Index kRun = 1024;  // values that are multiplied before any is looked at again
using Block = Vector<std::int8_t, kBlock>;

// The integer nearest to a product below 2^15. Only `saturated` can read it.
TDQ_INLINE I32 nearest_product(F32 a, F32 b) {
#if defined(__AVX512F__)
  // At this size all floats are whole numbers, so the integer is left in the low half.
  return bits_as<I32>(_mm512_fmadd_ps(a, b, splat<F32>(0x1.8p23F)));
#else
  return nearest(a * b);
#endif
}

// Saturates four vectors to bytes, in order.
TDQ_INLINE Block saturated(const I32 (&parts)[4]) {
#if defined(__AVX512F__)
  constexpr Vector<std::int16_t, 32> kEven = {0,  2,  4,  6,  8,  10, 12, 14, 16, 18, 20,
                                              22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42,
                                              44, 46, 48, 50, 52, 54, 56, 58, 60, 62};
  const auto part = [&](int i) TDQ_INLINE_LAMBDA { return bits_as<__m512i>(parts[i]); };
  const auto low_halves = [&](int i) TDQ_INLINE_LAMBDA {
    return _mm512_permutex2var_epi16(part(i), bits_as<__m512i>(kEven), part(i + 1));
  };
  const __m512i mixed = _mm512_packs_epi16(low_halves(0), low_halves(2));
  return bits_as<Block>(
      _mm512_maskz_permutexvar_epi64(0xFF, _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), mixed));
#elif defined(__AVX2__)
  const auto part = [&](int i) TDQ_INLINE_LAMBDA { return bits_as<__m256i>(parts[i]); };
  const __m256i mixed = _mm256_packs_epi16(_mm256_packs_epi32(part(0), part(1)),
                                           _mm256_packs_epi32(part(2), part(3)));
  const I32 order = {0, 4, 1, 5, 2, 6, 3, 7};
  return bits_as<Block>(_mm256_permutevar8x32_epi32(mixed, bits_as<__m256i>(order)));
#else
  const auto part = [&](int i) TDQ_INLINE_LAMBDA { return bits_as<__m128i>(parts[i]); };
  return bits_as<Block>(
      _mm_packs_epi16(_mm_packs_epi32(part(0), part(1)), _mm_packs_epi32(part(2), part(3))));
#endif
}

struct Bracket {
  F32 scale, below, above;

  explicit Bracket(float value) : scale(splat<F32>(value)) {
    // The reciprocal of a power of two is exact, and such scales make many ties.
    const std::int32_t steps = (bits_as<std::int32_t>(value) & 0x7FFFFF) != 0 ? 3 : 0;
    const auto reciprocal = bits_as<std::int32_t>(1.0F / value);
    below = splat<F32>(bits_as<float>(reciprocal - steps));
    above = splat<F32>(bits_as<float>(reciprocal + steps));
  }
};

bool can_bracket(Area area, const TileScales& scales, const Arithmetic& arithmetic) {
  return arithmetic.rounding.rule == Rule::half_even && !arithmetic.rounding.reciprocal &&
         arithmetic.element_size == 1 && arithmetic.lowest < 0 && scales.zero_point == nullptr &&
         scales.default_zero_point == 0 && scales.steps.col == 0 && area.cols >= kBlock;
}

// As Kernels::quantize, but gives -1 if a quotient may have been too large.
template <bool kPlain>
std::int32_t quantize_bracketed(Rows floats, Area area, const TileScales& scales,
                                const Arithmetic& arithmetic, OutRows out) {
  const auto lowest = splat<Block>(static_cast<std::int8_t>(arithmetic.lowest));
  const auto highest = splat<Block>(static_cast<std::int8_t>(arithmetic.highest));
  const Index ahead = floats.ahead;
  const Index scale_step = scales.steps.row;
  float least_scale = scales.scale[0];
  Bracket bracket(least_scale);
  I32 peak = {};
  for (Index row = 0; row < area.rows; ++row) {
    if (row > 0 && scale_step != 0) {
      bracket = Bracket(scales.scale[row * scale_step]);
      least_scale = lesser(least_scale, scales.scale[row * scale_step]);
    }
    const Byte* from = floats.data + row * floats.pitch;
    Byte* to = out.data + row * out.pitch;
    const auto write_block = [&](Index at, const auto& round) TDQ_INLINE_LAMBDA {
      I32 rounded[4];
      for (int i = 0; i < 4; ++i) rounded[i] = round(load<F32>(from + 4 * (at + i * kLanes)));
      store(to + at, lesser(greater(saturated(rounded), lowest), highest));
    };
    for (Index next = 0; next < area.cols; next += kRun) {
      const Index end = lesser(next + kRun, area.cols);
      I32 doubt = {};
      const auto multiply = [&](Index at) TDQ_INLINE_LAMBDA {
        if (ahead != 0) {
          for (int line = 0; line < 4 * kBlock; line += 64) prefetch(from, 4 * at + line + ahead);
        }
        write_block(at, [&](F32 value) TDQ_INLINE_LAMBDA {
          if constexpr (!kPlain) peak = greater(peak, bits_as<I32>(value) & kMagnitude);
          const I32 rounded = nearest_product(value, bracket.below);
          doubt |= rounded ^ nearest_product(value, bracket.above);
          return rounded;
        });
      };
      Index at = next;
      for (; at + kBlock <= end; at += kBlock) multiply(at);
      if (at < end) multiply(end - kBlock);
      if (__builtin_expect(!any(doubt), 1)) continue;
      for (at = next; at < end; at += kBlock) {
        write_block(lesser(at, end - kBlock),
                    [&](F32 value) TDQ_INLINE_LAMBDA { return nearest(value / bracket.scale); });
      }
    }
  }
  const auto largest = greatest<std::int32_t>(peak);
  const bool is_sure =
      least_scale >= __FLT_MIN__ && bits_as<float>(largest) < least_scale * 0x1p14F;
  return is_sure ? largest : -1;
}

}  // namespace
}  // namespace tdq::detail

#endif
