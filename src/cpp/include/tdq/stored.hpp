#pragma once

#include "tdq/layout.hpp"

namespace tdq {

// A tensor to be read where it lies: behind strides, or in a buffer with a layout.
struct Stored {
  Stored(const View& strided)  // NOLINT(google-explicit-constructor)
      : view(strided) {}
  // The layout must outlive this. Packed 4-bit values have the dtype int8 or uint8, for their sign.
  Stored(ConstBuffer buffer, const Layout& where, const Shape& shape, DType dtype,
         bool is_packed = false)
      : view(buffer.data, dtype, shape), bytes(buffer.bytes), layout(&where), packed(is_packed) {}

  // Whether the description is sound, and a buffer has the size that it calls for.
  Status check() const;

  View view;
  std::size_t bytes = 0;
  const Layout* layout = nullptr;
  bool packed = false;
};

}  // namespace tdq
