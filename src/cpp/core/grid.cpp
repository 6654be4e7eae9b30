// Chooses the tiles of a box, and steps through them.
#include "core/grid.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

namespace tdq::detail {
namespace {

constexpr Dim kSingle = {1, {}};
constexpr Index kTransposedSide = 64;  // a cache line of bytes
constexpr Index kWorthATile = 48;      // fewer elements than this cost more to reach than to do
constexpr Index kPageBytes = 4096;
constexpr Index kScaledRows = 4;  // these share the loads of their scales
// Scales that repeat are loaded one by one, which pays only if this many rows share them.
constexpr Index kWorthJoining = 8;
constexpr Index kJoinedRows = 16;  // of a tile, where there are as many
static_assert(kJoinedRows * kShortScaledRow <= kTileElements);

// Broadcast dims come last, since they are in no hurry.
Index distance(const Dim& dim, Operand operand) {
  const Index stride = std::abs(dim.stride[operand]);
  return stride != 0 ? stride : std::numeric_limits<Index>::max();
}

bool continues(const Dim& inner, const Dim& outer) {
  for (int operand = 0; operand < kOperands; ++operand) {
    if (outer.stride[operand] != inner.stride[operand] * inner.extent) return false;
  }
  return true;
}

// The dims of a box that no loop has taken yet.
struct Dims {
  int count = 0;
  Dim at[kMostDims];

  void insert(const Dim& dim, Operand operand) {
    int i = count++;
    for (; i > 0 && distance(at[i - 1], operand) > distance(dim, operand); --i) at[i] = at[i - 1];
    at[i] = dim;
  }

  Dim take(int index) {
    if (count == 0) return kSingle;
    const Dim dim = at[index];
    for (--count; index < count; ++index) at[index] = at[index + 1];
    return dim;
  }

  void merge_neighbours() {
    for (int i = count - 1; i > 0; --i) {
      if (continues(at[i - 1], at[i])) at[i - 1].extent *= take(i).extent;
    }
  }

