#pragma once

#include "core/kernels/simd.hpp"

namespace tdq::detail {
namespace {

void pack_nibbles(const Byte* __restrict values, Index pairs, Byte* __restrict packed) {
  for (Index i = 0; i < pairs; ++i) {
    const auto pair = load<std::uint16_t>(values + 2 * i);
    packed[i] = static_cast<Byte>((pair & 0x0F) | (pair >> 4 & 0xF0));
  }
}

void unpack_nibbles(const Byte* __restrict packed, Index pairs, bool is_signed,
                    Byte* __restrict values) {
  const int sign = is_signed ? 8 : 0;
  for (Index i = 0; i < pairs; ++i) {
    values[2 * i] = static_cast<Byte>(((packed[i] & 0x0F) ^ sign) - sign);
    values[2 * i + 1] = static_cast<Byte>(((packed[i] >> 4) ^ sign) - sign);
  }
}

}  // namespace
}  // namespace tdq::detail
