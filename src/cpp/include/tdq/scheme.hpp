#pragma once

#include <optional>

#include "tdq/status.hpp"
#include "tdq/view.hpp"

namespace tdq {

enum class Rule : std::uint8_t { half_even, half_away, half_up, floor, trunc };

struct Rounding {
  Rule rule = Rule::half_even;
  bool reciprocal = false;        // multiply by 1 / scale instead of dividing
  bool zero_point_first = false;  // add the zero point before rounding instead of after
};

// A rule's name, or a preset's: onnx, torch, tflite, sigmastar, horizon.
Status find_rounding(const char* name, Rounding& rounding);

enum class NonFinite : std::uint8_t {
  raise,     // NaN is an error, and so is infinity where the scale is derived
  saturate,  // NaN becomes the zero point; infinity and the dtype's two extremes saturate
};

// How reals become integers.
struct Scheme {
  int bits = 8;
  std::optional<int> axis = {};  // one scale for each of its indices; negative counts from the end
  Index group_size = 0;          // if set, one scale for each run of this many along the axis
  bool is_signed = true;
  bool symmetric = true;
  bool power_of_two = false;
  bool packed = false;  // two 4-bit values a byte, the first in the low half
  Rounding rounding = {};
  NonFinite nonfinite = NonFinite::raise;

  // Checks what does not depend on a tensor. The members below need a scheme that passes.
  Status check() const;
  // The shape of the scales and zero points of a tensor.
  Status scale_shape(const Shape& tensor, Shape& scales) const;

  std::int32_t lowest() const { return is_signed ? -(1 << (bits - 1)) : 0; }
  std::int32_t highest() const { return lowest() + (1 << bits) - 1; }
  std::int32_t default_zero_point() const { return symmetric && !is_signed ? 1 << (bits - 1) : 0; }
  // The dtype that holds one value that is not packed.
  DType dtype() const {
    if (bits <= 8) return is_signed ? DType::int8 : DType::uint8;
    return is_signed ? DType::int16 : DType::uint16;
  }
};

}  // namespace tdq
