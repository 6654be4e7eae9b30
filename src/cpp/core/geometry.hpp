#pragma once

#include "core/mapping.hpp"
#include "tdq/layout.hpp"

namespace tdq::detail {

// The fill value, repeated.
struct Pattern {
  Byte bytes[16];
};

// A layout applied to one shape and dtype.
struct Geometry {
  struct Level {
    int axis;
    bool is_block;
    Index padded;
    Index stride;
  };

  Mapping mapping;
  RowPadding row_padding;
  Index bytes;
  int element_size;
  bool is_padded;
  Pattern fill;
  int level_count;
  Level levels[2 * kMaxRank];  // outermost first, without those that hold one element
};

// `extent`, if given, gets the padded shape.
Status resolve(const Layout& layout, const Shape& shape, DType dtype, Geometry& geometry,
               Extent* extent = nullptr);

// Writes all padding but Geometry::row_padding.
void fill_gaps(const Geometry& geometry, const Shape& shape, Byte* buffer);

Status encode_fill(double fill, DType dtype, Pattern& pattern);

}  // namespace tdq::detail
