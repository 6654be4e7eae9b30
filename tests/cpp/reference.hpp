// The arithmetic one value at a time, from the standard library. It shares no code with the
// kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <tdq/tdq.hpp>

#include "support.hpp"

namespace reference {

inline float from_half(std::uint16_t bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = (bits & 0x7FFF) >> fraction_bits;
  const int mantissa =
      (bits & ((1 << fraction_bits) - 1)) + (exponent > 0 ? 1 << fraction_bits : 0);
  const float value =
      std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - bias - fraction_bits);
  return bits >= 0x8000 ? -value : value;
}

inline float value_at(const std::uint8_t* data, tdq::DType dtype, tdq::Index index) {
  if (dtype == tdq::DType::float32) return read_at<float>(data, index);
  if (dtype == tdq::DType::float64) return static_cast<float>(read_at<double>(data, index));
  return from_half(read_at<std::uint16_t>(data, index), dtype == tdq::DType::float16 ? 10 : 7);
}

inline double round_by(tdq::Rule rule, double value) {
  switch (rule) {
    case tdq::Rule::half_even: return std::nearbyint(value);
    case tdq::Rule::half_away: return std::round(value);
    case tdq::Rule::half_up:
      return value - std::floor(value) >= 0.5 ? std::ceil(value) : std::floor(value);
    case tdq::Rule::floor: return std::floor(value);
    default: return std::trunc(value);
  }
}

inline int quantize(float value, const tdq::Scheme& scheme, float scale, int zero_point) {
  const tdq::Rounding how = scheme.rounding;
  const float scaled = how.reciprocal ? value * (1 / scale) : value / scale;
  const double rounded = how.zero_point_first
                             ? round_by(how.rule, scaled + static_cast<float>(zero_point))
                             : round_by(how.rule, scaled) + zero_point;
  const double lowest = scheme.is_signed ? -std::ldexp(1, scheme.bits - 1) : 0;
  return static_cast<int>(std::clamp(rounded, lowest, lowest + std::ldexp(1, scheme.bits) - 1));
}

inline int integer_at(const std::uint8_t* data, const tdq::Scheme& scheme, tdq::Index index) {
  if (scheme.packed) {
    const int nibble = data[index / 2] >> (index % 2 * 4) & 15;
    return scheme.is_signed && nibble >= 8 ? nibble - 16 : nibble;
  }
  if (scheme.bits <= 8) return scheme.is_signed ? read_at<std::int8_t>(data, index) : data[index];
  return scheme.is_signed ? read_at<std::int16_t>(data, index)
                          : read_at<std::uint16_t>(data, index);
}

}  // namespace reference
