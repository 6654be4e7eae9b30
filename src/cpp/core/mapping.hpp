#pragma once

#include "core/sizes.hpp"

namespace tdq::detail {

// What index i of one logical axis adds to an offset. A layout's block and a scheme's group are the
// same thing here: a group is a block whose inner stride is zero.
struct AxisMap {
  Index block;  // 0 if the axis is not cut
  Index outer;
  Index inner;

  Index offset(Index i) const {
    return block == 0 ? i * inner : i / block * outer + i % block * inner;
  }
};

// From a logical index to an offset: in bytes for data, in nibbles for packed data, and in entries
// for scales.
struct Mapping {
  AxisMap axes[kMaxRank];
};

inline void map_strides(const View& view, Mapping& mapping) {
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    mapping.axes[axis] = {0, 0, view.shape[axis] > 1 ? view.strides[axis] : 0};
  }
}

inline void map_dense(const Shape& shape, Index element_size, Mapping& mapping) {
  Index stride = element_size;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    mapping.axes[axis] = {0, 0, stride};
    stride *= shape[axis];
  }
}

// The padding at the end of a buffer's innermost rows, which is written along with the rows.
struct RowPadding {
  int axis = -1;       // the logical axis that rows run along; -1 if each element is a row
  Index capacity = 0;  // elements from the start of one row to the next; 0 for no padding
};

}  // namespace tdq::detail
