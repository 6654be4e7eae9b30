#include "core/checks.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/format.hpp"

namespace tdq::detail {

ShapeText::ShapeText(const Shape& shape) {
  constexpr std::size_t kLongestExtent = 28;
  std::size_t length = format(text, sizeof text, "(");
  for (int axis = 0; axis < std::min(shape.rank(), kMaxRank); ++axis) {
    if (length + kLongestExtent > sizeof text) break;
    length += format(text + length, kLongestExtent, axis == 0 ? "%lld" : ", %lld",
                     printable(shape[axis]));
  }
  format(text + length, 3, shape.rank() == 1 ? ",)" : ")");
}

Status check_shape(const Shape& shape) {
  if (shape.rank() > kMaxRank) {
    return Status::error(Code::bad_argument, "a tensor has %d axes, but the limit is %d",
                         shape.rank(), kMaxRank);
  }
  if (shape.count() < 0) {
    return Status::error(Code::bad_argument,
                         "the shape %s has a negative extent or more than 2^56 elements",
                         ShapeText(shape).text);
  }
  return {};
}

Status check_view(const View& view) {
  TDQ_TRY(check_shape(view.shape));
  if (view.strides.rank() != view.shape.rank()) {
    return Status::error(Code::bad_argument, "a view has %d strides for %d axes",
                         view.strides.rank(), view.shape.rank());
  }
  if (view.shape.count() == 0) return {};
  if (view.data == nullptr) return Status::error(Code::bad_argument, "a view's data is null");
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const Index stride = std::max(view.strides[axis], -kTooLarge);
    if (view.shape[axis] > 1 && capped_product(std::abs(stride), view.shape[axis]) > kMaxBytes) {
      return Status::error(Code::bad_argument, "the strides %s span more than 2^56 bytes",
                           ShapeText(view.strides).text);
    }
  }
  return {};
}

Status check_float_view(const View& view) {
  if (!is_float(view.dtype)) {
    return Status::error(Code::bad_dtype,
                         "the tensor is %s, but must be float32, float16, bfloat16 or float64: "
                         "convert it first",
                         name_of(view.dtype));
  }
  return check_view(view);
}

Status check_size(const char* what, ConstBuffer buffer, Index needed, DType dtype,
                  const Shape& shape) {
  if (buffer.bytes != static_cast<std::uint64_t>(needed)) {
    return Status::error(Code::bad_argument, "%s holds %llu bytes, but %s %s needs %lld", what,
                         static_cast<unsigned long long>(buffer.bytes), name_of(dtype),
                         ShapeText(shape).text, printable(needed));
  }
  if (needed > 0 && buffer.data == nullptr) {
    return Status::error(Code::bad_argument, "%s is null", what);
  }
  return {};
}

Status check_output(Buffer out, Index needed, DType dtype, const Shape& shape, ConstBuffer input) {
  TDQ_TRY(check_size("out", {out.data, out.bytes}, needed, dtype, shape));
  if (overlap({out.data, out.bytes}, input)) {
    return Status::error(Code::bad_argument, "out overlaps the input: give it memory of its own");
  }
  return {};
}

bool overlap(ConstBuffer a, ConstBuffer b) {
  const auto a_begin = reinterpret_cast<std::uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<std::uintptr_t>(b.data);
  return std::max(a_begin, b_begin) < std::min(a_begin + a.bytes, b_begin + b.bytes);
}

ConstBuffer span_of(const View& view) {
  Index low = 0;
  Index high = size_of(view.dtype);
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] == 0) return {};
  }
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const Index reach = (view.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? low : high) += reach;
  }
  return {static_cast<const Byte*>(view.data) + low, static_cast<std::size_t>(high - low)};
}

}  // namespace tdq::detail
