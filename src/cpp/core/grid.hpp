#pragma once

#include "core/walk.hpp"

namespace tdq::detail {

// A part of a tensor in which each operand's offset is linear in the indices.
struct Box {
  Index offset[kOperands] = {};
  int rank = 0;
  Dim dims[kMostDims];
  Index padding = 0;   // elements of padding after each run of...
  int padded_dim = 0;  // ...this dim
};

// A box cut into tiles: the loops around a tile, innermost first.
struct Grid {
  Grid(const Box& box, const Walk& plan);

  Tile first;  // full-sized; the last tiles of a row or column may be smaller
  Index total_rows;
  Index total_cols;
  int loop_count = 0;
  int row_loop = -1;  // which loops step along the tile's own dims, if any
  int col_loop = -1;
  Index tile_count = 1;
  Dim loops[kMostDims];
};

}  // namespace tdq::detail
