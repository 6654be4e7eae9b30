// Checks of arguments. They run at the edge of the library, so that kernels need none.
#pragma once

#include "core/sizes.hpp"
#include "tdq/status.hpp"

namespace tdq::detail {

// A shape or an index as Python prints it.
struct ShapeText {
  explicit ShapeText(const Shape& shape);
  char text[128];
};

Status check_shape(const Shape& shape);
Status check_view(const View& view);
Status check_float_view(const View& view);
// `what` names the buffer, which is to hold a tensor of this dtype and shape in `needed` bytes.
Status check_size(const char* what, ConstBuffer buffer, Index needed, DType dtype,
                  const Shape& shape);
// The output must have its exact size, and must not overlap the input.
Status check_output(Buffer out, Index needed, DType dtype, const Shape& shape, ConstBuffer input);

bool overlap(ConstBuffer a, ConstBuffer b);
// From a checked view's lowest byte to its highest.
ConstBuffer span_of(const View& view);

}  // namespace tdq::detail
