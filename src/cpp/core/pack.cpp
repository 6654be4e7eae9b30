#include "core/checks.hpp"
#include "core/staging.hpp"
#include "tdq/layout.hpp"

namespace tdq {
namespace {

using namespace detail;

void copy_tiles(const Walk& plan, const void* source, const Geometry& geometry, Buffer out,
                Executor& executor) {
  walk(plan, executor, [&](Tiles& tiles) {
    while (const Tile* tile = tiles.next()) {
      prefetch_next_tile(*tile, kSource, static_cast<const Byte*>(source), geometry.element_size);
      prefetch_next_tile(*tile, kTarget, static_cast<Byte*>(out.data), geometry.element_size);
      kernels().move({static_cast<const Byte*>(source) + tile->offset[kSource],
                      tile->rows.stride[kSource],
                      tile->cols.stride[kSource],
                      static_cast<Byte*>(out.data) + tile->offset[kTarget],
                      tile->rows.stride[kTarget],
                      tile->cols.stride[kTarget],
                      {tile->rows.extent, tile->cols.extent},
                      geometry.element_size,
                      tile->padding,
                      geometry.fill.bytes});
    }
  });
}

}  // namespace

Status measure(const Layout& layout, const Shape& shape, DType dtype, Extent& extent) {
  Geometry geometry;
  return resolve(layout, shape, dtype, geometry, &extent);
}

Status offset_of(const Layout& layout, const Shape& shape, DType dtype, const Shape& index,
                 Index& offset) {
  Geometry geometry;
  TDQ_TRY(resolve(layout, shape, dtype, geometry));
  offset = 0;
  bool is_inside = index.rank() == shape.rank();
  for (int axis = 0; is_inside && axis < shape.rank(); ++axis) {
    is_inside = index[axis] >= 0 && index[axis] < shape[axis];
    if (is_inside) offset += geometry.mapping.axes[axis].offset(index[axis]);
  }
  if (is_inside) return {};
  return Status::error(Code::bad_argument, "the index %s is outside the shape %s",
                       ShapeText(index).text, ShapeText(shape).text);
}

Status pack(const View& tensor, const Layout& layout, Buffer out, Executor& executor) {
  TDQ_TRY(check_view(tensor));
  Geometry geometry;
  TDQ_TRY(resolve(layout, tensor.shape, tensor.dtype, geometry));
  TDQ_TRY(check_output(out, geometry.bytes, tensor.dtype, tensor.shape, span_of(tensor)));
  Mapping source;
  map_strides(tensor, source);
  fill_gaps(geometry, tensor.shape, static_cast<Byte*>(out.data));
  copy_tiles({tensor.shape, {&source, &geometry.mapping, nullptr}, geometry.row_padding},
             tensor.data, geometry, out, executor);
  return {};
}

Status unpack(ConstBuffer buffer, const Layout& layout, const Shape& shape, DType dtype, Buffer out,
              Executor& executor) {
  Geometry geometry;
  TDQ_TRY(resolve(layout, shape, dtype, geometry));
  TDQ_TRY(check_size("the buffer", buffer, geometry.bytes, dtype, shape));
  TDQ_TRY(check_output(out, shape.count() * size_of(dtype), dtype, shape, buffer));
  Mapping dense;
  map_dense(shape, size_of(dtype), dense);
  copy_tiles({shape, {&geometry.mapping, &dense, nullptr}}, buffer.data, geometry, out, executor);
  return {};
}

}  // namespace tdq
