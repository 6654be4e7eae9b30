// Extremes are found on the bits of floats. Integer comparisons vectorize, do not depend on order,
// and put infinity and NaN above every finite value, which finds those for free.
#pragma once

#include "core/kernels/entries.hpp"

namespace tdq::detail {
namespace {

struct Extremes {
  I32 signed_max = splat<I32>(INT32_MIN);     // the largest positive value, if there is one
  U32 unsigned_max = {};                      // the lowest negative value, if there is one
  U32 unsigned_min = splat<U32>(UINT32_MAX);  // the nearest to zero, if all have one sign

  template <bool kHasBothSigns>
  TDQ_INLINE void add(I32 bits) {
    signed_max = greater(signed_max, bits);
    unsigned_max = greater(unsigned_max, bits_as<U32>(bits));
    if constexpr (!kHasBothSigns) unsigned_min = lesser(unsigned_min, bits_as<U32>(bits));
  }
  TDQ_INLINE void add(const Extremes& other) {
    signed_max = greater(signed_max, other.signed_max);
    unsigned_max = greater(unsigned_max, other.unsigned_max);
    unsigned_min = lesser(unsigned_min, other.unsigned_min);
  }

  TDQ_INLINE Summary summary() const {
    const std::int32_t top = greatest<std::int32_t>(signed_max);
    const std::uint32_t bottom = greatest<std::uint32_t>(unsigned_max);
    const auto nearest = bits_as<float>(least<std::uint32_t>(unsigned_min));
    return {bottom > kMagnitude ? bits_as<float>(bottom) : nearest,
            top >= 0 ? bits_as<float>(top) : nearest, 0, 0, 0};
  }
};

TDQ_INLINE I32 lane_numbers() {
  I32 numbers = {};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// The slower loop, which leaves out and counts what is not finite, and takes rows of any length.
Summary summarize_with_care(Rows floats, Area area, std::int32_t limit) {
  const Extremes none;
  Extremes found;
  I32 nans = {};
  I32 positive = {};
  I32 negative = {};
  const auto add = [&](I32 bits, I32 is_present) TDQ_INLINE_LAMBDA {
    const I32 magnitude = bits & kMagnitude;
    const I32 is_finite = (magnitude < limit) & is_present;
    const I32 is_infinite = (magnitude >= limit) & (magnitude <= kInfinity);
    found.add({is_finite ? bits : none.signed_max,
               is_finite ? bits_as<U32>(bits) : none.unsigned_max,
               is_finite ? bits_as<U32>(bits) : none.unsigned_min});
    nans -= magnitude > kInfinity;
    positive -= is_infinite & (bits >= 0);
    negative -= is_infinite & (bits < 0);
  };
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = floats.data + row * floats.pitch;
    Index at = 0;
    for (; at + kLanes <= area.cols; at += kLanes) {
      add(load_lanes<std::int32_t>(from, at, AllLanes{}), splat<I32>(-1));
    }
    const auto rest = static_cast<std::int32_t>(area.cols - at);
    add(load_lanes<std::int32_t>(from, at, SomeLanes{rest}), lane_numbers() < rest);
  }
  Summary summary = found.summary();
  summary.nans = total(nans);
  summary.positive_infinities = total(positive);
  summary.negative_infinities = total(negative);
  if (summary.nans + summary.positive_infinities + summary.negative_infinities ==
      area.rows * area.cols) {
    summary.min = __builtin_inff();
    summary.max = -__builtin_inff();
  }
  return summary;
}

// For rows of at least one vector.
template <bool kHasBothSigns>
TDQ_INLINE Extremes extremes_of(Rows floats, Area area) {
  const Lookahead ahead = eager_ahead(floats);
  Extremes even;
  Extremes odd;
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = floats.data + row * floats.pitch;
    const auto bits = [&](Index at) TDQ_INLINE_LAMBDA {
      return load_lanes<std::int32_t>(from, at, AllLanes{});
    };
    // Start again at the next whole vector, since loads that span cache lines cost double.
    even.add<kHasBothSigns>(bits(0));
    auto at = static_cast<Index>(-bits_as<std::uintptr_t>(from) % sizeof(I32) / 4);
    for (; at + 2 * kLanes <= area.cols; at += 2 * kLanes) {
      if (ahead.offset != 0) {
        prefetch<4>(from, at, ahead);
        if constexpr (kLanes == 16) prefetch<4>(from, at + 16, ahead);
      }
      even.add<kHasBothSigns>(bits(at));
      odd.add<kHasBothSigns>(bits(at + kLanes));
    }
    for (; at < area.cols; at += kLanes)
      even.add<kHasBothSigns>(bits(lesser<Index>(at, area.cols - kLanes)));
  }
  even.add(odd);
  return even;
}

Summary summarize(Rows floats, Area area, std::int32_t limit) {
  if (area.cols < kLanes) return summarize_with_care(floats, area, limit);
  const I32 first = load<I32>(floats.data);
  const bool has_both_signs = least<std::int32_t>(first) < 0 && greatest<std::int32_t>(first) >= 0;
  const Summary summary =
      (has_both_signs ? extremes_of<true>(floats, area) : extremes_of<false>(floats, area))
          .summary();
  const std::int32_t peak = greater(bits_as<std::int32_t>(summary.min) & kMagnitude,
                                    bits_as<std::int32_t>(summary.max) & kMagnitude);
  return peak < limit ? summary : summarize_with_care(floats, area, limit);
}

// Both 16-bit floats order like float32, so their extremes are found before any is widened.
void pick_extremes(Rows halves, Area area, std::uint16_t* picked) {
  using Signed = Vector<std::int16_t, 2 * kLanes>;
  using Unsigned = Vector<std::uint16_t, 2 * kLanes>;
  auto unsigned_max = splat<Unsigned>(load<std::uint16_t>(halves.data));
  auto unsigned_min = unsigned_max;
  auto signed_max = bits_as<Signed>(unsigned_max);
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = halves.data + row * halves.pitch;
    for (Index next = 0; next < 2 * area.cols; next += Index{sizeof(Signed)}) {
      prefetch<2>(from, next / 2, halves.ahead);
      const auto bits = load<Unsigned>(from + lesser(next, 2 * area.cols - Index{sizeof(Signed)}));
      signed_max = greater(signed_max, bits_as<Signed>(bits));
      unsigned_max = greater(unsigned_max, bits);
      unsigned_min = lesser(unsigned_min, bits);
    }
  }
  const auto larger = [](auto a, auto b) TDQ_INLINE_LAMBDA { return greater(a, b); };
  picked[0] = static_cast<std::uint16_t>(fold<std::int16_t, 2 * kLanes>(signed_max, larger));
  picked[1] = fold<std::uint16_t, 2 * kLanes>(unsigned_max, larger);
  picked[2] = static_cast<std::uint16_t>(~fold<std::uint16_t, 2 * kLanes>(~unsigned_min, larger));
}

