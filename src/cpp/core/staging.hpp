// Brings a tile into the form that the arithmetic kernels take, and carries their results away.
//
// Kernels only know rows of adjacent elements. Any other tile goes through a buffer in cache, so
// that dtypes, strides, rounding rules and layouts add up instead of multiplying.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "core/geometry.hpp"
#include "core/kernels/kernels.hpp"
#include "core/lookahead.hpp"
#include "core/walk.hpp"

namespace tdq::detail {

template <int kElementSize>
struct alignas(64) TileBuffer {
  Byte bytes[kTileElements * kElementSize];
};

// A tile as the kernels see it: with rows that are long, and adjacent in the floats if they can be.
class Turned {
 public:
  Turned(const Tile& tile, Operand floats) : tile(tile) {
    const bool has_scales = (tile.rows.stride[kScales] | tile.cols.stride[kScales]) != 0;
    const Index down = std::abs(tile.rows.stride[floats]);
    is_turned_ = tile.rows.extent > 1 && (tile.cols.extent == 1 ||
                                          (down != 0 && down < std::abs(tile.cols.stride[floats])));
    if (has_scales && cols().extent < kShortScaledRow && cols().extent < rows().extent) {
      is_turned_ = !is_turned_;
    }
    if (tile.repeat > 1) is_turned_ = false;
    is_flat_ = !has_scales && cols().extent < kShortRow;
  }

  // What a kernel gets. Short rows that share a scale are joined into one.
  Area area() const { return is_flat_ ? Area{1, tile.count()} : whole(); }
  Area whole() const { return {rows().extent, cols().extent}; }
  Steps steps() const { return {rows().stride[kScales], cols().stride[kScales], tile.repeat}; }
  const Dim& rows() const { return is_turned_ ? tile.cols : tile.rows; }
  const Dim& cols() const { return is_turned_ ? tile.rows : tile.cols; }

  bool is_ready(Operand operand, Index size) const {
    return cols().stride[operand] == size &&
           (!is_flat_ || rows().extent == 1 || rows().stride[operand] == cols().extent * size);
  }

  // A move out of a dense buffer in the kernels' order, to rows and columns in the tile's own.
  Move leaving(const Byte* buffer, int size, Byte* target, Index row_stride,
               Index col_stride) const {
    const Index pitch = cols().extent * size;
    return {buffer,
            is_turned_ ? size : pitch,
            is_turned_ ? pitch : size,
            target,
            row_stride,
            col_stride,
            {tile.rows.extent, tile.cols.extent},
            size,
            0,
            kNoFill.bytes};
  }

  // A move from rows and columns in the tile's order, into a dense buffer in the kernels'.
  Move entering(const Byte* source, Index row_stride, Index col_stride, int size,
                Byte* buffer) const {
    return {source,
            is_turned_ ? col_stride : row_stride,
            is_turned_ ? row_stride : col_stride,
            buffer,
            cols().extent * size,
            size,
            whole(),
            size,
            0,
            kNoFill.bytes};
  }

  const Tile& tile;

 private:
  static constexpr Pattern kNoFill = {};

  bool is_turned_;
  bool is_flat_;
};

// The source's elements, in place or copied to the buffer.
Rows read_tile(const Turned& turned, Operand operand, const Byte* source, int size, Byte* buffer);
Rows read_nibbles(const Turned& turned, Operand operand, const Byte* source, bool is_signed,
                  Byte* buffer);

// Where a kernel is to write: in place, or in the buffer that write_tile then empties.
OutRows place_tile(const Turned& turned, Byte* target, int size, Byte* buffer);
void write_tile(const Turned& turned, const Byte* buffer, int size, const Pattern& fill,
                Byte* target);
void write_nibbles(const Turned& turned, const Byte* buffer, const Pattern& fill, Byte* target);

// Where a tile is many short runs that lie far apart, asks for what follows each of them.
void prefetch_next_tile(const Tile& tile, Operand operand, const Byte* data, Index size);

// Reads tiles of any float dtype as float32.
class FloatReader {
 public:
  // `gathered` has room for a tile of float64. `next_slab`, if given, is asked for in place of the
  // next tile.
  FloatReader(const View& view, Byte* gathered, Lookahead next_slab = {})
      : data_(static_cast<const Byte*>(view.data)),
        dtype_(view.dtype),
        size_(size_of(view.dtype)),
        bytes_(bytes_of(view)),
        next_slab_(next_slab),
        gathered_(gathered) {}

  Rows read(const Turned& turned) { return widened(read_as_stored(turned), turned.area()); }

  Rows read_as_stored(const Turned& turned) {
    Rows rows = read_tile(turned, kSource, data_, size_, gathered_);
    if (rows.data == gathered_) return rows;
    rows.ahead = next_slab_.offset != 0
                     ? next_slab_
                     : toward_next_tile(rows.pitch, turned.area(), size_, bytes_);
    return rows;
  }

  Rows widened(Rows rows, Area area) {
    if (dtype_ == DType::float32) return rows;
    kernels().widen(dtype_, rows, area, scratch());
    return {widened_.bytes, area.cols * 4};
  }

  // The stride at which a tensor is read in place, for Walk::direct.
  static Index direct_stride(const View& view) {
    return view.dtype == DType::float32 ? 4 : kNoStride;
  }

  // Room for a tile of floats. It may be where `read` left the tile, so only for work in place.
  float* scratch() { return reinterpret_cast<float*>(widened_.bytes); }

 private:
  const Byte* data_;
  DType dtype_;
  int size_;
  Index bytes_;
  Lookahead next_slab_;
  Byte* gathered_;
  TileBuffer<4> widened_;
};

}  // namespace tdq::detail
