// Cuts a tensor into boxes, and a box's tiles into tasks.
#include "core/walk.hpp"

#include <algorithm>
#include <initializer_list>
#include <numeric>

#include "core/float_mode.hpp"
#include "core/grid.hpp"

namespace tdq::detail {
namespace {

constexpr Index kTaskElements = Index{1} << 16;
// Less than this is not worth handing even to a thread that is awake.
constexpr Index kShortJobElements = Index{1} << 16;

// In one piece, since each pointer that another thread follows is a trip to this core's cache.
struct alignas(64) Tasks {
  Callback<Tiles&> task;
  Executor& executor;
  Index tiles_each;
  Grid grid;

  void operator()(Index index) const {
    const StandardFloatMode mode;
    const Index count = std::min(tiles_each, grid.tile_count - index * tiles_each);
    Tiles tiles(grid, index * tiles_each, count);
    task(tiles);
    executor.advance(count * grid.first.count());
  }
};

class Walker {
 public:
  Walker(const Walk& plan, Executor& executor, Callback<Tiles&> task)
      : plan_(plan), executor_(executor), task_(task) {
    if (plan.row_padding.axis < 0 && plan.row_padding.capacity > 1) {
      box_.dims[box_.rank++] = {1, {}};
      box_.padding = plan.row_padding.capacity - 1;
    }
  }

  // An axis repeats itself with the period of its blocks. Each run between two block boundaries of
  // the first period, with its repeats, gives two linear dims.
  void cut(int axis) {  // NOLINT(misc-no-recursion): kMaxRank deep
    if (axis == plan_.shape.rank()) return run_box();
    const bool is_slab = axis == plan_.slab.axis;
    Index begin = is_slab ? plan_.slab.begin : 0;
    const Index end = is_slab ? plan_.slab.end : plan_.shape[axis];
    begin = add_nested_runs(axis, begin, end);
    if (begin == end) return;
    const Index period = period_of(axis, end - begin);
    if (period == 0) return add_run(axis, begin, end - begin, {});
    for (Index start = begin; start < begin + period;) {
      const Index stop = std::min(next_boundary(axis, start), begin + period);
      const Index length = stop - start;
      Index repeats = (end - stop) / period + 1;
      if (padding_after(axis, stop + (repeats - 1) * period) != padding_after(axis, stop))
        --repeats;
      add_run(axis, start, length, {{repeats, period}});
      const Index rest = start + repeats * period;
      if (rest < end) add_run(axis, rest, std::min(length, end - rest), {});
      start = stop;
    }
  }

 private:
  // Does a run again, `period` indices further along its axis each time.
  struct Loop {
    Index count;
    Index period;
  };

  // Where groups hold short blocks, or blocks short groups, three linear dims cover all whole
  // periods in one pass over memory. Returns where the rest begins.
  // NOLINTNEXTLINE(misc-no-recursion)
  Index add_nested_runs(int axis, Index begin, Index end) {
    const Mapping* const scales = plan_.mappings[kScales];
    if (scales == nullptr || scales->axes[axis].block == 0) return begin;
    const Index length = next_boundary(axis, 0);
    const Index period = period_of(axis, kTooLarge);
    const Index repeats = (end - begin) / period;
    if (length >= kShortScaledRow || period == length || repeats == 0) return begin;
    if (begin % period != 0) return begin;  // a slab may start inside a block
    for (const Mapping* mapping : plan_.mappings) {
      const Index block = mapping != nullptr ? mapping->axes[axis].block : 0;
      if (block != 0 && block != length && block != period) return begin;
    }
    const Index stop = begin + repeats * period;
    // A box has one amount of padding after all its runs.
    if (padding_after(axis, begin + length) != padding_after(axis, stop)) return begin;
    add_run(axis, begin, length, {{period / length, length}, {repeats, period}});
    return stop;
  }