// Gathers magnitudes lane by lane: of each sign apart, or of both in `above`.
template <bool kBySign>
struct Magnitudes {
  I32 above = {};
  I32 below = {};

  TDQ_INLINE void add(I32 bits, std::int32_t limit, I32& peak) {
    const I32 magnitude = bits & kMagnitude;
    peak = greater(peak, magnitude);
    const I32 finite = magnitude < limit ? (kBySign ? bits : magnitude) : I32{};
    above = greater(above, finite);
    if constexpr (kBySign) below = greater(below, finite ^ INT32_MIN);
  }
};

TDQ_INLINE void raise_to(void* entry, I32 magnitudes) {
  store(entry, greater(load<std::int32_t>(entry), greatest<std::int32_t>(magnitudes)));
}

template <bool kBySign>
I32 bound_each_row(Rows floats, Area area, std::int32_t limit, Bounds bounds, Steps steps) {
  constexpr Index kLongRow = 256;
  const Lookahead ahead = floats.ahead;
  I32 peak = {};
  for (Index row = 0; row < area.rows; ++row) {
    const Byte* from = floats.data + row * floats.pitch;
    Extremes extremes;
    if (area.cols >= kLongRow) {
      extremes = extremes_of<true>({from, 0, ahead}, {1, area.cols});
    } else {
      cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
        prefetch<4>(from, at, ahead);
        extremes.add<true>(load_lanes<std::int32_t>(from, at, lanes));
      });
    }
    Magnitudes<kBySign> found;
    found.add(extremes.signed_max, limit, peak);
    found.add(bits_as<I32>(extremes.unsigned_max), limit, peak);
    if (area.cols > kLanes && any(peak >= limit)) {  // those may hide the finite extremes
      cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
        found.add(load_lanes<std::int32_t>(from, at, lanes), limit, peak);
      });
    }
    raise_to(bounds.above + row * steps.row, found.above);
    if constexpr (kBySign) raise_to(bounds.below + row * steps.row, found.below);
  }
  return peak;
}

template <bool kBySign>
I32 bound_each_col(Rows floats, Area area, std::int32_t limit, Bounds bounds, Steps steps) {
  const Lookahead ahead = floats.ahead;
  I32 peak = {};
  const Entries entries(steps);
  const Index sharing = steps.row == 0 ? area.rows : 1;
  for (Index first = 0; first < area.rows; first += sharing) {
    cover(area.cols, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
      Magnitudes<kBySign> found;
      found.above = entries.read<std::int32_t>(bounds.above, first, at, lanes);
      if constexpr (kBySign)
        found.below = entries.read<std::int32_t>(bounds.below, first, at, lanes);
      for (Index row = first; row < first + sharing; ++row) {
        prefetch<4>(floats.data + row * floats.pitch, at, ahead);
        found.add(load_lanes<std::int32_t>(floats.data + row * floats.pitch, at, lanes), limit,
                  peak);
      }
      entries.raise(bounds.above, first, at, found.above, lanes);
      if constexpr (kBySign) entries.raise(bounds.below, first, at, found.below, lanes);
    });
  }
  return peak;
}

bool bound(Rows floats, Area area, std::int32_t limit, Bounds bounds, Steps steps) {
  const bool by_sign = bounds.below != nullptr;
  const auto each_row = by_sign ? bound_each_row<true> : bound_each_row<false>;
  const auto each_col = by_sign ? bound_each_col<true> : bound_each_col<false>;
  const I32 peak = (steps.col == 0 ? each_row : each_col)(floats, area, limit, bounds, steps);
  return greatest<std::int32_t>(peak) >= limit;
}

}  // namespace
}  // namespace tdq::detail
