#pragma once

#include "core/scales.hpp"

namespace tdq::detail {

// A slab whose bounds are complete: they are the entries [first, first + count) of each of `runs`
// runs, `pitch` entries apart.
struct Bounded {
  Slab slab;
  Index first;
  Index count;
  Index runs;
  Index pitch;
  bool is_finite;
  Executor& executor;  // for further work on the slab
};

// Finds the largest finite magnitudes under each scale. Where it can, it does so slab by slab, and
// calls `next` on each while that is still in cache. `rereads` says whether `next` reads the slabs
// of an axis again. Returns whether any value was not finite.
bool find_bounds(const View& tensor, const ScaleMap& map, NonFinite nonfinite, Bounds bounds,
                 Executor& executor, Callback<const Bounded&> next, Callback<int, bool> rereads);

}  // namespace tdq::detail
