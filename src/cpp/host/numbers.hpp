#pragma once

#include "tdq/dtype.hpp"

namespace tdq::detail {

// Calls use(T{}) with the C++ type of a real dtype that has one. bool is read as uint8.
template <class Use>
auto with_number_type(DType dtype, const Use& use) {
  switch (dtype) {
    case DType::float32: return use(float{});
    case DType::float64: return use(double{});
    case DType::int8: return use(std::int8_t{});
    case DType::int16: return use(std::int16_t{});
    case DType::uint16: return use(std::uint16_t{});
    case DType::int32: return use(std::int32_t{});
    case DType::uint32: return use(std::uint32_t{});
    case DType::int64: return use(std::int64_t{});
    case DType::uint64: return use(std::uint64_t{});
    default: return use(std::uint8_t{});
  }
}

}  // namespace tdq::detail
