#include "core/bounds.hpp"

#include <algorithm>
#include <atomic>

#include "core/nonfinite.hpp"
#include "core/spin_lock.hpp"
#include "core/staging.hpp"

namespace tdq::detail {
namespace {

constexpr Index kSlabElements = Index{1} << 15;  // a quarter of a small L2 cache
constexpr Index kLargestSlab = Index{1} << 20;   // beyond this, nothing stays in cache anyway
constexpr Index kSlabRunBytes = 2048;            // shorter runs defeat the prefetcher
constexpr Index kPrivateBounds = kTileElements;  // as many as a task can keep for itself

// Runs a slab's work on the thread that has it, and passes its progress on.
class Within final : public Executor {
 public:
  explicit Within(Executor& outer) : outer_(outer) {}
  void advance(Index elements) override { outer_.advance(elements); }

 private:
  Executor& outer_;
};

// Cuts along the outermost axis that scales vary on, so that no two slabs share a scale.
struct Slabs {
  int axis = -1;
  Index width = 0;
  Index elements = 0;

  Slabs(const View& tensor, const ScaleMap& map) {
    const Shape& shape = tensor.shape;
    for (int candidate = 0; candidate < shape.rank(); ++candidate) {
      const AxisMap& scales = map.mapping.axes[candidate];
      if (scales.offset(shape[candidate] - 1) == 0) continue;
      const Index per_index = shape.count() / shape[candidate];
      const Index stride = std::max<Index>(std::abs(tensor.strides[candidate]), 1);
      const Index wanted =
          std::max(ceil_div(kSlabElements, per_index), ceil_div(kSlabRunBytes, stride));
      const Index cut =
          std::min(round_up(wanted, std::max<Index>(scales.block, 1)), shape[candidate]);
      if (axis < 0 || cut * per_index < elements - elements / 2) {
        axis = candidate;
        width = cut;
        elements = cut * per_index;
      }
    }
  }
};

class BoundFinder {
 public:
  BoundFinder(const View& tensor, const ScaleMap& map, NonFinite nonfinite, Bounds bounds)
      : tensor_(tensor),
        map_(map),
        bounds_(bounds),
        limit_(infinite_from(tensor.dtype, nonfinite)) {
    map_strides(tensor, source_);
  }

  // For many tasks under the same scales: each keeps its own bounds, and merges them at its end.
  void find_together(Executor& executor) {
    clear(bounds_, 0, map_.count);
    SpinLock lock;
    walk(plan({}), executor, [&](Tiles& tiles) {
      float above[kPrivateBounds];
      std::int32_t below[kPrivateBounds];
      const Bounds own = {above, bounds_.below != nullptr ? below : nullptr};
      clear(own, 0, map_.count);
      gather(tiles, own);
      lock.with([&] {
        merge(own.above, bounds_.above);
        if (own.below != nullptr) merge(own.below, bounds_.below);
      });
    });
  }

  Bounded find_alone(Slab slab, bool is_reread, Executor& executor) {
    const AxisMap& scales = map_.mapping.axes[slab.axis];
    const Index step = scales.block != 0 ? scales.outer : scales.inner;
    const Index first = scales.offset(slab.begin);
    const Index pitch = scales.offset(tensor_.shape[slab.axis] - 1) + step;
    Bounded done = {
        slab,  first,   scales.offset(slab.end - 1) + step - first, map_.count / pitch, pitch,
        false, executor};
    for (Index run = 0; run < done.runs; ++run) clear(bounds_, first + run * pitch, done.count);
    const Lookahead ahead = is_reread ? toward_next_slab(tensor_, slab, Pass::first) : Lookahead{};
    walk(plan(slab), executor, [&](Tiles& tiles) { gather(tiles, bounds_, ahead); });
    done.is_finite = !saw_nonfinite();
    return done;
  }

  static void clear(Bounds bounds, Index first, Index count) {
    std::fill_n(bounds.above + first, count, 0.0F);
    if (bounds.below != nullptr) std::fill_n(bounds.below + first, count, 0);
  }

  bool saw_nonfinite() const { return saw_nonfinite_.load(); }

 private:
  Walk plan(Slab slab) const {
    Walk plan = {tensor_.shape, {&source_, nullptr, &map_.mapping}, {}, slab};
    plan.direct[kSource] = FloatReader::direct_stride(tensor_);
    plan.repeats_scales = true;
    return plan;
  }

  void gather(Tiles& tiles, Bounds bounds, Lookahead next_slab = {}) {
    TileBuffer<8> gathered;
    FloatReader reader(tensor_, gathered.bytes, next_slab);
    while (const Tile* tile = tiles.next()) {
      const Turned turned(*tile, kSource);
      const Index first = tile->offset[kScales];
      const Bounds here = {bounds.above + first,
                           bounds.below != nullptr ? bounds.below + first : nullptr};
      if (kernels().bound(reader.read(turned), turned.area(), limit_, here, turned.steps())) {
        saw_nonfinite_.store(true, std::memory_order_relaxed);
      }
    }
  }

  // Magnitudes are positive floats, so bounding them again gives the larger of each pair.
  void merge(const void* own, void* shared) const {
    kernels().bound({static_cast<const Byte*>(own), 0}, {1, map_.count}, limit_,
                    {static_cast<float*>(shared), nullptr}, {0, 1});
  }

  const View& tensor_;
  const ScaleMap& map_;
  Bounds bounds_;
  std::int32_t limit_;
  Mapping source_;
  std::atomic<bool> saw_nonfinite_{false};
};

}  // namespace

bool find_bounds(const View& tensor, const ScaleMap& map, NonFinite nonfinite, Bounds bounds,
                 Executor& executor, Callback<const Bounded&> next, Callback<int, bool> rereads) {
  BoundFinder finder(tensor, map, nonfinite, bounds);
  Bounded whole = {{}, 0, map.count, 1, 0, true, executor};
  if (tensor.shape.count() == 0) {
    BoundFinder::clear(bounds, 0, map.count);
    next(whole);
    return false;
  }
  const Slabs slabs(tensor, map);
  const bool is_cached =
      slabs.elements <= kLargestSlab && slabs.elements * 4 <= tensor.shape.count();
  if (slabs.axis < 0 || (map.count <= kPrivateBounds && !is_cached)) {
    finder.find_together(executor);
    whole.is_finite = !finder.saw_nonfinite();
    next(whole);
    return finder.saw_nonfinite();
  }
  const Index extent = tensor.shape[slabs.axis];
  const bool is_reread = rereads(slabs.axis);
  Within within(executor);
  const auto run_slab = [&](Index index) {
    const Index begin = index * slabs.width;
    next(finder.find_alone({slabs.axis, begin, std::min(begin + slabs.width, extent)}, is_reread,
                           within));
  };
  run_job(executor, tensor.shape.count(), ceil_div(extent, slabs.width), run_slab,
          Direction::forwards);
  return finder.saw_nonfinite();
}

}  // namespace tdq::detail
