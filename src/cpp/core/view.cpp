#include "tdq/view.hpp"

#include <algorithm>

#include "core/sizes.hpp"

namespace tdq {

Index Shape::count() const {
  if (rank_ > kMaxRank) return -1;
  Index product = 1;
  bool empty = false;
  for (int axis = 0; axis < rank_; ++axis) {
    if (values_[axis] < 0) return -1;
    empty |= values_[axis] == 0;
    product = detail::capped_product(product, std::max<Index>(values_[axis], 1));
  }
  if (product > kMaxBytes) return -1;
  return empty ? 0 : product;
}

View::View(const void* first, DType type, const Shape& extents)
    : data(first), dtype(type), shape(extents), strides(extents) {
  if (shape.count() < 0) return;
  Index stride = size_of(dtype);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
}

}  // namespace tdq