  // 0 if no operand cuts the axis.
  Index period_of(int axis, Index extent) const {
    Index period = 0;
    for (const Mapping* mapping : plan_.mappings) {
      const Index block = mapping != nullptr ? mapping->axes[axis].block : 0;
      if (block == 0) continue;
      period = period == 0 ? block : capped_product(period / std::gcd(period, block), block);
    }
    return std::min(period, extent);
  }

  Index next_boundary(int axis, Index index) const {
    Index boundary = kTooLarge;
    for (const Mapping* mapping : plan_.mappings) {
      const Index block = mapping != nullptr ? mapping->axes[axis].block : 0;
      if (block != 0) boundary = std::min(boundary, (index / block + 1) * block);
    }
    return boundary;
  }

  // The padding that follows index `stop - 1` of the axis in the target.
  Index padding_after(int axis, Index stop) const {
    if (axis != plan_.row_padding.axis) return 0;
    const Index block = plan_.mappings[kTarget]->axes[axis].block;
    const Index in_row = block == 0 ? stop : (stop - 1) % block + 1;
    return stop == plan_.shape[axis] || in_row == block ? plan_.row_padding.capacity - in_row : 0;
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  void add_run(int axis, Index start, Index length, std::initializer_list<Loop> loops) {
    const int rank = box_.rank;
    box_.dims[box_.rank++] = {length, {}};
    Index offset[kOperands] = {};
    for (int operand = 0; operand < kOperands; ++operand) {
      if (plan_.mappings[operand] == nullptr) continue;
      const AxisMap& map = plan_.mappings[operand]->axes[axis];
      offset[operand] = map.offset(start);
      box_.offset[operand] += offset[operand];
      box_.dims[rank].stride[operand] = map.inner;
    }
    for (const Loop& loop : loops) {
      if (loop.count > 1) add_loop(axis, loop);
    }
    if (axis == plan_.row_padding.axis) {
      box_.padding = padding_after(axis, start + length);
      box_.padded_dim = rank;
    }
    cut(axis + 1);
    box_.rank = rank;
    for (int operand = 0; operand < kOperands; ++operand) box_.offset[operand] -= offset[operand];
  }

  void add_loop(int axis, Loop loop) {
    Dim& dim = box_.dims[box_.rank++] = {loop.count, {}};
    for (int operand = 0; operand < kOperands; ++operand) {
      if (plan_.mappings[operand] != nullptr)
        dim.stride[operand] = plan_.mappings[operand]->axes[axis].offset(loop.period);
    }
  }

  // Inlined, its grid would be on the stack once for each axis.
  [[gnu::noinline]] void run_box() const {
    Tasks tasks = {task_, executor_, kTooLarge, Grid(box_, plan_)};
    const Grid& grid = tasks.grid;
    const Index weight =
        grid.first.count() + grid.first.rows.extent * std::min<Index>(box_.padding, 64) / 4;
    const Index elements = grid.tile_count * weight;
    if (elements < kShortJobElements) return tasks(0);
    const Index task_elements =
        elements < kParallelElements ? kShortJobElements / 2 : kTaskElements;
    tasks.tiles_each = std::max<Index>(task_elements / weight, 1);
    run_job(executor_, elements, ceil_div(grid.tile_count, tasks.tiles_each), tasks,
            plan_.direction);
  }

  const Walk& plan_;
  Executor& executor_;
  Callback<Tiles&> task_;
  Box box_;
};

}  // namespace

void run_job(Executor& executor, Index elements, Index count, Callback<Index> task,
             Direction direction) {
  if (elements >= kParallelElements) return executor.run(count, task, direction);
  (elements < kShortJobElements ? serial_executor() : executor).run_short(count, task, direction);
}

void walk(const Walk& plan, Executor& executor, Callback<Tiles&> task) {
  if (plan.shape.count() > 0) Walker(plan, executor, task).cut(0);
}

}  // namespace tdq::detail
