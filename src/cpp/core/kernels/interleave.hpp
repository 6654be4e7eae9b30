// Transposes with two to four channels on one side. Compilers vectorize these loops well.
#pragma once

#include "core/kernels/simd.hpp"

namespace tdq::detail {
namespace {

// Planes to pixels of kWidth elements, of which those past kPlanes hold the fill.
template <class T, int kPlanes, int kWidth>
void interleave(const Byte* __restrict planes, Index plane_stride, Index pixels, T fill,
                Byte* __restrict target) {
  constexpr Index kSize = sizeof(T);
  for (Index i = 0; i < pixels; ++i) {
    for (int plane = 0; plane < kWidth; ++plane) {
      store(target + (i * kWidth + plane) * kSize,
            plane < kPlanes ? load<T>(planes + plane * plane_stride + i * kSize) : fill);
    }
  }
}

// The first kPlanes elements of pixels that are kWidth apart, to planes.
template <class T, int kPlanes, int kWidth>
void deinterleave(const Byte* __restrict source, Index pixels, Byte* __restrict planes,
                  Index plane_stride) {
  constexpr Index kSize = sizeof(T);
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (Index i = 0; i < pixels; ++i) {
    for (int plane = 0; plane < kPlanes; ++plane) {
      store(planes + plane * plane_stride + i * kSize,
            load<T>(source + (i * kWidth + plane) * kSize));
    }
  }
}

template <int kPlanesValue, int kWidthValue>
struct Channels {
  static constexpr int kPlanes = kPlanesValue;
  static constexpr int kWidth = kWidthValue;
};

// Calls use(Channels<planes, width>{}) and returns true, if there is a loop for those.
template <class Use>
TDQ_INLINE bool with_channels(Index planes, Index width, const Use& use) {
  if (width > 4) return false;
  switch (planes * 10 + width) {
    case 12: return use(Channels<1, 2>{}), true;
    case 13: return use(Channels<1, 3>{}), true;
    case 14: return use(Channels<1, 4>{}), true;
    case 22: return use(Channels<2, 2>{}), true;
    case 24: return use(Channels<2, 4>{}), true;
    case 33: return use(Channels<3, 3>{}), true;
    case 34: return use(Channels<3, 4>{}), true;
    case 44: return use(Channels<4, 4>{}), true;
    default: return false;
  }
}

}  // namespace
}  // namespace tdq::detail
