#include "tdq/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/checks.hpp"
#include "core/exact_sum.hpp"
#include "core/float_mode.hpp"
#include "core/nonfinite.hpp"
#include "core/reading.hpp"
#include "core/scales.hpp"
#include "core/spin_lock.hpp"

namespace tdq {
namespace {

using namespace detail;

// One of the two tensors. `scheme` is set if it is to be dequantized.
struct Side {
  Reading reading;
  Operand operand;
  const Scheme* scheme = nullptr;
  Scales scales = {};
};

class SideReader {
 public:
  explicit SideReader(const Side& side)
      : dtype(side.scheme != nullptr ? DType::float32 : side.reading.dtype()),
        size(size_of(dtype)),
        side_(side),
        limit_(infinite_from(dtype, NonFinite::saturate)) {}

  void start(const Turned& turned) {
    rows_ = side_.reading.read(turned, side_.operand, buffer_.bytes);
    if (side_.scheme == nullptr) return;
    const OutRows floats = {buffer_.bytes + 4 * kTileElements, turned.cols().extent * 4};
    kernels().dequantize(
        side_.reading.dtype(), rows_, turned.area(),
        scales_of(turned.tile, turned.steps(), side_.scales, side_.scheme->default_zero_point()),
        floats);
    rows_ = {floats.data, floats.pitch};
  }

  void seek(Index row, Index col) { stored = rows_.data + row * rows_.pitch + col * size; }

  void convert(Index count) {
    kernels().to_double(dtype, stored, count, limit_, values);
    std::fill_n(values + count, kErrorLanes, 0.0);
  }

  const DType dtype;
  const int size;
  const Byte* stored = nullptr;
  alignas(64) double values[kErrorRun + kErrorLanes];

 private:
  const Side& side_;
  std::int32_t limit_;
  Rows rows_ = {};
  TileBuffer<8> buffer_;
};

// What one task finds.
class Tally {
 public:
  Tally(const Side& golden, const Side& actual, Tolerance tolerance)
      : golden_(golden), actual_(actual), tolerance_(tolerance) {}

  void add(const Tile& tile) {
    const Turned turned(tile, kSource);
    golden_.start(turned);
    actual_.start(turned);
    const Area area = turned.area();
    for (Index row = 0; row < area.rows; ++row) {
      for (Index col = 0; col < area.cols; col += kErrorRun) {
        const Index count = std::min(kErrorRun, area.cols - col);
        golden_.seek(row, col);
        actual_.seek(row, col);
        const Index found = add_run(count);
        mismatches += found;
        if (found > 0) locate(turned, row * area.cols + col, count);
      }
    }
  }

  ErrorLanes sums = {};
  Index mismatches = 0;
  Index first = kTooLarge;

 private:
  Index add_run(Index count) {
    const auto [absolute, relative] = tolerance_;
    if (golden_.dtype == DType::float32 && actual_.dtype == DType::float32 &&
        count % kErrorLanes == 0) {
      const Index found = kernels().add_float_errors(golden_.stored, actual_.stored, count,
                                                     absolute, relative, sums);
      if (found >= 0) return found;
    }
    convert(count);
    return kernels().add_errors(golden_.values, actual_.values, round_up(count, kErrorLanes),
                                absolute, relative, sums);
  }

  void convert(Index count) {
    golden_.convert(count);
    actual_.convert(count);
    if (golden_.size == 8 && !is_float(golden_.dtype) && golden_.dtype == actual_.dtype)
      keep_apart(count);
  }

  // Large integers that differ may round to the same double.
  void keep_apart(Index count) {
    for (Index i = 0; i < count; ++i) {
      if (golden_.values[i] == actual_.values[i] &&
          std::memcmp(golden_.stored + 8 * i, actual_.stored + 8 * i, 8) != 0) {
        actual_.values[i] = std::nextafter(actual_.values[i], 0.0);
      }
    }
  }

  void locate(const Turned& turned, Index start, Index count) {
    const Index cols = turned.cols().extent;
    const auto position = [&](Index index) {
      return turned.tile.offset[kPosition] + index / cols * turned.rows().stride[kPosition] +
             index % cols * turned.cols().stride[kPosition];
    };
    if (position(start / cols * cols) >= first) return;
    convert(count);
    for (Index i = 0; i < count; ++i) {
      const double wanted = golden_.values[i];
      const double found = actual_.values[i];
      const double error = std::fabs(wanted - found);
      const bool matches =
          std::isfinite(error)
              ? error <= tolerance_.absolute + tolerance_.relative * std::fabs(wanted)
              : wanted == found || (std::isnan(wanted) && std::isnan(found));
      if (matches) continue;
      first = std::min(first, position(start + i));
      i += cols - 1 - (start + i) % cols;  // the rest of this row lies later
    }
  }

