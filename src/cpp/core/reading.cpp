#include "core/reading.hpp"

#include "core/checks.hpp"
#include "core/scales.hpp"

namespace tdq::detail {

Status Reading::open() {
  const View& view = stored_.view;
  if (stored_.layout == nullptr) {
    TDQ_TRY(check_view(view));
    map_strides(view, geometry_.mapping);
    return {};
  }
  if (!stored_.packed) {
    TDQ_TRY(resolve(*stored_.layout, view.shape, dtype(), geometry_));
    return check_size("the buffer", span(), geometry_.bytes, dtype(), view.shape);
  }
  if (dtype() != DType::int8 && dtype() != DType::uint8) {
    return Status::error(Code::bad_dtype, "packed values are read as int8 or uint8, not as %s",
                         name_of(dtype()));
  }
  TDQ_TRY(resolve_packed(*stored_.layout, view.shape, dtype() == DType::int8, geometry_));
  return check_size("the packed buffer", span(), ceil_div(geometry_.bytes, 2), dtype(), view.shape);
}

Status Reading::check_dequantizing(Scales scales) const {
  if (dtype() < DType::int8 || dtype() > DType::int32) {
    return Status::error(Code::bad_dtype,
                         "the data is %s, but must be int8, uint8, int16, uint16 or int32",
                         name_of(dtype()));
  }
  const int bits = stored_.packed ? 4 : 8 * size_;
  const bool is_signed = dtype() != DType::uint8 && dtype() != DType::uint16;
  const Index lowest = is_signed ? -(Index{1} << (bits - 1)) : 0;
  return check_scales(scales, false, static_cast<std::int32_t>(lowest),
                      static_cast<std::int32_t>(lowest + (Index{1} << bits) - 1));
}

ConstBuffer Reading::span() const {
  return stored_.layout != nullptr ? ConstBuffer{stored_.view.data, stored_.bytes}
                                   : span_of(stored_.view);
}

}  // namespace tdq::detail

tdq::Status tdq::Stored::check() const { return detail::Reading(*this).open(); }
