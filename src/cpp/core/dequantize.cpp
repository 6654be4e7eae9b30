#include "core/checks.hpp"
#include "core/reading.hpp"
#include "core/scales.hpp"
#include "tdq/quantize.hpp"

namespace tdq {

using namespace detail;

Status dequantize(const Stored& integers, const Scheme& scheme, Scales scales, Buffer out,
                  Executor& executor) {
  const Shape& shape = integers.view.shape;
  Reading source(integers);
  TDQ_TRY(source.open());
  ScaleMap map;
  TDQ_TRY(map_scales(scheme, shape, scales.scale, scales.count, map));
  TDQ_TRY(source.check_dequantizing(scales));
  TDQ_TRY(check_output(out, shape.count() * 4, DType::float32, shape, source.span()));
  Mapping dense;
  map_dense(shape, 4, dense);
  auto* const target = static_cast<Byte*>(out.data);
  Walk plan = {shape, {&source.mapping(), &dense, &map.mapping}};
  plan.repeats_scales = true;
  if (!integers.packed) plan.panels = {kTarget, 4, size_of(source.dtype())};
  walk(plan, executor, [&](Tiles& tiles) {
    TileBuffer<kPanelTiles> gathered;
    TileBuffer<4> staged;
    while (const Tile* tile = tiles.next()) {
      prefetch_next_tile(*tile, kTarget, target, 4);
      const Turned turned(*tile, kTarget);
      const OutRows floats = place_tile(turned, target, 4, staged.bytes);
      kernels().dequantize(
          source.dtype(), source.read(turned, kSource, gathered.bytes), turned.area(),
          scales_of(*tile, turned.steps(), scales, scheme.default_zero_point()), floats);
      if (floats.data == staged.bytes) write_tile(turned, staged.bytes, 4, {}, target);
    }
  });
  return {};
}

}  // namespace tdq
