#pragma once

#include "python/convert.hpp"

namespace tdq::python {

using ScaleArray = py::array_t<float, py::array::c_style>;
using ZeroPointArray = py::array_t<std::int32_t, py::array::c_style>;

inline Scales scales_from(const ScaleArray& scale,
                          const std::optional<ZeroPointArray>& zero_point) {
  if (zero_point && zero_point->size() != scale.size())
    throw py::value_error("each scale needs one zero point");
  return {scale.data(), zero_point ? zero_point->data() : nullptr, scale.size()};
}

}  // namespace tdq::python