  template <class Less>
  int least(Less less) const {
    return static_cast<int>(std::min_element(at, at + count, less) - at);
  }
};

Dim take_rows(Dims& dims, const Dim& cols) {
  const int nearest = dims.least(
      [](const Dim& a, const Dim& b) { return distance(a, kSource) < distance(b, kSource); });
  if (dims.count <= 1 || dims.at[nearest].extent * cols.extent >= kWorthATile)
    return dims.take(nearest);
  // Short rows that lie pages apart are the last resort, since they evict each other.
  const auto merit = [&](const Dim& dim) {
    const Index reach = std::max(std::abs(dim.stride[kSource]), std::abs(dim.stride[kTarget]));
    return std::pair(reach < kPageBytes && dim.extent * cols.extent >= 2 * kWorthATile, dim.extent);
  };
  return dims.take(dims.least([&](const Dim& a, const Dim& b) { return merit(a) > merit(b); }));
}

// As much of `extent` as fits beside `other`, in whole vectors where it is cut.
Index fit(Index extent, Index other) {
  if (extent * other <= kTileElements) return extent;
  const Index room = kTileElements / other;
  return room >= kTransposedSide ? room / kTransposedSide * kTransposedSide : room;
}

void size_tile(Tile& tile) {
  const Index cols = tile.cols.extent;
  Index least_rows = 1;
  if (distance(tile.rows, kSource) < distance(tile.cols, kSource)) {
    least_rows = cols < 2 * kTransposedSide ? kTransposedSide / 2 : kTransposedSide;
  } else if (tile.cols.stride[kScales] != 0) {
    least_rows = kScaledRows;
  }
  tile.cols.extent = fit(cols, std::min(tile.rows.extent, least_rows));
  tile.rows.extent = fit(tile.rows.extent, tile.cols.extent);
}

bool has_long_adjacent_rows(const Tile& tile) {
  return tile.cols.extent >= kShortRow &&
         tile.rows.stride[kSource] == tile.cols.extent * tile.cols.stride[kSource];
}

// The fewest parts of at most `most` that cover `total`, as equal as whole cache lines allow.
Index even_part(Index total, Index most) {
  return std::min(total, round_up(ceil_div(total, ceil_div(total, most)), kTransposedSide));
}

// Sizes a tile whose floats are adjacent along `run`, and its integers along `runs`. False for any
// other, and where a square tile's runs are long enough.
bool size_panel(Dim& run, Dim& runs, const Panels& panels) {
  const Operand integers = panels.floats == kSource ? kTarget : kSource;
  if (kSmallStack || panels.float_size == 0 || run.extent <= kTransposedSide ||
      runs.extent < kManyRuns || run.stride[panels.floats] != panels.float_size ||
      std::abs(runs.stride[panels.floats]) <= panels.float_size ||
      runs.stride[integers] != panels.integer_size) {
    return false;
  }
  const Index room = kPanelTiles * kTileElements / panels.integer_size;
  const Index line = kTransposedSide / panels.integer_size;
  runs.extent = std::min(runs.extent, std::max(line, room / run.extent / line * line));
  const Index longest = std::min(room / runs.extent, kTileElements);
  if (run.extent > longest) {
    // An odd number of cache lines spreads a column of the panel over the whole of L1. The limit is
    // odd too, so making a part odd never passes it.
    const Index lines = (longest / kTransposedSide - 1) | 1;
    run.extent = even_part(run.extent, lines * kTransposedSide) | kTransposedSide;
  }
  return true;
}

// Joins the target's short runs, each under one scale, into rows that all have the same scales.
// Returns the length of a run, or 1 where the dims are not like that.
Index join_runs(Dims& dims) {
  if (dims.count < 3) return 1;
  const Dim run = dims.at[0];
  Dim runs = dims.at[1];
  const Index scale_step = std::exchange(runs.stride[kScales], 0);
  const Dim& rows = dims.at[2];
  if (run.extent >= kShortScaledRow || scale_step == 0 || !continues(run, runs) ||
      rows.stride[kScales] != 0 || rows.extent < kWorthJoining ||
      distance(rows, kSource) < distance(run, kSource)) {
    return 1;
  }
  dims.at[0].extent *= dims.take(1).extent;
  dims.at[0].stride[kScales] = scale_step;
  return run.extent;
}

void size_joined_tile(Tile& tile) {
  const Index room = kTileElements / std::min(tile.rows.extent, kJoinedRows);
  tile.cols.extent = std::min(tile.cols.extent, room / tile.repeat * tile.repeat);
  tile.rows.extent = fit(tile.rows.extent, tile.cols.extent);
}

// The loop that steps through `total` elements of a tile's dim.
Dim steps_of(const Dim& side, Index total) {
  Dim loop = side;
  loop.extent = ceil_div(total, side.extent);
  for (Index& stride : loop.stride) stride *= side.extent;
  return loop;
}

}  // namespace

Grid::Grid(const Box& box, const Walk& plan) {
  const Operand lead = plan.mappings[kTarget] != nullptr ? kTarget : kSource;
  Dims dims;
  for (int i = 0; i < box.rank; ++i) {
    const bool is_padded = box.padding > 0 && i == box.padded_dim;
    if (box.dims[i].extent > 1 && !is_padded) dims.insert(box.dims[i], lead);
  }
  dims.merge_neighbours();
  std::copy_n(box.offset, kOperands, first.offset);
  first.padding = box.padding;
  first.repeat = plan.repeats_scales && box.padding == 0 ? join_runs(dims) : 1;
  first.cols = box.padding > 0 ? box.dims[box.padded_dim] : dims.take(0);
  first.rows = first.repeat > 1 ? dims.take(0) : take_rows(dims, first.cols);
  total_rows = first.rows.extent;
  total_cols = first.cols.extent;
  const bool is_direct =
      box.padding == 0 && std::equal(plan.direct, plan.direct + kOperands, first.cols.stride);
  if (first.repeat > 1) {
    size_joined_tile(first);
  } else if (is_direct && total_cols > kTileElements) {
    first.cols.extent = even_part(total_cols, kLongTileElements);
    first.rows.extent = 1;
  } else if (is_direct && plan.slab.axis >= 0 && has_long_adjacent_rows(first)) {
    first.rows.extent = std::min(total_rows, kLongTileElements / total_cols);
  } else if (!size_panel(first.rows, first.cols, plan.panels) &&
             !size_panel(first.cols, first.rows, plan.panels)) {
    size_tile(first);
  }

  Dim row_steps = kSingle;
  Dim col_steps = kSingle;
  if (first.rows.extent < total_rows) row_steps = steps_of(first.rows, total_rows);
  if (first.cols.extent < total_cols) col_steps = steps_of(first.cols, total_cols);
  col_steps.stride[kScales] /= first.repeat;
  // Loops go in the source's order, so that reads stream.
  const auto add_loop = [&](const Dim& loop) {
    int at = loop_count++;
    for (; at > 0 && distance(loops[at - 1], kSource) > distance(loop, kSource); --at) {
      loops[at] = loops[at - 1];
    }
    loops[at] = loop;
    if (row_loop >= at) ++row_loop;
    tile_count *= loop.extent;
    return at;
  };
  for (int i = 0; i < dims.count; ++i) add_loop(dims.at[i]);
  if (row_steps.extent > 1) row_loop = add_loop(row_steps);
  if (col_steps.extent > 1) col_loop = add_loop(col_steps);
}

Tiles::Tiles(const Grid& grid, Index first, Index count)
    : grid_(grid), remaining_(count), tile_(grid.first) {
  std::copy_n(grid.first.offset, kOperands, offset_);
  for (int loop = 0; loop < grid.loop_count; ++loop) {
    position_[loop] = first % grid.loops[loop].extent;
    first /= grid.loops[loop].extent;
    for (int operand = 0; operand < kOperands; ++operand) {
      offset_[operand] += position_[loop] * grid.loops[loop].stride[operand];
    }
  }
}

const Tile* Tiles::next() {
  if (remaining_ == 0) return nullptr;
  --remaining_;
  const Tile& full = grid_.first;
  std::copy_n(offset_, kOperands, tile_.offset);
  if (grid_.row_loop >= 0) {
    const Index left = grid_.total_rows - position_[grid_.row_loop] * full.rows.extent;
    tile_.rows.extent = std::min(full.rows.extent, left);
  }
  if (grid_.col_loop >= 0) {
    const Index left = grid_.total_cols - position_[grid_.col_loop] * full.cols.extent;
    tile_.cols.extent = std::min(full.cols.extent, left);
    tile_.padding = left <= full.cols.extent ? full.padding : 0;
  }
  for (int loop = 0; loop < grid_.loop_count; ++loop) {
    const Dim& dim = grid_.loops[loop];
    const Index step = position_[loop] + 1 < dim.extent ? 1 : -position_[loop];
    position_[loop] += step;
    for (int operand = 0; operand < kOperands; ++operand) {
      offset_[operand] += step * dim.stride[operand];
    }
    if (step == 1) break;
  }
  return &tile_;
}

}  // namespace tdq::detail
