// The one walk over a tensor that every operation shares.
//
// Blocks and groups cut the tensor into boxes in which all offsets are linear. Each box is cut into
// two-dimensional tiles that fit the cache, and runs of tiles are the executor's tasks. An
// operation only says what to do with a tile.
#pragma once

#include "core/mapping.hpp"
#include "tdq/executor.hpp"

namespace tdq::detail {

#if defined(TDQ_SMALL_STACK)
inline constexpr bool kSmallStack = true;
#else
inline constexpr bool kSmallStack = false;
#endif

// A task keeps a few tiles on its stack.
inline constexpr Index kTileElements = kSmallStack ? 256 : 4096;
inline constexpr Index kLongTileElements = Index{1} << 15;
inline constexpr int kPanelTiles = 16;  // the bytes of a panel, in tiles of bytes
inline constexpr Index kManyRuns = 8;   // the hardware follows fewer streams by itself
// Shorter rows that share a scale are joined, which may need a buffer.
inline constexpr Index kShortRow = 64;
// A row under one scale needs this many elements to make good use of vectors.
inline constexpr Index kShortScaledRow = 16;
// Less than this is done before another thread has woken.
inline constexpr Index kParallelElements = Index{1} << 18;

// Two dims for each axis, a third for the axis with groups, and one for padded single elements.
inline constexpr int kMostDims = 2 * kMaxRank + 2;

// kPosition counts elements in the dense logical order, to say where something was found.
enum Operand : std::uint8_t { kSource, kTarget, kScales, kPosition, kOperands };

struct Dim {
  Index extent;
  Index stride[kOperands];
};

// The columns run along the target's innermost axis, or the source's where there is no target.
struct Tile {
  Index offset[kOperands];
  Dim rows;
  Dim cols;
  Index padding;  // elements of padding after each row of the target
  Index repeat;   // columns to a scale; `cols.stride[kScales]` is then from one scale to the next

  Index count() const { return rows.extent * cols.extent; }
};

// A part of a tensor: a range of one axis, and all of the others.
struct Slab {
  int axis = -1;
  Index begin = 0;
  Index end = 0;
};

// Lets a tile that transposes grow into a panel, which passes through L2 as integers. Memory then
// sees the floats in runs of a page or so, where a square tile would have runs of a few lines.
// The floats of a tile that is larger than kTileElements never need gathering.
struct Panels {
  Operand floats = kSource;
  Index float_size = 0;  // 0 for no panels
  Index integer_size = 0;
};

inline constexpr Index kNoStride = kTooLarge;  // which no view can have, unlike -1

struct Walk {
  const Shape& shape;
  const Mapping* mappings[kOperands];  // null for an operand that is absent
  RowPadding row_padding = {};
  Slab slab = {};
  Direction direction = Direction::forwards;
  // The strides of columns that need no buffer, if there are such. A tile of one such row, or in a
  // slab of several that are adjacent, may have up to kLongTileElements.
  Index direct[kOperands] = {kNoStride};
  Panels panels = {};
  bool repeats_scales = false;  // whether the operation heeds Tile::repeat
};

struct Grid;

// The tiles of one task.
class Tiles {
 public:
  Tiles(const Grid& grid, Index first, Index count);
  // Returns null after the last tile.
  const Tile* next();

 private:
  const Grid& grid_;
  Index remaining_;
  Index position_[kMostDims];
  Index offset_[kOperands] = {};
  Tile tile_;
};

// Runs the tasks of a job over this many elements, on as many threads as it is worth.
void run_job(Executor& executor, Index elements, Index count, Callback<Index> task,
             Direction direction);

void walk(const Walk& plan, Executor& executor, Callback<Tiles&> task);

}  // namespace tdq::detail
