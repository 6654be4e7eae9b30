#pragma once

#include "tdq/range.hpp"

namespace tdq {

// How a stream of floats is distributed. Feed it chunks in any order, or merge the histograms of
// parts: the counts come out the same.
//
// A bin holds the floats that share their top 16 bits, so it is under 0.8% wide and its edges do
// not depend on the data. Each sign has the 20 octaves below its largest magnitude, and its first
// bin also holds all that is smaller. What is not finite is only counted in `range`.
class Histogram {
 public:
  static constexpr int kBins = 20 * 128;
  enum Sign : std::uint8_t { kPositive, kNegative };

  // The dtype's two extremes count as infinite.
  Status update(const View& chunk, Executor& executor = default_executor());
  void merge(const Histogram& other);

  const Range& range() const { return range_; }
  Index count(Sign sign, int bin) const { return counts_[sign * kBins + bin]; }
  // The smallest magnitude of a bin. `bin` may be kBins, for the end of the last.
  float edge(Sign sign, int bin) const;

 private:
  static constexpr int kCounters = 2 * kBins + 16;  // each sign's, then some that mean nothing

  std::int32_t first_key(Sign sign) const;
  void extend(const Range& more);

  Range range_;
  Index counts_[kCounters] = {};
};

}  // namespace tdq
