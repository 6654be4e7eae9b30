// The bytes that dividing gives, mostly without the divider, which is what limits it in cache.
//
// Multiplying by the reciprocal gives other bytes near a tie. So the product is taken in fixed
// point, with a half added: its upper 16 bits are the rounded quotient, and its lower 16 say how
// near a tie was. A run of values that came too near is divided after all. So is one with NaN,
// infinity or a product too large, which all convert to INT32_MIN.
#pragma once

#include "core/kernels/simd.hpp"

#if defined(__SSE2__)

namespace tdq::detail {
namespace {

constexpr int kBlock = 4 * kLanes;
constexpr Index kRun = 512;  // values that are multiplied before any is looked at again
using Block = Vector<std::int8_t, kBlock>;

// Saturates four vectors to bytes, in order.
TDQ_INLINE Block saturated(const I32 (&parts)[4]) {
#if defined(__AVX512F__)
  const auto part = [&](int i) TDQ_INLINE_LAMBDA { return bits_as<__m512i>(parts[i]); };
  const __m512i mixed = _mm512_packs_epi16(_mm512_packs_epi32(part(0), part(1)),
                                           _mm512_packs_epi32(part(2), part(3)));
  const I32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return bits_as<Block>(_mm512_maskz_permutexvar_epi32(0xFFFF, bits_as<__m512i>(order), mixed));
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

// Rounds once or twice, whichever is faster.
TDQ_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__FMA__)
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

// Where a quotient does not saturate, the roundings of it, the reciprocal, the product, the sum
// and the conversion come to less than 3 units of 2^-16. So with 2 units added, the fraction is
// less than 1 below the true one and less than 5 above it.
class FixedPointProducts {
 public:
  explicit FixedPointProducts(float scale) : factor_(splat<F32>(0x1p16F / scale)) {}

  TDQ_INLINE I32 round(F32 value) {
    const I32 fixed = nearest(multiply_add(value, factor_, splat<F32>(0x1p15F + 2)));
    least_ = lesser(least_, bits_as<Halves>(fixed));
    return fixed >> 16;
  }
  TDQ_INLINE bool is_sure() const { return !any((bits_as<I32>(least_) & 0xFFFF) < 5); }

 private:
  using Halves = Vector<std::uint16_t, 2 * kLanes>;
  F32 factor_;
  Halves least_ = ~Halves{};
};

// The reciprocal of a power of two is exact, and such scales make many ties.
class ExactProducts {
 public:
  explicit ExactProducts(float scale) : factor_(splat<F32>(1.0F / scale)) {}

  TDQ_INLINE I32 round(F32 value) {
    const I32 whole = nearest(value * factor_);
    least_ = lesser(least_, bits_as<Halves>(whole));
    return whole;
  }
  TDQ_INLINE bool is_sure() const { return !any(bits_as<I32>(least_) >> 16 == INT16_MIN); }

 private:
  using Halves = Vector<std::int16_t, 2 * kLanes>;  // SSE2 has no minimum of wider lanes
  F32 factor_;
  Halves least_ = {};
};

// As Kernels::quantize, for rows of at least a block that each have one scale. The integers are
// signed, and `kNarrow` if they have fewer than 8 bits.
template <bool kNarrow>
std::int32_t quantize_multiplying(Rows floats, Area area, const TileScales& scales,
                                  const Arithmetic& arithmetic, OutRows out) {
  const auto lowest = splat<Block>(static_cast<std::int8_t>(arithmetic.lowest));
  const auto highest = splat<Block>(static_cast<std::int8_t>(arithmetic.highest));
  const float* const row_scales = scales.scale;
  const Index scale_step = scales.steps.row;
  const Index ahead = eager_ahead(floats);
  I32 peak = {};
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = floats.data + row * floats.pitch;
    Byte* to = out.data + row * out.pitch;
    const float scale = row_scales[row * scale_step];
    const auto write = [&](Index begin, Index end, const auto& round) TDQ_INLINE_LAMBDA {
      const auto write_block = [&](Index at) TDQ_INLINE_LAMBDA {
        I32 rounded[4];
        for (int i = 0; i < 4; ++i) rounded[i] = round(load<F32>(from + 4 * (at + i * kLanes)));
        const Block bytes = saturated(rounded);
        store(to + at, kNarrow ? lesser(greater(bytes, lowest), highest) : bytes);
      };
      Index at = begin;
      for (; at + kBlock <= end; at += kBlock) {
        if (ahead != 0) {
          for (int line = 0; line < 4 * kBlock; line += 64) prefetch(from, 4 * at + line + ahead);
        }
        write_block(at);
      }
      if (at < end) write_block(end - kBlock);
    };
    const auto divide = [&](F32 value) TDQ_INLINE_LAMBDA {
      peak = greater(peak, bits_as<I32>(value) & kMagnitude);
      return nearest(lesser(value / scale, splat<F32>(127.0F)));
    };
    const auto multiply = [&](const auto fresh) TDQ_INLINE_LAMBDA {
      for (Index begin = 0; begin < area.cols; begin += kRun) {
        const Index end = lesser(begin + kRun, area.cols);
        auto products = fresh;
        write(begin, end, [&](F32 value) TDQ_INLINE_LAMBDA { return products.round(value); });
        if (__builtin_expect(!products.is_sure(), 0)) write(begin, end, divide);
      }
    };
    // Within these, the factors are finite, and whatever counts as infinite saturates unseen.
    if (scale < 0x1p-100F || scale > 0x1p8F) {
      write(0, area.cols, divide);
    } else if ((bits_as<std::int32_t>(scale) & 0x7FFFFF) == 0) {
      multiply(ExactProducts(scale));
    } else {
      multiply(FixedPointProducts(scale));
    }
  }
  return greatest<std::int32_t>(peak);
}

}  // namespace
}  // namespace tdq::detail

#endif
