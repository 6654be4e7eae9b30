// Which scale belongs to which element, and whether given scales can be used.
#pragma once

#include "core/geometry.hpp"
#include "core/kernels/kernels.hpp"
#include "core/walk.hpp"
#include "tdq/quantize.hpp"

namespace tdq::detail {

struct ScaleMap {
  Mapping mapping;
  Index count;
  int axis;  // -1 for one scale
};

// `count` is how many scales the caller has, or has room for.
Status map_scales(const Scheme& scheme, const Shape& shape, const void* scales, Index count,
                  ScaleMap& map);

Status check_scales(Scales scales, bool reciprocal, std::int32_t lowest, std::int32_t highest);

Arithmetic arithmetic_of(const Scheme& scheme);

inline TileScales scales_of(const Tile& tile, Steps steps, Scales scales,
                            std::int32_t default_zero_point, Index first_row = 0) {
  const Index first = tile.offset[kScales] + first_row * steps.row;
  return {scales.scale + first, scales.zero_point != nullptr ? scales.zero_point + first : nullptr,
          default_zero_point, steps};
}

// As resolve(), for packed values. The mapping counts nibbles.
Status resolve_packed(const Layout& layout, const Shape& shape, bool is_signed, Geometry& geometry);

}  // namespace tdq::detail
