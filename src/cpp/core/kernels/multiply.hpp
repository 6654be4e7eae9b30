// The bytes that dividing gives, mostly without the divider, which is what limits it in cache.
//
// Multiplying by the reciprocal gives other bytes near a tie. So the product is taken in fixed
// point, with a half added: its upper 16 bits are the rounded quotient, and its lower 16 say how
// near a tie was. A run of values that came too near is divided after all. So is one with NaN or
// infinity, which convert to INT32_MIN, and at times one with a quotient beyond 16 bits.
#pragma once

#include "core/kernels/widen.hpp"

#if defined(__SSE2__)

namespace tdq::detail {
namespace {

constexpr int kBlock = 4 * kLanes;
constexpr Index kRun = 512;  // values that are multiplied before any is looked at again
using Block = Vector<std::int8_t, kBlock>;

using Halves = Vector<std::int16_t, 2 * kLanes>;

// Saturate two vectors into one. Each 16 bytes of it come from those 16 of the one, then the other.
#if defined(__AVX512F__)
TDQ_INLINE Halves saturated(I32 a, I32 b) {
  return bits_as<Halves>(_mm512_packs_epi32(bits_as<__m512i>(a), bits_as<__m512i>(b)));
}
TDQ_INLINE Block saturated(Halves a, Halves b) {
  return bits_as<Block>(_mm512_packs_epi16(bits_as<__m512i>(a), bits_as<__m512i>(b)));
}
#elif defined(__AVX2__)
TDQ_INLINE Halves saturated(I32 a, I32 b) {
  return bits_as<Halves>(_mm256_packs_epi32(bits_as<__m256i>(a), bits_as<__m256i>(b)));
}
TDQ_INLINE Block saturated(Halves a, Halves b) {
  return bits_as<Block>(_mm256_packs_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b)));
}
#else
TDQ_INLINE Halves saturated(I32 a, I32 b) {
  return bits_as<Halves>(_mm_packs_epi32(bits_as<__m128i>(a), bits_as<__m128i>(b)));
}
TDQ_INLINE Block saturated(Halves a, Halves b) {
  return bits_as<Block>(_mm_packs_epi16(bits_as<__m128i>(a), bits_as<__m128i>(b)));
}
#endif

// Restores the order of four vectors that were saturated into one.
TDQ_INLINE Block in_order(Block mixed) {
#if defined(__AVX512F__)
  const I32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return bits_as<Block>(
      _mm512_maskz_permutexvar_epi32(0xFFFF, bits_as<__m512i>(order), bits_as<__m512i>(mixed)));
#elif defined(__AVX2__)
  const I32 order = {0, 4, 1, 5, 2, 6, 3, 7};
  return bits_as<Block>(
      _mm256_permutevar8x32_epi32(bits_as<__m256i>(mixed), bits_as<__m256i>(order)));
#else
  return mixed;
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

  // Each half of a product saturates to a byte, which is below 5 only if the half was.
  TDQ_INLINE Halves round(F32 a, F32 b) {
    const Block bytes = saturated(product(a), product(b));
    least_ = lesser(least_, bits_as<Bytes>(bytes));
    return bits_as<Halves>(bytes) >> 8;
  }
  TDQ_INLINE bool is_sure() const {
    return !any(bits_as<I32>((bits_as<Halves>(least_) & 0xFF) < 5));
  }

 private:
  using Bytes = Vector<Byte, kBlock>;

  TDQ_INLINE Halves product(F32 value) const {
    return bits_as<Halves>(nearest(multiply_add(value, factor_, splat<F32>(0x1p15F + 2))));
  }

  F32 factor_;
  Bytes least_ = ~Bytes{};
};

// The reciprocal of a power of two is exact, and such scales make many ties.
class ExactProducts {
 public:
  explicit ExactProducts(float scale) : factor_(splat<F32>(1.0F / scale)) {}

  TDQ_INLINE Halves round(F32 a, F32 b) {
    const Halves whole = saturated(nearest(a * factor_), nearest(b * factor_));
    least_ = lesser(least_, whole);
    return whole;
  }
  TDQ_INLINE bool is_sure() const { return !any(bits_as<I32>(least_ == INT16_MIN)); }

 private:
  F32 factor_;
  Halves least_ = {};
};

// As Kernels::quantize, for rows of at least a block that each have one scale. The integers are
// signed, and `kNarrow` if they have fewer than 8 bits.
template <bool kNarrow, DType kDtype>
std::int32_t quantize_multiplying(Rows floats, Area area, const TileScales& scales,
                                  const Arithmetic& arithmetic, OutRows out) {
  constexpr int kSize = kDtype == DType::float32 ? 4 : 2;
  const auto lowest = splat<Block>(static_cast<std::int8_t>(arithmetic.lowest));
  const auto highest = splat<Block>(static_cast<std::int8_t>(arithmetic.highest));
  const float* const row_scales = scales.scale;
  const Index scale_step = scales.steps.row;
  const Lookahead ahead = eager_ahead(floats);
  I32 peak = {};
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = floats.data + row * floats.pitch;
    Byte* to = out.data + row * out.pitch;
    const float scale = row_scales[row * scale_step];
    const auto write = [&](Index begin, Index end, const auto& round) TDQ_INLINE_LAMBDA {
      const auto write_block = [&](Index at) TDQ_INLINE_LAMBDA {
        const auto part = [&](int i) TDQ_INLINE_LAMBDA {
          return load_widened<kDtype>(from, at + i * kLanes);
        };
        const Block bytes = in_order(saturated(round(part(0), part(1)), round(part(2), part(3))));
        store(to + at, kNarrow ? lesser(greater(bytes, lowest), highest) : bytes);
      };
      Index at = begin;
      for (; at + kBlock <= end; at += kBlock) {
        if (ahead.offset != 0) {
          for (int line = 0; line < kBlock; line += 64 / kSize)
            prefetch<kSize>(from, at + line, ahead);
        }
        write_block(at);
      }
      if (at < end) write_block(end - kBlock);
    };
    const auto quotient = [&](F32 value) TDQ_INLINE_LAMBDA {
      peak = greater(peak, bits_as<I32>(value) & kMagnitude);
      return nearest(lesser(value / scale, splat<F32>(127.0F)));
    };
    const auto divide = [&](F32 a, F32 b)
                            TDQ_INLINE_LAMBDA { return saturated(quotient(a), quotient(b)); };
    const auto multiply = [&](const auto fresh) TDQ_INLINE_LAMBDA {
      for (Index begin = 0; begin < area.cols; begin += kRun) {
        const Index end = lesser(begin + kRun, area.cols);
        auto products = fresh;
        write(begin, end, [&](F32 a, F32 b) TDQ_INLINE_LAMBDA { return products.round(a, b); });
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
