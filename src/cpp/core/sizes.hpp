#pragma once

#include "tdq/view.hpp"

namespace tdq::detail {

using Byte = std::uint8_t;

inline constexpr Index kTooLarge = kMaxBytes + 1;

// For values from 0 to kTooLarge. A product that overflows stays at kTooLarge, to be checked once.
inline Index capped_product(Index a, Index b) {
  Index product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kMaxBytes ? kTooLarge : product;
}

inline Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
inline Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

// What printf's %lld takes on every platform.
inline long long printable(Index value) { return value; }

}  // namespace tdq::detail
