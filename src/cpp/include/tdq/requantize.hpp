#pragma once

#include <optional>

#include "tdq/executor.hpp"
#include "tdq/status.hpp"

namespace tdq {

// How an accumulator is multiplied by a real factor. docs/integers.md gives the formulas.
enum class Arithmetic : std::uint8_t {
  double_round,  // LiteRT's reference kernels and CMSIS-NN
  single_round,  // the same, built to round once
  float32,       // ONNX Runtime and XNNPACK
};

Status find_arithmetic(const char* name, Arithmetic& arithmetic);

// A factor as multiplier * 2^(shift - 31), with the multiplier from 2^30 to 2^31 - 1. Both are 0
// for a factor below 2^-32, which turns every int32 into 0. A float is represented exactly.
Status split_factor(double factor, std::int32_t& multiplier, std::int32_t& shift);

// How accumulators become the next layer's integers.
struct Requantization {
  Arithmetic arithmetic = Arithmetic::double_round;
  const std::int32_t* multiplier = nullptr;
  const std::int32_t* shift = nullptr;
  Index count = 1;
  std::optional<int> axis = {};  // one multiplier and shift for each index of this axis
  std::int32_t zero_point = 0;
  std::int32_t lowest = INT32_MIN;  // the clamp, which is narrowed to what the dtype holds
  std::int32_t highest = INT32_MAX;
};

// Rescales int32 or int64 accumulators, adds the zero point, clamps, and writes them densely as
// `dtype`: 8 or 16 bits, or int32. Nothing wraps. Unless the arithmetic is float32, an int64
// accumulator saturates at 48 bits, and takes the multiplier's top 16.
Status requantize(const View& accumulators, const Requantization& how, DType dtype, Buffer out,
                  Executor& executor = default_executor());

}  // namespace tdq
