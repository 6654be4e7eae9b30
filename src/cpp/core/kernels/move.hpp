// Picks the loop for a strided copy.
#pragma once

#include "core/kernels/interleave.hpp"
#include "core/kernels/rows.hpp"
#include "core/kernels/transpose.hpp"

namespace tdq::detail {
namespace {

TDQ_INLINE Move swapped(const Move& move) {
  return {move.source,
          move.source_col,
          move.source_row,
          move.target,
          move.target_col,
          move.target_row,
          {move.area.cols, move.area.rows},
          move.element_size,
          0,
          move.fill};
}

template <class T>
void reverse_row(const Byte* __restrict last, Index count, Byte* __restrict target) {
  constexpr Index kSize = sizeof(T);
  for (Index i = 0; i < count; ++i) store(target + i * kSize, load<T>(last - i * kSize));
}

template <class T>
void gather(const Move& any) {
  constexpr Index kSize = sizeof(T);
  const Move move = any.area.cols < 8 && any.area.cols < any.area.rows ? swapped(any) : any;
  const Index cols = move.area.cols;
  const bool is_dense = move.target_col == kSize;
  const Index spacing = is_dense && move.source_col % kSize == 0 ? move.source_col / kSize : 0;
  for (Index row = 0; row < move.area.rows; ++row) {
    const Byte* from = move.source + row * move.source_row;
    Byte* to = move.target + row * move.target_row;
    if (spacing == -1) {
      reverse_row<T>(from, cols, to);
    } else if (spacing < 2 || !with_channels(
                                  1, spacing,
                                  [&](auto channels) {
                                    deinterleave<T, 1, decltype(channels)::kWidth>(from, cols, to,
                                                                                   0);
                                  })) {
#pragma GCC unroll 4
      for (Index i = 0; i < cols; ++i)
        store(to + i * move.target_col, load<T>(from + i * move.source_col));
    }
  }
  const auto pattern = load<Bytes16>(any.fill);
  for (Index row = 0; any.padding > 0 && row < any.area.rows; ++row) {
    fill_short(any.target + row * any.target_row + any.area.cols * kSize, any.padding * kSize,
               pattern);
  }
}

template <class T>
bool move_few_channels(const Move& move) {
  constexpr Index kSize = sizeof(T);
  const Index width = move.area.cols + move.padding;
  if (move.target_row == width * kSize && with_channels(move.area.cols, width, [&](auto channels) {
        using C = decltype(channels);
        interleave<T, C::kPlanes, C::kWidth>(move.source, move.source_col, move.area.rows,
                                             load<T>(move.fill), move.target);
      })) {
    return true;
  }
  if (move.padding > 0 || move.source_col % kSize != 0 || move.source_col < move.area.rows * kSize)
    return false;
  return with_channels(move.area.rows, move.source_col / kSize, [&](auto channels) {
    using C = decltype(channels);
    deinterleave<T, C::kPlanes, C::kWidth>(move.source, move.area.cols, move.target,
                                           move.target_row);
  });
}

template <class T>
void move_as(const Move& move) {
  constexpr Index kSize = sizeof(T);
  if (move.target_col != kSize) return gather<T>(move);
  const bool is_transposed = move.source_row == kSize && move.area.rows > 1;
  if constexpr (kSize <= 4) {
    if (is_transposed && move_few_channels<T>(move)) return;
  }
  if (move.source_col == kSize) return copy_rows(move);
  if constexpr (kSize <= 8) {
    if (is_transposed) return transpose<T>(move);
  }
  gather<T>(move);
}

void move(const Move& any) {
  Move move = any;
  const int size = move.element_size;
  if (move.padding == 0 &&
      (move.area.cols == 1 ||
       (move.target_col != size && move.target_row == size && move.area.rows > 1))) {
    move = swapped(move);
  }
  if (move.area.cols == 1) move.source_col = move.target_col = size;
  switch (size) {
    case 1: return move_as<std::uint8_t>(move);
    case 2: return move_as<std::uint16_t>(move);
    case 4: return move_as<std::uint32_t>(move);
    case 8: return move_as<std::uint64_t>(move);
    default: return move_as<Bytes16>(move);
  }
}

}  // namespace
}  // namespace tdq::detail