  SideReader golden_;
  SideReader actual_;
  Tolerance tolerance_;
};

Status open_sides(Side& golden, Side& actual, const Shape& shape, const Shape& other,
                  Tolerance tolerance) {
  for (Side* side : {&golden, &actual}) {
    TDQ_TRY(side->reading.open());
    if (side->reading.dtype() > DType::boolean) {
      return Status::error(Code::bad_dtype,
                           "a tensor is %s, but errors are measured on real numbers",
                           name_of(side->reading.dtype()));
    }
    if (side->scheme != nullptr) TDQ_TRY(side->reading.check_dequantizing(side->scales));
  }
  bool is_alike = shape.rank() == other.rank();
  for (int axis = 0; is_alike && axis < shape.rank(); ++axis) is_alike = shape[axis] == other[axis];
  if (!is_alike) {
    return Status::error(Code::bad_argument, "the shapes %s and %s differ", ShapeText(shape).text,
                         ShapeText(other).text);
  }
  if (!(tolerance.absolute >= 0 && tolerance.relative >= 0 && std::isfinite(tolerance.relative))) {
    return Status::error(Code::bad_argument, "the tolerances are %g and %g, but must be 0 or more",
                         tolerance.absolute, tolerance.relative);
  }
  return {};
}

void tally_all(const Side& golden, const Side& actual, const Shape& shape, const Mapping* scales,
               Tolerance tolerance, Error& error, Executor& executor) {
  Mapping positions;
  map_dense(shape, 1, positions);
  error = {shape.count(), 0, 0, kTooLarge};
  ExactSum sums[4];
  SpinLock lock;
  walk({shape, {&golden.reading.mapping(), &actual.reading.mapping(), scales, &positions}},
       executor, [&](Tiles& tiles) {
         Tally tally(golden, actual, tolerance);
         while (const Tile* tile = tiles.next()) tally.add(*tile);
         const ErrorLanes& own = tally.sums;
         lock.with([&] {
           error.mismatches += tally.mismatches;
           error.nonfinite_mismatches += own.nonfinite_mismatches;
           error.first_mismatch = std::min(error.first_mismatch, tally.first);
           error.max_error = std::max(
               error.max_error, *std::max_element(own.max_error, own.max_error + kErrorLanes));
           ExactSum* sum = sums;
           for (const double* lanes :
                {own.error_sum, own.error_energy, own.golden_energy, own.actual_energy}) {
             (sum++)->add(std::accumulate(lanes, lanes + kErrorLanes, 0.0));
           }
         });
       });
  if (error.mismatches == 0) error.first_mismatch = -1;
  const StandardFloatMode mode;
  error.error_sum = sums[0].total();
  error.error_energy = sums[1].total();
  error.golden_energy = sums[2].total();
  error.actual_energy = sums[3].total();
}

}  // namespace

double Error::mean_error() const { return count > 0 ? error_sum / static_cast<double>(count) : 0; }

double Error::rmse() const {
  return count > 0 ? std::sqrt(error_energy / static_cast<double>(count)) : 0;
}

double Error::cosine() const {
  if (error_energy == 0) return 1;
  const double norms = std::sqrt(golden_energy) * std::sqrt(actual_energy);
  return norms == 0
             ? 0
             : std::clamp((golden_energy + actual_energy - error_energy) / 2 / norms, -1.0, 1.0);
}

double Error::sqnr() const {
  return error_energy == 0 ? std::numeric_limits<double>::infinity()
                           : 10 * std::log10(golden_energy / error_energy);
}

Status measure_error(const Stored& golden, const Stored& actual, Tolerance tolerance, Error& error,
                     Executor& executor) {
  Side wanted = {Reading(golden), kSource};
  Side found = {Reading(actual), kTarget};
  TDQ_TRY(open_sides(wanted, found, golden.view.shape, actual.view.shape, tolerance));
  tally_all(wanted, found, golden.view.shape, nullptr, tolerance, error, executor);
  return {};
}

Status measure_error(const Stored& golden, const Stored& actual, const Scheme& scheme,
                     Scales scales, Tolerance tolerance, Error& error, Executor& executor) {
  ScaleMap map;
  TDQ_TRY(map_scales(scheme, golden.view.shape, scales.scale, scales.count, map));
  Side wanted = {Reading(golden), kSource};
  Side found = {Reading(actual), kTarget};
  Side& quantized = is_float(golden.view.dtype) ? found : wanted;
  quantized.scheme = &scheme;
  quantized.scales = scales;
  TDQ_TRY(open_sides(wanted, found, golden.view.shape, actual.view.shape, tolerance));
  tally_all(wanted, found, golden.view.shape, &map.mapping, tolerance, error, executor);
  return {};
}

}  // namespace tdq
