// Rows of NV12 to rows of YUV444, and back.
#pragma once

#include "core/kernels/interleave.hpp"

namespace tdq::detail {
namespace {

void flip_bytes(const Byte* __restrict source, Index count, Byte flip, Byte* __restrict target) {
  for (Index i = 0; i < count; ++i) target[i] = source[i] ^ flip;
}

void double_chroma(const Byte* __restrict chroma, Index width, Byte flip, Byte* __restrict first,
                   Byte* __restrict second) {
  for (Index i = 0; i < width / 2; ++i) {
    const auto pair =
        static_cast<std::uint16_t>(load<std::uint16_t>(chroma + 2 * i) ^ (flip * 0x101));
    store(first + 2 * i, static_cast<std::uint16_t>((pair & 0xFF) | pair << 8));
    store(second + 2 * i, static_cast<std::uint16_t>((pair & 0xFF00) | pair >> 8));
  }
}

#if defined(__AVX2__)
constexpr Index kPackedBlock = sizeof(Picked);

// Each of a block's three vectors lies within 16 pixels, which start 8 after those of the last.
struct PackedOrders {
  Byte luma[3 * kPackedBlock] = {};
  Byte chroma[3 * kPackedBlock] = {};

  constexpr explicit PackedOrders(bool nv21) {
    for (int at = 0; at < 3 * kPackedBlock; ++at) {
      const auto pixel = static_cast<int>(at / 3 - at / kPackedBlock * 8);
      const int channel = at % 3;
      const int in_pair = (channel == 2) != nv21 ? 1 : 0;
      luma[at] = static_cast<Byte>(channel == 0 ? pixel : kNowhere);
      chroma[at] = static_cast<Byte>(channel == 0 ? kNowhere : pixel / 2 * 2 + in_pair);
    }
  }
};

// Compilers interleave three planes in three times as many shuffles.
void pack_pixels(const Byte* luma, const Byte* chroma, Index width, bool nv21, Byte flip,
                 Byte* out) {
  static constexpr PackedOrders kOrders[] = {PackedOrders(false), PackedOrders(true)};
  const PackedOrders& orders = kOrders[nv21 ? 1 : 0];
  for (Index next = 0; next < width; next += kPackedBlock) {
    const Index at = lesser(next, width - kPackedBlock);
    for (Index part = 0; part < 3; ++part) {
      const Index offset = part * kPackedBlock;
      const Picked pixels =
          pick_bytes(luma + at + 8 * part, load<Picked>(orders.luma + offset)) |
          pick_bytes(chroma + at + 8 * part, load<Picked>(orders.chroma + offset));
      store(out + 3 * at + offset, pixels ^ flip);
    }
  }
}
#endif

void expand_chroma(const Byte* luma, const Byte* chroma, Index width, bool nv21, Byte flip,
                   Byte* out, Index plane_stride) {
  const auto write_planes = [&](Index at, Index count, Byte* planes, Index stride) {
    flip_bytes(luma + at, count, flip, planes);
    double_chroma(chroma + at, count, flip, planes + (nv21 ? 2 : 1) * stride,
                  planes + (nv21 ? 1 : 2) * stride);
  };
  if (plane_stride != 0) return write_planes(0, width, out, plane_stride);
#if defined(__AVX2__)
  if (width >= kPackedBlock) return pack_pixels(luma, chroma, width, nv21, flip, out);
#endif
  constexpr Index kChunk = 2048;
  alignas(64) Byte planes[3 * kChunk];
  for (Index at = 0; at < width; at += kChunk) {
    const Index count = lesser(kChunk, width - at);
    write_planes(at, count, planes, kChunk);
    interleave<Byte, 3, 3>(planes, kChunk, count, 0, out + 3 * at);
  }
}

void reduce_chroma(const Byte* __restrict first, const Byte* __restrict second, Index width,
                   Byte flip, Byte* __restrict chroma) {
  for (Index i = 0; i < width / 2; ++i) {
    const int pair =
        (load<std::uint16_t>(first + 2 * i) & 0xFF) | load<std::uint16_t>(second + 2 * i) << 8;
    store(chroma + 2 * i, static_cast<std::uint16_t>(pair ^ (flip * 0x101)));
  }
}

// In float64 and in this order, since a sum just below a whole number is truncated.
void weigh_colors(Byte* __restrict first, Byte* __restrict second, Byte* __restrict third,
                  Index count) {
  const auto truncated = [](double value) { return static_cast<Byte>(static_cast<int>(value)); };
  for (Index i = 0; i < count; ++i) {
    const double blue = first[i];
    const double green = second[i];
    const double red = third[i];
    first[i] = truncated(0.299 * red + 0.587 * green + 0.114 * blue);
    second[i] = truncated(-0.169 * red - 0.331 * green + 0.5 * blue + 128);
    third[i] = truncated(0.5 * red - 0.419 * green - 0.081 * blue + 128);
  }
}

}  // namespace
}  // namespace tdq::detail
