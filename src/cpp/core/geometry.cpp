#include "core/geometry.hpp"

#include <algorithm>

#include "core/checks.hpp"

namespace tdq::detail {
namespace {

using Level = Geometry::Level;

Index pad_row(Index bytes, const Shape& steps) {
  const Index period = steps[steps.rank() - 1];
  const Index rest = bytes % period;
  if (rest == 0) return bytes;
  int step = 0;
  while (steps[step] < rest) ++step;
  return bytes - rest + steps[step];
}

void list_levels(const Layout& layout, const Shape& shape, Geometry& geometry) {
  geometry.level_count = layout.is_default() ? shape.rank() : layout.level_count;
  for (int i = 0; i < geometry.level_count; ++i) {
    if (layout.is_default()) {
      geometry.levels[i] = {i, false, shape[i], 0};
      continue;
    }
    const auto [axis, is_block] = layout.levels[i];
    const Index block = std::max<Index>(layout.blocks[axis], 1);
    const Index aligned = round_up(shape[axis], layout.multiples[axis]);
    geometry.levels[i] = {axis, is_block, is_block ? block : ceil_div(aligned, block), 0};
  }
}

Status stack_levels(const Layout& layout, DType dtype, Geometry& geometry) {
  const int size = geometry.element_size;
  if (layout.row_bytes.rank() > 0 && geometry.level_count > 0) {
    Level& row = geometry.levels[geometry.level_count - 1];
    const Index bytes = pad_row(capped_product(row.padded, size), layout.row_bytes);
    if (bytes % size != 0 && bytes <= kMaxBytes) {
      return Status::error(Code::bad_argument,
                           "row_bytes gives rows of %lld bytes, which is no whole number of %s",
                           printable(bytes), name_of(dtype));
    }
    row.padded = ceil_div(bytes, size);
  }
  geometry.bytes = size;
  for (int i = geometry.level_count - 1; i >= 0; --i) {
    geometry.levels[i].stride = geometry.bytes;
    geometry.bytes = capped_product(geometry.bytes, geometry.levels[i].padded);
  }
  return {};
}

void drop_single_levels(Geometry& geometry) {
  Level* const end = std::remove_if(geometry.levels, geometry.levels + geometry.level_count,
                                    [](const Level& level) { return level.padded == 1; });
  geometry.level_count = static_cast<int>(end - geometry.levels);
}

Status place_by_strides(const Layout& layout, const Shape& shape, DType dtype, Geometry& geometry) {
  bool order_is_stated = false;
  geometry.bytes = 0;
  for (int i = 0; i < geometry.level_count; ++i) {
    Level& level = geometry.levels[i];
    order_is_stated |= level.axis != i;
    level.stride = layout.strides[level.axis];
    geometry.bytes = std::max(geometry.bytes, capped_product(level.stride, level.padded));
    if (level.stride % geometry.element_size != 0) {
      return Status::error(Code::bad_argument,
                           "the strides %s must be multiples of %d, the size of %s",
                           ShapeText(layout.strides).text, geometry.element_size, name_of(dtype));
    }
  }
  drop_single_levels(geometry);
  if (!order_is_stated) {
    std::sort(geometry.levels, geometry.levels + geometry.level_count,
              [](const Level& a, const Level& b) { return a.stride > b.stride; });
  }
  for (int i = 1; i < geometry.level_count; ++i) {
    const Level& inner = geometry.levels[i];
    const Level& outer = geometry.levels[i - 1];
    if (capped_product(inner.stride, inner.padded) > outer.stride) {
      return Status::error(Code::bad_argument,
                           "with the strides %s (bytes, for %s), axis %c of %s %s does not fit in "
                           "one step of axis %c",
                           ShapeText(layout.strides).text, layout.axes, layout.axes[inner.axis],
                           name_of(dtype), ShapeText(shape).text, layout.axes[outer.axis]);
    }
  }
  return {};
}

Status pad_total(const Layout& layout, const Shape& shape, DType dtype, Geometry& geometry) {
  if (layout.size != 0 && layout.size < geometry.bytes) {
    return Status::error(
        Code::bad_argument, "the layout's size is %lld bytes, but %s %s needs %lld",
        printable(layout.size), name_of(dtype), ShapeText(shape).text, printable(geometry.bytes));
  }
  geometry.bytes = std::max(geometry.bytes, layout.size);
  if (layout.size_multiple > 1) geometry.bytes = round_up(geometry.bytes, layout.size_multiple);
  if (geometry.bytes > kMaxBytes) {
    return Status::error(Code::bad_argument, "%s %s takes more than 2^56 bytes in this layout",
                         name_of(dtype), ShapeText(shape).text);
  }
  return {};
}

void map_levels(const Layout& layout, const Shape& shape, Geometry& geometry) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    geometry.mapping.axes[axis] = {layout.blocks[axis] > 1 ? layout.blocks[axis] : 0, 0, 0};
  }
  for (int i = 0; i < geometry.level_count; ++i) {
    const Level& level = geometry.levels[i];
    AxisMap& map = geometry.mapping.axes[level.axis];
    if (layout.blocks[level.axis] == 1 && level.is_block) continue;
    (map.block != 0 && !level.is_block ? map.outer : map.inner) = level.stride;
  }
}

void find_row_padding(const Layout& layout, Geometry& geometry) {
  geometry.row_padding = {};
  if (!geometry.is_padded || geometry.level_count == 0) return;
  const Level& row = geometry.levels[geometry.level_count - 1];
  if (row.stride > geometry.element_size) {
    geometry.row_padding = {-1, row.stride / geometry.element_size};
  } else if (row.is_block && layout.blocks[row.axis] == 1) {
    geometry.row_padding = {-1, row.padded};
  } else if (geometry.level_count > 1) {
    const Index pitch = geometry.levels[geometry.level_count - 2].stride;
    geometry.row_padding = {row.axis, pitch / geometry.element_size};
  }
}

}  // namespace

Status resolve(const Layout& layout, const Shape& shape, DType dtype, Geometry& geometry,
               Extent* extent) {
  TDQ_TRY(layout.check());
  TDQ_TRY(check_shape(shape));
  if (!layout.is_default() && layout.rank != shape.rank()) {
    return Status::error(Code::bad_argument, "the layout has the %d axes '%s', but the shape is %s",
                         layout.rank, layout.axes, ShapeText(shape).text);
  }
  geometry.element_size = size_of(dtype);
  list_levels(layout, shape, geometry);
  const bool has_strides = layout.strides.rank() > 0;
  TDQ_TRY(has_strides ? place_by_strides(layout, shape, dtype, geometry)
                      : stack_levels(layout, dtype, geometry));
  TDQ_TRY(pad_total(layout, shape, dtype, geometry));
  if (extent != nullptr) {
    extent->bytes = geometry.bytes;
    extent->is_array = !has_strides && layout.size == 0 && layout.size_multiple == 1 &&
                       geometry.level_count <= kMaxRank;
    extent->shape = {};
    for (int i = 0; extent->is_array && i < geometry.level_count; ++i) {
      extent->shape.push_back(geometry.levels[i].padded);
    }
  }
  drop_single_levels(geometry);
  geometry.is_padded = geometry.bytes != shape.count() * geometry.element_size;
  map_levels(layout, shape, geometry);
  find_row_padding(layout, geometry);
  return encode_fill(layout.fill, dtype, geometry.fill);
}

}  // namespace tdq::detail
