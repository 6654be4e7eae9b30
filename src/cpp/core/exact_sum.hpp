#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace tdq::detail {

// Adds up to 2^31 doubles that are not negative, without rounding, so their order cannot matter.
class ExactSum {
 public:
  void add(double value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    const auto exponent = static_cast<int>(bits >> 52 & 0x7FF);
    const std::uint64_t fraction = bits & ((std::uint64_t{1} << 52) - 1);
    const std::uint64_t mantissa =
        exponent == 0 ? fraction << 1 : fraction | std::uint64_t{1} << 52;
    const int shift = exponent % 32;
    std::uint64_t* digit = digits_ + exponent / 32;
    digit[0] += mantissa << shift & 0xFFFFFFFF;
    digit[1] += mantissa >> (32 - shift) & 0xFFFFFFFF;
    digit[2] += mantissa >> 32 >> (32 - shift);
  }

  double total() const {
    double sum = 0;
    for (int i = 0; i < kDigits; ++i) {
      if (digits_[i] != 0) sum += std::ldexp(static_cast<double>(digits_[i]), 32 * i - 1075);
    }
    return sum;
  }

 private:
  static constexpr int kDigits = 66;
  std::uint64_t digits_[kDigits] = {};  // base 2^32, with room for carries
};

}  // namespace tdq::detail
