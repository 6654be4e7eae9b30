// Turns the other float types into float32.
#pragma once

#include "core/kernels/simd.hpp"

namespace tdq::detail {
namespace {

TDQ_INLINE F32 from_half(Vector<std::uint16_t> half) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xFFFF, bits_as<__m256i>(half));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(bits_as<__m128i>(half));
#else
  const I32 bits = extend<std::uint16_t>(half);
  const I32 magnitude = bits & 0x7FFF;
  const I32 normal =
      (magnitude << 13) + (magnitude >= 0x7C00 ? splat<I32>(224 << 23) : splat<I32>(112 << 23));
  const I32 subnormal = bits_as<I32>(__builtin_convertvector(magnitude, F32) * 0x1p-24F);
  return bits_as<F32>((magnitude < 0x400 ? subnormal : normal) |
                      bits_as<I32>(bits_as<U32>(bits & 0x8000) << 16));
#endif
}

TDQ_INLINE F32 from_bfloat(Vector<std::uint16_t> half) {
  return bits_as<F32>(bits_as<U32>(extend<std::uint16_t>(half)) << 16);
}

template <DType kDtype>
TDQ_INLINE F32 load_widened(const Byte* row, Index at) {
  if constexpr (kDtype == DType::float32) return load_lanes<float>(row, at, AllLanes{});
  const auto halves = load_lanes<std::uint16_t>(row, at, AllLanes{});
  return kDtype == DType::float16 ? from_half(halves) : from_bfloat(halves);
}

template <class T, class Convert>
TDQ_INLINE void widen_rows(Rows source, Area area, float* dense, const Convert& convert) {
  const Lookahead ahead = source.ahead;
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = source.data + row * source.pitch;
    float* to = dense + row * area.cols;
    cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
      prefetch<2>(from, at, ahead);
      store_lanes(to, at, convert(load_lanes<T>(from, at, lanes)), lanes);
    });
  }
}

void widen(DType dtype, Rows source, Area area, float* dense) {
  using Half = std::uint16_t;
  if (dtype == DType::float16) {
    widen_rows<Half>(source, area, dense, from_half);
  } else if (dtype == DType::bfloat16) {
    widen_rows<Half>(source, area, dense, from_bfloat);
  } else {
    for (Index row = 0; row < area.rows; ++row) {
      const Byte* __restrict from = source.data + row * source.pitch;
      float* __restrict to = dense + row * area.cols;
      for (Index at = 0; at < area.cols; ++at)
        to[at] = static_cast<float>(load<double>(from + 8 * at));
    }
  }
}

}  // namespace
}  // namespace tdq::detail
