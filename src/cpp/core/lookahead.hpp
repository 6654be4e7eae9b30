// Decides what a kernel prefetches while it reads a tile.
#pragma once

#include <algorithm>

#include "core/kernels/kernels.hpp"
#include "core/walk.hpp"

namespace tdq::detail {

inline Index bytes_of(const View& tensor) { return tensor.shape.count() * size_of(tensor.dtype); }

// The hardware's prefetcher stops at each page, and loses track of many short rows, whose next tile
// lies just after each. A panel, or a slab in one tile, asks for its own next rows. A stream within
// the cache is left to the kernel.
inline Lookahead toward_next_tile(Index pitch, Area area, int element_size, Index tensor_bytes) {
  constexpr Index kCacheBytes = Index{16} << 20;
  constexpr Index kStreaming = 4096;
  const Index row_bytes = area.cols * element_size;
  const bool is_large = area.rows > 1 && area.rows * area.cols > kTileElements;
  if (is_large) return {pitch * ceil_div(kStreaming / 2, row_bytes)};
  if (area.rows > 1 && pitch > row_bytes) return {std::min(2 * row_bytes, kStreaming)};
  return {tensor_bytes > kCacheBytes ? kStreaming : 0};
}

enum class Pass : std::uint8_t { first, second };

// For a slab that is read twice. Each pass asks for half of the next slab, so that memory is never
// idle. A slab that is not in one piece leaves it all to the second pass.
inline Lookahead toward_next_slab(const View& tensor, Slab slab, Pass pass) {
  constexpr Index kNearBytes = Index{4} << 20;  // a tensor of this size loses by asking
  if (slab.axis < 0 || bytes_of(tensor) <= kNearBytes) return {};
  const Index stride = tensor.strides[slab.axis];
  const Index bytes = (slab.end - slab.begin) * stride;
  if (stride != bytes_of(tensor) / tensor.shape[slab.axis]) {
    return {pass == Pass::second ? bytes : 0};
  }
  const auto begin = reinterpret_cast<std::uintptr_t>(tensor.data) + slab.begin * stride;
  const auto half = begin + bytes + (pass == Pass::second ? bytes / 2 : 0);
  return {static_cast<Index>(half - (begin >> 1)), 1};
}

}  // namespace tdq::detail
