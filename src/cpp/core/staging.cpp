#include "core/staging.hpp"

#include <utility>

namespace tdq::detail {
namespace {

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

}  // namespace

Rows read_tile(const Turned& turned, const Byte* source, int size, Byte* buffer) {
  const Tile& tile = turned.tile;
  source += tile.offset[kSource];
  if (turned.is_ready(kSource, size)) return {source, turned.rows().stride[kSource]};
  kernels().move(
      turned.entering(source, tile.rows.stride[kSource], tile.cols.stride[kSource], size, buffer));
  return {buffer, turned.cols().extent * size};
}

Rows read_nibbles(const Turned& turned, const Byte* source, bool is_signed, Byte* buffer) {
  // Unpack along the source's rows, which are the tile's columns unless the layout transposes.
  Tile tile = turned.tile;
  const bool is_across = tile.rows.extent > 1 && tile.rows.stride[kSource] == 1;
  if (is_across) std::swap(tile.rows, tile.cols);
  TileBuffer<1> values;
  each_nibble_run(tile, kSource, [&](Index nibble, Index step, Index index, Index count) {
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

void write_nibbles(const Turned& turned, const Byte* buffer, Byte* target) {
  const Tile& tile = turned.tile;
  TileBuffer<1> values;
  if (&turned.cols() != &tile.cols) {
    kernels().move(turned.leaving(buffer, 1, values.bytes, tile.cols.extent, 1));
    buffer = values.bytes;
  }
  each_nibble_run(tile, kTarget, [&](Index nibble, Index step, Index index, Index count) {
    const Byte* from = buffer + index;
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

}  // namespace tdq::detail
