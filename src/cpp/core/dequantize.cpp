#include "core/checks.hpp"
#include "core/scales.hpp"
#include "core/staging.hpp"
#include "tdq/quantize.hpp"

namespace tdq {
namespace {

using namespace detail;

struct Stored {
  const void* data;
  ConstBuffer span;
  const Mapping& mapping;
  DType dtype;
};

Status check_integers(DType dtype, const Scheme& scheme, Scales scales) {
  if (dtype < DType::int8 || dtype > DType::int32) {
    return Status::error(Code::bad_dtype,
                         "the data is %s, but must be int8, uint8, int16, uint16 or int32",
                         name_of(dtype));
  }
  const int bits = scheme.packed ? 4 : 8 * size_of(dtype);
  const bool is_signed = dtype != DType::uint8 && dtype != DType::uint16;
  const Index lowest = is_signed ? -(Index{1} << (bits - 1)) : 0;
  return check_scales(scales, false, static_cast<std::int32_t>(lowest),
                      static_cast<std::int32_t>(lowest + (Index{1} << bits) - 1));
}

Status dequantize_stored(const Stored& stored, const Shape& shape, const Scheme& scheme,
                         Scales scales, Buffer out, Executor& executor) {
  ScaleMap map;
  TDQ_TRY(map_scales(scheme, shape, scales.scale, scales.count, map));
  TDQ_TRY(check_integers(stored.dtype, scheme, scales));
  TDQ_TRY(check_output(out, shape.count() * 4, DType::float32, shape, stored.span));
  Mapping dense;
  map_dense(shape, 4, dense);
  const auto* const source = static_cast<const Byte*>(stored.data);
  auto* const target = static_cast<Byte*>(out.data);
  const int size = size_of(stored.dtype);
  walk({shape, {&stored.mapping, &dense, &map.mapping}}, executor, [&](Tiles& tiles) {
    TileBuffer<4> gathered;
    TileBuffer<4> staged;
    while (const Tile* tile = tiles.next()) {
      prefetch_next_tile(*tile, kTarget, target, 4);
      const Turned turned(*tile, kTarget);
      const Rows integers =
          scheme.packed ? read_nibbles(turned, source, stored.dtype == DType::int8, gathered.bytes)
                        : read_tile(turned, source, size, gathered.bytes);
      const OutRows floats = place_tile(turned, target, 4, staged.bytes);
      kernels().dequantize(stored.dtype, integers, turned.area(),
                           scales_of(*tile, turned.steps(), scales, scheme.default_zero_point()),
                           floats);
      if (floats.data == staged.bytes) write_tile(turned, staged.bytes, 4, {}, target);
    }
  });
  return {};
}

}  // namespace

Status dequantize(const View& integers, const Scheme& scheme, Scales scales, Buffer out,
                  Executor& executor) {
  TDQ_TRY(check_view(integers));
  if (scheme.packed) {
    return Status::error(Code::bad_argument,
                         "packed values need the shape of the tensor that they hold");
  }
  Mapping source;
  map_strides(integers, source);
  return dequantize_stored({integers.data, span_of(integers), source, integers.dtype},
                           integers.shape, scheme, scales, out, executor);
}

Status dequantize(ConstBuffer buffer, const Layout& layout, const Shape& shape, DType dtype,
                  const Scheme& scheme, Scales scales, Buffer out, Executor& executor) {
  Geometry geometry;
  if (scheme.packed) {
    if (dtype != DType::int8 && dtype != DType::uint8) {
      return Status::error(Code::bad_dtype, "packed values are read as int8 or uint8, not as %s",
                           name_of(dtype));
    }
    TDQ_TRY(resolve_packed(layout, shape, dtype == DType::int8, geometry));
    TDQ_TRY(check_size("the packed data", buffer, ceil_div(geometry.bytes, 2), dtype, shape));
  } else {
    TDQ_TRY(resolve(layout, shape, dtype, geometry));
    TDQ_TRY(check_size("the data", buffer, geometry.bytes, dtype, shape));
  }
  return dequantize_stored({buffer.data, buffer, geometry.mapping, dtype}, shape, scheme, scales,
                           out, executor);
}

}  // namespace tdq
