#pragma once

#include <limits>

#include "tdq/executor.hpp"
#include "tdq/scheme.hpp"

namespace tdq {

// The extremes of a stream of floats. Feed it chunks in any order, or merge the ranges of parts.
struct Range {
  float min = std::numeric_limits<float>::infinity();  // of the finite values
  float max = -std::numeric_limits<float>::infinity();
  Index nans = 0;
  Index positive_infinities = 0;
  Index negative_infinities = 0;

  // Counts what is not finite. Under NonFinite::saturate that includes the dtype's two extremes.
  Status update(const View& chunk, NonFinite nonfinite = NonFinite::raise,
                Executor& executor = default_executor());
  void merge(const Range& other);

  bool has_finite() const { return min <= max; }
  float absmax() const;
};

// The largest magnitude of the tensor, or of each index of `axis`, as floats in `out`.
Status absmax(const View& tensor, std::optional<int> axis, Buffer out,
              NonFinite nonfinite = NonFinite::raise, Executor& executor = default_executor());

}  // namespace tdq
