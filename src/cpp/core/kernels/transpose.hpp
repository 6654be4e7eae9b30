// Transposes in square blocks of 16-byte vectors, which every instruction set shuffles cheaply.
#pragma once

#include <utility>

#include "core/kernels/rows.hpp"

namespace tdq::detail {
namespace {

// Alternates the lanes of the low or the high halves of two vectors.
template <int kHalf, class V, int... kLane>
TDQ_INLINE V zip(V a, V b, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kCount = sizeof...(kLane);
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kCount + kHalf * kCount / 2)...);
#else
  return __builtin_shuffle(a, b, V{(kLane / 2 + kLane % 2 * kCount + kHalf * kCount / 2)...});
#endif
}

template <class T, int kSide = 16 / sizeof(T)>
TDQ_INLINE void transpose_block(Bytes16 (&block)[kSide]) {
  using V = Vector<T, kSide>;
  constexpr std::make_integer_sequence<int, kSide> kLaneList;
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    Bytes16 zipped[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      const auto a = bits_as<V>(block[i]);
      const auto b = bits_as<V>(block[i + kSide / 2]);
      zipped[2 * i] = bits_as<Bytes16>(zip<0>(a, b, kLaneList));
      zipped[2 * i + 1] = bits_as<Bytes16>(zip<1>(a, b, kLaneList));
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) block[i] = zipped[i];
  }
}

// The source's adjacent elements run down the target's rows. Missing source lines read as the fill,
// so padding costs nothing up to the end of a block. The last block of a side overlaps the one
// before it; a side shorter than a block is read or written in part.
template <class T, bool kFewRows, bool kFewCols>
void transpose_blocks(const Move move, Index width) {
  constexpr Index kSize = sizeof(T);
  constexpr int kSide = 16 / kSize;
  const auto [rows, cols] = move.area;
  const auto pattern = load<Bytes16>(move.fill);
  const Index reach = greater<Index>((cols - 1) * move.source_col, 0);
  const ShortReader reader = {move.source + reach + rows * kSize, rows * kSize};
  const ShortWriter writer(move, width * kSize);
  for (Index next_row = 0; next_row < rows; next_row += kSide) {
    const Index row = kFewRows ? 0 : lesser(next_row, rows - kSide);
    for (Index next_col = 0; next_col < width; next_col += kSide) {
      const Index col = kFewCols ? 0 : lesser(next_col, width - kSide);
      const Byte* from = move.source + row * kSize + col * move.source_col;
      Byte* to = move.target + row * move.target_row + col * kSize;
      Bytes16 block[kSide];
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) {
        if (__builtin_expect(col + i >= cols, 0)) {
          block[i] = pattern;
        } else {
          const Byte* line = from + i * move.source_col;
          block[i] = kFewRows ? reader.read(line) : load<Bytes16>(line);
        }
      }
      transpose_block<T>(block);
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) {
        if (kFewRows && i >= rows) break;
        Byte* line = to + i * move.target_row;
        kFewCols ? writer.write(line, block[i]) : store(line, block[i]);
      }
    }
  }
}

template <class T>
void transpose(const Move& move) {
  constexpr Index kSize = sizeof(T);
  constexpr Index kSide = 16 / kSize;
  const Index padded = move.area.cols + move.padding;
  const Index width = lesser(padded, (move.area.cols + kSide - 1) / kSide * kSide);
  if (move.area.rows < kSide) {
    width < kSide ? transpose_blocks<T, true, true>(move, width)
                  : transpose_blocks<T, true, false>(move, width);
  } else {
    width < kSide ? transpose_blocks<T, false, true>(move, width)
                  : transpose_blocks<T, false, false>(move, width);
  }
  const auto pattern = load<Bytes16>(move.fill);
  for (Index row = 0; width < padded && row < move.area.rows; ++row) {
    fill_short(move.target + row * move.target_row + width * kSize, (padded - width) * kSize,
               pattern);
  }
}

}  // namespace
}  // namespace tdq::detail
