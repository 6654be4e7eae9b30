#pragma once

#include "core/staging.hpp"
#include "tdq/quantize.hpp"

namespace tdq::detail {

// A Stored tensor that has been checked.
class Reading {
 public:
  explicit Reading(const Stored& stored) : stored_(stored), size_(size_of(stored.view.dtype)) {}

  Status open();
  // Whether these integers can be dequantized with these scales.
  Status check_dequantizing(Scales scales) const;

  const Mapping& mapping() const { return geometry_.mapping; }
  ConstBuffer span() const;
  DType dtype() const { return stored_.view.dtype; }

  Rows read(const Turned& turned, Operand operand, Byte* buffer) const {
    const auto* const data = static_cast<const Byte*>(stored_.view.data);
    return stored_.packed ? read_nibbles(turned, operand, data, dtype() == DType::int8, buffer)
                          : read_tile(turned, operand, data, size_, buffer);
  }

 private:
  const Stored& stored_;
  int size_;
  Geometry geometry_;
};

}  // namespace tdq::detail
