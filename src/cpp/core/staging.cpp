#include "core/staging.hpp"

#include <utility>

namespace tdq::detail {
namespace {

constexpr Index kShortPackedRow = 256;
static_assert(kShortPackedRow <= kTileElements);

// Calls visit(nibble offset, step, index in a dense tile, count) for each run of a packed tile.
template <class Visit>
void each_nibble_run(const Tile& tile, Operand operand, const Visit& visit) {
  const Index step = tile.cols.stride[operand];
  const bool rows_touch = tile.rows.stride[operand] == tile.cols.extent * step;
  const Index length = rows_touch ? tile.count() : tile.cols.extent;
  for (Index run = 0; run * length < tile.count(); ++run) {
    visit(tile.offset[operand] + run * tile.rows.stride[operand], step, run * length, length);
  }
}

// The other half of the byte may belong to another thread.
void set_nibble(Byte* packed, Index nibble, Byte value) {
  Byte* byte = packed + nibble / 2;
  const int shift = nibble % 2 == 0 ? 0 : 4;
  const int change = (__atomic_load_n(byte, __ATOMIC_RELAXED) ^ (value << shift)) & (0x0F << shift);
  __atomic_fetch_xor(byte, static_cast<Byte>(change), __ATOMIC_RELAXED);
}

Byte get_nibble(const Byte* packed, Index nibble, bool is_signed) {
  const int sign = is_signed ? 8 : 0;
  return static_cast<Byte>(((packed[nibble / 2] >> (nibble % 2 * 4) & 0x0F) ^ sign) - sign);
}

void pack_runs(const Tile& tile, const Byte* values, Byte* target) {
  each_nibble_run(tile, kTarget, [&](Index nibble, Index step, Index index, Index count) {
    const Byte* from = values + index;
    Index i = 0;
    if (step == 1) {
      if (nibble % 2 != 0) set_nibble(target, nibble, from[i++]);
      const Index pairs = (count - i) / 2;
      kernels().pack_nibbles(from + i, pairs, target + (nibble + i) / 2);
      i += 2 * pairs;
    }
    for (; i < count; ++i) set_nibble(target, nibble + i * step, from[i]);
  });
}

}  // namespace

Rows read_tile(const Turned& turned, Operand operand, const Byte* source, int size, Byte* buffer) {
  const Tile& tile = turned.tile;
  source += tile.offset[operand];
  if (turned.is_ready(operand, size)) return {source, turned.rows().stride[operand]};
  kernels().move(
      turned.entering(source, tile.rows.stride[operand], tile.cols.stride[operand], size, buffer));
  return {buffer, turned.cols().extent * size};
}

Rows read_nibbles(const Turned& turned, Operand operand, const Byte* source, bool is_signed,
                  Byte* buffer) {
  // Unpack along the source's rows, which are the tile's columns unless the layout transposes.
  Tile tile = turned.tile;
  const bool is_across = tile.rows.extent > 1 && tile.rows.stride[operand] == 1;
  if (is_across) std::swap(tile.rows, tile.cols);
  TileBuffer<1> values;
  each_nibble_run(tile, operand, [&](Index nibble, Index step, Index index, Index count) {
    Byte* to = values.bytes + index;
    Index i = 0;
    if (step == 1) {
      if (nibble % 2 != 0) to[i++] = get_nibble(source, nibble, is_signed);
      const Index pairs = (count - i) / 2;
      kernels().unpack_nibbles(source + (nibble + i) / 2, pairs, is_signed, to + i);
      i += 2 * pairs;
    }
    for (; i < count; ++i) to[i] = get_nibble(source, nibble + i * step, is_signed);
  });
  const Index pitch = tile.cols.extent;
  kernels().move(
      turned.entering(values.bytes, is_across ? 1 : pitch, is_across ? pitch : 1, 1, buffer));
  return {buffer, turned.cols().extent};
}

OutRows place_tile(const Turned& turned, Byte* target, int size, Byte* buffer) {
  if (turned.tile.padding == 0 && turned.is_ready(kTarget, size)) {
    return {target + turned.tile.offset[kTarget], turned.rows().stride[kTarget]};
  }
  return {buffer, turned.cols().extent * size};
}

void write_tile(const Turned& turned, const Byte* buffer, int size, const Pattern& fill,
                Byte* target) {
  const Tile& tile = turned.tile;
  Move move = turned.leaving(buffer, size, target + tile.offset[kTarget], tile.rows.stride[kTarget],
                             tile.cols.stride[kTarget]);
  move.padding = tile.padding;
  move.fill = fill.bytes;
  kernels().move(move);
}

void write_nibbles(const Turned& turned, const Byte* buffer, const Pattern& fill, Byte* target) {
  const Tile& tile = turned.tile;
  const bool is_turned = &turned.cols() != &tile.cols;
  // Padding is in place already. Writing it again lets short rows join into runs of whole bytes.
  const Index padding = tile.cols.extent + tile.padding <= kShortPackedRow ? tile.padding : 0;
  if (!is_turned && padding == 0) return pack_runs(tile, buffer, target);
  Tile part = tile;
  part.cols.extent += padding;
  if (padding > 0) part.cols.stride[kTarget] = 1;
  TileBuffer<1> values;
  Move move = turned.leaving(buffer, 1, values.bytes, part.cols.extent, 1);
  move.padding = padding;
  move.fill = fill.bytes;
  for (Index done = 0; done < tile.rows.extent; done += part.rows.extent) {
    move.area.rows = part.rows.extent =
        std::min(kTileElements / part.cols.extent, tile.rows.extent - done);
    kernels().move(move);
    pack_runs(part, values.bytes, target);
    move.source += part.rows.extent * move.source_row;
    part.offset[kTarget] += part.rows.extent * tile.rows.stride[kTarget];
  }
}

void prefetch_next_tile(const Tile& tile, Operand operand, const Byte* data, Index size) {
  const bool is_across = tile.cols.stride[operand] != size;
  const Dim& run = is_across ? tile.rows : tile.cols;
  const Dim& runs = is_across ? tile.cols : tile.rows;
  const Index bytes = run.extent * size;
  if (runs.extent < kManyRuns || std::abs(runs.stride[operand]) < 4 * bytes + 1024) return;
  // The addresses need not be valid, so they are not made by pointer arithmetic.
  const auto next = reinterpret_cast<std::uintptr_t>(data + tile.offset[operand]) + bytes;
  for (Index i = 0; i < runs.extent; ++i) {
    for (Index at = 0; at < bytes; at += 64) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(next + i * runs.stride[operand] + at), 0, 2);
    }
  }
}

}  // namespace tdq::detail
