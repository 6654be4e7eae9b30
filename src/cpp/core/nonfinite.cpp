#include "core/nonfinite.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/checks.hpp"
#include "core/spin_lock.hpp"
#include "core/staging.hpp"

namespace tdq::detail {
namespace {

struct Finding {
  Index nans = 0;
  Index infinities = 0;
  Index first = kTooLarge;

  void add(float value, Index position, bool infinity_matters) {
    if (std::isfinite(value) || (std::isinf(value) && !infinity_matters)) return;
    ++(std::isnan(value) ? nans : infinities);
    first = std::min(first, position);
  }
};

Finding find_nonfinite(const View& tensor, bool infinity_matters, Executor& executor) {
  Mapping source;
  map_strides(tensor, source);
  Mapping positions;
  map_dense(tensor.shape, 1, positions);
  Finding all;
  SpinLock lock;
  walk({tensor.shape, {&source, nullptr, &positions}}, executor, [&](Tiles& tiles) {
    TileBuffer<8> gathered;
    FloatReader reader(tensor, gathered.bytes);
    Finding found;
    while (const Tile* tile = tiles.next()) {
      const Turned turned(*tile, kSource);
      const Rows floats = reader.read(turned);
      const auto [rows, cols] = turned.area();
      const Steps steps = turned.steps();
      for (Index row = 0; row < rows; ++row) {
        for (Index col = 0; col < cols; ++col) {
          float value = 0;
          std::memcpy(&value, floats.data + row * floats.pitch + col * 4, sizeof value);
          found.add(value, tile->offset[kScales] + row * steps.row + col * steps.col,
                    infinity_matters);
        }
      }
    }
    lock.with([&] {
      all = {all.nans + found.nans, all.infinities + found.infinities,
             std::min(all.first, found.first)};
    });
  });
  return all;
}

}  // namespace

std::int32_t infinite_from(DType dtype, NonFinite nonfinite) {
  if (nonfinite == NonFinite::raise) return 0x7F800000;
  if (dtype == DType::float16) return 0x477FE000;
  return dtype == DType::bfloat16 ? 0x7F7F0000 : 0x7F7FFFFF;
}

Status report_nonfinite(const View& tensor, bool infinity_matters, Executor& executor) {
  Finding found = find_nonfinite(tensor, infinity_matters, executor);
  Shape index = tensor.shape;
  for (int axis = index.rank() - 1; axis >= 0; --axis) {
    index[axis] = found.first % tensor.shape[axis];
    found.first /= tensor.shape[axis];
  }
  const char* advice = "fix the input, or let nonfinite=\"saturate\" map them to integers";
  if (found.nans > 0 && found.infinities > 0) {
    return Status::error(Code::not_finite,
                         "%lld of %lld values are NaN and %lld infinite, the first at index %s: %s",
                         printable(found.nans), printable(tensor.shape.count()),
                         printable(found.infinities), ShapeText(index).text, advice);
  }
  return Status::error(Code::not_finite, "%lld of %lld values are %s, the first at index %s: %s",
                       printable(found.nans + found.infinities), printable(tensor.shape.count()),
                       found.nans > 0 ? "NaN" : "infinite in float32", ShapeText(index).text,
                       advice);
}

}  // namespace tdq::detail
