#pragma once

#include "core/kernels/range.hpp"

namespace tdq::detail {
namespace {

// Half of a ReLU's outputs are zero, and each increment of one counter would wait for the last. So
// the first bins are counted in vectors, and their lanes go to spare counters, one for each lane.
void count_bins(Rows floats, Area area, const Binning& binning, Index* counts) {
  static_assert(kLanes <= kSpareBins);
  constexpr Index kRun = 256;
  const Binning how = binning;
  const I32 spare = lane_numbers() + 2 * how.bins;
  I32 small = {};
  I32 small_negative = {};
  std::int32_t places[kRun];
  const auto place = [&](I32 bits, I32 is_present) TDQ_INLINE_LAMBDA {
    const I32 magnitude = bits & kMagnitude;
    const I32 is_negative = bits < 0;
    const I32 bin = (magnitude >> kBinShift) -
                    (is_negative ? splat<I32>(how.first_key[1]) : splat<I32>(how.first_key[0]));
    const I32 is_counted = (magnitude < how.limit) & is_present;
    const I32 is_small = (bin <= 0) & is_counted;
    small -= is_small;
    small_negative -= is_small & is_negative;
    // Another thread may have changed the tensor since its range was found.
    const I32 is_inside = (bin > 0) & (bin < how.bins) & is_counted;
    return is_inside ? bin + (is_negative & how.bins) : spare;
  };
  for (Index row = 0; row < area.rows; ++row) {
    for (Index first = 0; first < area.cols; first += kRun) {
      const Byte* from = floats.data + row * floats.pitch + 4 * first;
      const Index length = lesser(kRun, area.cols - first);
      Index at = 0;
      for (; at + kLanes <= length; at += kLanes) {
        store(places + at, place(load_lanes<std::int32_t>(from, at, AllLanes{}), splat<I32>(-1)));
      }
      if (const auto rest = static_cast<std::int32_t>(length - at); rest > 0) {
        store(places + at,
              place(load_lanes<std::int32_t>(from, at, SomeLanes{rest}), lane_numbers() < rest));
      }
      for (Index i = 0; i < length; ++i) ++counts[places[i]];
    }
  }
  counts[0] += total(small) - total(small_negative);
  counts[how.bins] += total(small_negative);
}

}  // namespace
}  // namespace tdq::detail
