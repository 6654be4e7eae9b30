// Copies rows whose elements are adjacent on both sides, and writes their padding.
#pragma once

#include "core/kernels/simd.hpp"

namespace tdq::detail {
namespace {

constexpr Index kLibraryBytes = 512;  // from here memset is worth its call

TDQ_INLINE void fill_short(Byte* target, Index bytes, Bytes16 pattern) {
  Index at = 0;
  for (; at + 16 <= bytes; at += 16) store(target + at, pattern);
  if (const Index rest = bytes & 15; rest != 0) store_first(target + at, pattern, rest);
}

void fill(Byte* target, Index bytes, const Byte* pattern) {
  if (bytes >= kLibraryBytes && __builtin_memcmp(pattern, pattern + 1, 15) == 0) {
    __builtin_memset(target, pattern[0], static_cast<std::size_t>(bytes));
  } else {
    fill_short(target, bytes, load<Bytes16>(pattern));
  }
}

// Reads a short row as a whole vector wherever that stays inside the area being moved.
struct ShortReader {
  const Byte* end;
  Index bytes;

  TDQ_INLINE Bytes16 read(const Byte* from) const {
    return end - from >= 16 ? load<Bytes16>(from) : load_first<Bytes16>(from, bytes);
  }
};

// Writes short rows in rising order. Where they touch, a whole vector spills only onto rows that
// are still to come.
struct ShortWriter {
  TDQ_INLINE ShortWriter(const Move& move, Index row_bytes)
      : end(move.target + (move.target_row == row_bytes ? move.area.rows * row_bytes : 0)),
        bytes(row_bytes) {}

  TDQ_INLINE void write(Byte* to, Bytes16 row) const {
    end - to >= 16 ? store(to, row) : store_first(to, row, bytes);
  }

  Byte* end;
  Index bytes;
};

// Moves several tiny rows with one shuffle, such as RGB to RGBX. Returns how many rows it did.
Index regroup_rows([[maybe_unused]] const Move& move, [[maybe_unused]] Index bytes,
                   [[maybe_unused]] Index padded) {
#if defined(__AVX2__) || defined(__aarch64__)
  constexpr Index kWidth = sizeof(Picked);
  const Index pitch = move.source_row;
  if (move.target_row != padded || pitch < bytes || pitch > 8 || padded > kWidth / 2) return 0;
  const Index together = lesser(16 / pitch, kWidth / padded);
  auto order = splat<Picked>(kNowhere);
  for (Index row = 0; row < together; ++row) {
    for (Index at = 0; at < bytes; ++at)
      order[row * padded + at] = static_cast<Byte>(row * pitch + at);
  }
  Picked in_fill = {};
  for (int at = 0; at < kWidth; ++at) in_fill[at] = static_cast<Byte>(at % 16);
  const Picked padding = pick_bytes(move.fill, in_fill) & bits_as<Picked>(order == kNowhere);
  const Byte* from = move.source;
  Byte* to = move.target;
  const Index safe_rows = move.area.rows - greater(16 / pitch, kWidth / padded) - 1;
  const auto put = [&](Index row) TDQ_INLINE_LAMBDA {
    store(to + row * padded, pick_bytes(from + row * pitch, order) | padding);
  };
  // Start again at the next whole vector, since stores that span cache lines cost more.
  put(0);
  Index row = lesser(together, static_cast<Index>(-bits_as<std::uintptr_t>(to) % kWidth) / padded);
#pragma GCC unroll 2
  for (; row < safe_rows; row += together) put(row);
  return row;
#else
  return 0;
#endif
}

void copy_short_rows(const Move move, Index bytes, Index padded) {
  const Index first = move.area.rows >= 64 ? regroup_rows(move, bytes, padded) : 0;
  constexpr Bytes16 kPositions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto is_data = bits_as<Bytes16>(kPositions < static_cast<Byte>(bytes));
  const auto pattern = load<Bytes16>(move.fill);
  const Index reach = greater<Index>((move.area.rows - 1) * move.source_row, 0);
  const ShortReader reader = {move.source + reach + bytes, bytes};
  // Sixteen more rows in rising order leave room for a whole vector, so these need no check.
  const Index far_from_end = move.source_row > 0 ? move.area.rows - 16 : 0;
  const auto each_row = [&](const auto& write) TDQ_INLINE_LAMBDA {
    const auto put = [&](Index row, Bytes16 data) TDQ_INLINE_LAMBDA {
      write(move.target + row * move.target_row, (data & is_data) | (pattern & ~is_data));
    };
    Index row = first;
#pragma GCC unroll 4
    for (; row < far_from_end; ++row) put(row, load<Bytes16>(move.source + row * move.source_row));
    for (; row < move.area.rows; ++row) put(row, reader.read(move.source + row * move.source_row));
  };
  if (padded < 16) {
    const ShortWriter writer(move, padded);
    each_row([&](Byte* to, Bytes16 row) TDQ_INLINE_LAMBDA { writer.write(to, row); });
  } else if (padded == 16) {
    each_row([](Byte* to, Bytes16 row) TDQ_INLINE_LAMBDA { store(to, row); });
  } else {
    each_row([&](Byte* to, Bytes16 row) TDQ_INLINE_LAMBDA {
      store(to, row);
      fill_short(to + 16, padded - 16, pattern);
    });
  }
}

template <class V>
TDQ_INLINE void copy_long_rows(const Move move, Index bytes, Index padded) {
  constexpr Index kWidth = sizeof(V);
  const auto pattern = load<Bytes16>(move.fill);
  for (Index row = 0; row < move.area.rows; ++row) {
    const Byte* from = move.source + row * move.source_row;
    Byte* to = move.target + row * move.target_row;
    // The padding goes first and from its end, since its last vector may reach into the data.
    for (Index end = padded; end > bytes; end -= 16) store(to + end - 16, pattern);
    // Not memcpy, which on Zen 3 can be six times slower if the rows' places in a page are close.
    store(to, load<V>(from));
    const auto misalignment = static_cast<Index>(reinterpret_cast<std::uintptr_t>(to) % kWidth);
    for (Index at = kWidth - misalignment; at < bytes - kWidth; at += kWidth)
      store(to + at, load<V>(from + at));
    store(to + bytes - kWidth, load<V>(from + bytes - kWidth));
  }
}

void copy_rows(const Move& move) {
  const Index bytes = move.area.cols * move.element_size;
  const Index padded = bytes + move.padding * move.element_size;
  if (bytes <= 16) return copy_short_rows(move, bytes, padded);
  if (bytes < Index{sizeof(I32)}) return copy_long_rows<Bytes16>(move, bytes, padded);
  copy_long_rows<I32>(move, bytes, padded);
}

}  // namespace
}  // namespace tdq::detail
