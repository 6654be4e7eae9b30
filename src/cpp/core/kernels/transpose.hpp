// Transposes in square blocks of 16-byte vectors, which every instruction set shuffles cheaply.
#pragma once

#include <utility>

#include "core/kernels/rows.hpp"

namespace tdq::detail {
namespace {

// From AVX2 on, one shuffle works on two blocks that lie side by side in the target.
#if defined(__AVX2__)
constexpr int kMostBlocks = 2;
#else
constexpr int kMostBlocks = 1;
#endif

// Line i of each block, in one vector.
template <int kBlocks, int kSide, class Read>
TDQ_INLINE Vector<Byte, 16 * kBlocks> join_lines(const Read& read, int i) {
#if defined(__AVX2__)
  if constexpr (kBlocks == 2) {
    return bits_as<Vector<Byte, 32>>(
        _mm256_set_m128i(bits_as<__m128i>(read(kSide + i)), bits_as<__m128i>(read(i))));
  }
#endif
  if constexpr (kBlocks == 1) return read(i);
}

// In each block, alternates the lanes of the low or the high halves of two vectors.
template <int kHalf, int kSide, class V, int... kLane>
TDQ_INLINE V zip(V a, V b, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr auto kFrom = [](int lane) {
    constexpr int kCount = sizeof...(kLane);
    return lane / kSide * kSide + (kHalf * kSide + lane % kSide) / 2 + lane % 2 * kCount;
  };
#if defined(__clang__)
  return __builtin_shufflevector(a, b, kFrom(kLane)...);
#else
  constexpr V kOrder = {kFrom(kLane)...};
  return __builtin_shuffle(a, b, kOrder);
#endif
}

template <class T, class Line, int kSide>
TDQ_INLINE void transpose_block(Line (&block)[kSide]) {
  constexpr int kCount = sizeof(Line) / sizeof(T);
  using V = Vector<T, kCount>;
  constexpr std::make_integer_sequence<int, kCount> kLaneList;
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    Line zipped[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      const auto a = bits_as<V>(block[i]);
      const auto b = bits_as<V>(block[i + kSide / 2]);
      zipped[2 * i] = bits_as<Line>(zip<0, kSide>(a, b, kLaneList));
      zipped[2 * i + 1] = bits_as<Line>(zip<1, kSide>(a, b, kLaneList));
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) block[i] = zipped[i];
  }
}

// The source's adjacent elements run down the target's rows. Missing source lines read as the fill,
// so padding costs nothing up to the end of a block. The last block of a side overlaps the one
// before it; a side shorter than a block is read or written in part.
template <class T, bool kFewRows, bool kFewCols, int kBlocks = 1>
void transpose_blocks(const Move move, Index width) {
  constexpr Index kSize = sizeof(T);
  constexpr int kSide = 16 / kSize;
  constexpr int kSpan = kBlocks * kSide;
  const Index rows = move.area.rows;
  const Index cols = move.area.cols;
  const auto pattern = load<Bytes16>(move.fill);
  const Index reach = greater<Index>((cols - 1) * move.source_col, 0);
  const ShortReader reader = {move.source + reach + rows * kSize, rows * kSize};
  const ShortWriter writer(move, width * kSize);
  for (Index next_row = 0; next_row < rows; next_row += kSide) {
    const Index row = kFewRows ? 0 : lesser(next_row, rows - kSide);
    for (Index next_col = 0; next_col < width; next_col += kSpan) {
      const Index col = kFewCols ? 0 : lesser(next_col, width - kSpan);
      const Byte* from = move.source + row * kSize + col * move.source_col;
      Byte* to = move.target + row * move.target_row + col * kSize;
      const auto read = [&](int i) TDQ_INLINE_LAMBDA {
        if (__builtin_expect(col + i >= cols, 0)) return pattern;
        const Byte* line = from + i * move.source_col;
        return kFewRows ? reader.read(line) : load<Bytes16>(line);
      };
      Vector<Byte, 16 * kBlocks> block[kSide];
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) block[i] = join_lines<kBlocks, kSide>(read, i);
      transpose_block<T>(block);
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) {
        if (kFewRows && i >= rows) break;
        Byte* line = to + i * move.target_row;
        if constexpr (kFewCols) {
          writer.write(line, block[i]);
        } else {
          store(line, block[i]);
        }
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
  } else if (width >= kMostBlocks * kSide) {
    transpose_blocks<T, false, false, kMostBlocks>(move, width);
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
