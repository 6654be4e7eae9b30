#pragma once

#include "tdq/executor.hpp"
#include "tdq/status.hpp"
#include "tdq/view.hpp"

namespace tdq {

// Where each element of a logical tensor lies in a buffer. A layout knows no shape or dtype, so one
// serves every tensor of its rank. The default is dense, in the tensor's own order, at any rank.
//
//   Layout("NCHW", "NHWC").align('C', 8)   Layout("NCHW", "NCHW16c")
//
// A mistake in the description is reported by check(), and by every call that takes the layout.
struct Layout {
  // One axis of the buffer: a logical axis, or the block that is cut from it.
  struct Level {
    int axis;
    bool is_block;
  };

  Layout() = default;
  // `names` has a capital letter for each axis; `order` lists them outermost first, with blocks.
  explicit Layout(const char* names, const char* order = nullptr);

  // Pads an axis to a multiple of this many elements.
  Layout& align(char axis, Index multiple);

  Status check() const;
  bool is_default() const { return rank < 0; }

  // Pads the innermost axis to k * last + one of these byte counts, which must rise.
  Shape row_bytes;
  // A byte stride for each logical axis, in place of blocks and alignment.
  Shape strides;
  Index size = 0;           // if set, the size of the whole buffer in bytes
  Index size_multiple = 1;  // pads the whole buffer to a multiple of this many bytes
  double fill = 0;          // what the padding holds

  int rank = -1;
  char axes[kMaxRank + 1] = {};
  int level_count = 0;
  Level levels[2 * kMaxRank] = {};
  Index blocks[kMaxRank] = {};
  Index multiples[kMaxRank] = {};
  Status description;
};

// What a layout makes of one tensor.
struct Extent {
  Shape shape;  // the padded array; it has no axes where the buffer is only bytes
  bool is_array = true;
  Index bytes = 0;
};

Status measure(const Layout& layout, const Shape& shape, DType dtype, Extent& extent);

// Where the element at a logical index lies in the buffer, in bytes.
Status offset_of(const Layout& layout, const Shape& shape, DType dtype, const Shape& index,
                 Index& offset);

Status pack(const View& tensor, const Layout& layout, Buffer out,
            Executor& executor = default_executor());

// Writes the logical tensor, dense.
Status unpack(ConstBuffer buffer, const Layout& layout, const Shape& shape, DType dtype, Buffer out,
              Executor& executor = default_executor());

}  // namespace tdq
