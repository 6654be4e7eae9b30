#include "core/scales.hpp"

#include <cstring>

#include "core/checks.hpp"

namespace tdq::detail {

Status map_scales(const Scheme& scheme, const Shape& shape, const void* scales, Index count,
                  ScaleMap& map) {
  Shape scale_shape;
  TDQ_TRY(scheme.scale_shape(shape, scale_shape));
  map.count = scale_shape.count();
  if (count != map.count || (scales == nullptr && count > 0)) {
    return Status::error(Code::bad_argument, "there are %lld scales, but the shape %s needs %s",
                         printable(scales != nullptr ? count : 0), ShapeText(shape).text,
                         scheme.axis ? ShapeText(scale_shape).text : "one, or an axis for them");
  }
  map.axis = scheme.axis ? (*scheme.axis + shape.rank()) % shape.rank() : -1;
  if (scheme.group_size > 0) {
    map_dense(scale_shape, 1, map.mapping);
    AxisMap& grouped = map.mapping.axes[map.axis];
    if (scheme.group_size > 1) grouped = {scheme.group_size, grouped.inner, 0};
  } else {
    for (int axis = 0; axis < shape.rank(); ++axis)
      map.mapping.axes[axis] = {0, 0, axis == map.axis ? 1 : 0};
  }
  return {};
}

Status check_scales(Scales scales, bool reciprocal, std::int32_t lowest, std::int32_t highest) {
  // As bits, so that a mode that flushes subnormals has no say. Below 2^-128, 1 / scale overflows.
  const std::int32_t smallest = reciprocal ? 0x00200001 : 1;
  const auto is_bad_scale = [&](Index i) {
    std::int32_t bits = 0;
    std::memcpy(&bits, scales.scale + i, sizeof bits);
    return bits < smallest || bits >= 0x7F800000;
  };
  const auto is_bad_zero_point = [&](Index i) {
    return scales.zero_point[i] < lowest || scales.zero_point[i] > highest;
  };
  const auto find = [&](const auto& is_bad) -> Index {
    int any = 0;  // a first pass without branches vectorizes
    for (Index i = 0; i < scales.count; ++i) any |= is_bad(i) ? 1 : 0;
    for (Index i = 0; any != 0; ++i) {
      if (is_bad(i)) return i;
    }
    return -1;
  };
  if (const Index i = find(is_bad_scale); i >= 0) {
    return Status::error(Code::bad_argument, "scale %lld is %g, but must be positive and finite%s",
                         printable(i), static_cast<double>(scales.scale[i]),
                         reciprocal ? ", and so must its reciprocal" : "");
  }
  if (const Index i = scales.zero_point != nullptr ? find(is_bad_zero_point) : -1; i >= 0) {
    return Status::error(Code::bad_argument,
                         "zero point %lld is %lld, but must be from %lld to %lld", printable(i),
                         printable(scales.zero_point[i]), printable(lowest), printable(highest));
  }
  return {};
}

Arithmetic arithmetic_of(const Scheme& scheme) {
  return {scheme.rounding,         scheme.lowest(),  scheme.highest(),
          scheme.bits > 8 ? 2 : 1, scheme.symmetric, scheme.power_of_two};
}

Status resolve_packed(const Layout& layout, const Shape& shape, bool is_signed,
                      Geometry& geometry) {
  if (layout.strides.rank() > 0 || layout.row_bytes.rank() > 0 || layout.size != 0 ||
      layout.size_multiple != 1) {
    return Status::error(Code::bad_argument,
                         "packed values take half a byte, so their layout cannot count in bytes: "
                         "use blocks and align");
  }
  TDQ_TRY(resolve(layout, shape, is_signed ? DType::int8 : DType::uint8, geometry));
  if (layout.fill < (is_signed ? -8 : 0) || layout.fill > (is_signed ? 7 : 15)) {
    return Status::error(Code::bad_argument, "the layout's fill is %g, which 4 bits cannot hold",
                         layout.fill);
  }
  for (Byte& pair : geometry.fill.bytes) pair = static_cast<Byte>((pair & 0x0F) * 0x11);

  return {};
}

}  // namespace tdq::detail
