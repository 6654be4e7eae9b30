// The loops over elements, as a table that each instruction set fills in.
//
// Kernels check nothing, touch only the elements that they are given, and need no alignment. This
// header holds plain data only: an inline function used in a kernel could be compiled for AVX-512
// and then chosen by the linker for every caller.
#pragma once

#include "core/sizes.hpp"
#include "tdq/scheme.hpp"

namespace tdq::detail {

struct Area {
  Index rows;
  Index cols;
};

// While a kernel reads an address, it prefetches (address >> slowdown) + offset.
struct Lookahead {
  Index offset = 0;
  int slowdown = 0;
};

// Rows of adjacent elements, `pitch` bytes apart.
struct Rows {
  const Byte* data;
  Index pitch;
  Lookahead ahead = {};
};

struct OutRows {
  Byte* data;
  Index pitch;
};

// A copy between any two strided areas.
struct Move {
  const Byte* source;
  Index source_row;  // byte strides
  Index source_col;
  Byte* target;
  Index target_row;
  Index target_col;
  Area area;
  int element_size;
  Index padding;     // elements to fill after each target row, which is then dense
  const Byte* fill;  // 16 bytes
};

// Steps through scales or bounds, in entries.
struct Steps {
  Index row;
  Index col;
  Index repeat = 1;  // this many columns share an entry before each step
};

struct TileScales {
  const float* scale;
  const std::int32_t* zero_point;  // null for the default
  std::int32_t default_zero_point;
  Steps steps;
};

// Magnitudes found so far, starting from 0, as the bits of floats. They live where the scales and
// zero points will be. Without `below`, `above` gathers both signs.
struct Bounds {
  float* above;
  std::int32_t* below;
};

inline constexpr Index kShortestPickedRow = 32;
inline constexpr std::int32_t kNoLoop = -1;  // no magnitude is negative

struct Summary {
  float min;
  float max;
  Index nans;
  Index positive_infinities;
  Index negative_infinities;
};

// What kernels need of a Scheme.
struct Arithmetic {
  Rounding rounding;
  std::int32_t lowest;
  std::int32_t highest;
  int element_size;
  bool symmetric;
  bool power_of_two;
  bool is_finite = false;  // all values are known to be
};

// The first two and the fourth take int32 accumulators, and the others int64.
enum class Rescaling : std::uint8_t { twice, once, wide, floats, wide_floats };

// Multipliers and shifts follow one axis, so a step along a row is 0 or 1.
struct TileFactors {
  const std::int32_t* multiplier;
  const std::int32_t* shift;
  Steps steps;
  Rescaling rule;
  Index zero_point;
  Index lowest;
  Index highest;
  int element_size;
};

inline constexpr int kBinShift = 16;   // a float's bits above these are the key of its bin
inline constexpr int kSpareBins = 16;  // counters after those of both signs, which mean nothing

struct Binning {
  std::int32_t first_key[2];  // of positive and of negative values
  std::int32_t bins;          // for each sign
  std::int32_t limit;
};

inline constexpr int kErrorLanes = 8;
inline constexpr Index kErrorRun = 512;  // the most numbers that are compared at once

struct ErrorLanes {
  double max_error[kErrorLanes];
  double error_sum[kErrorLanes];
  double error_energy[kErrorLanes];
  double golden_energy[kErrorLanes];
  double actual_energy[kErrorLanes];
  Index nonfinite_mismatches;
};

// `limit` is the smallest magnitude that counts as infinite, as the bits of a float.
struct Kernels {
  void (*move)(const Move& move);
  void (*fill)(Byte* target, Index bytes, const Byte* pattern);
  void (*widen)(DType dtype, Rows source, Area area, float* dense);

  Summary (*summarize)(Rows floats, Area area, std::int32_t limit);
  // Picks three 16-bit floats that have the range of all, or else one of which is not finite.
  // Rows are at least kShortestPickedRow long.
  void (*pick_extremes)(Rows halves, Area area, std::uint16_t* picked);
  // Leaves out what is not finite, and returns whether there was any.
  bool (*bound)(Rows floats, Area area, std::int32_t limit, Bounds bounds, Steps steps);
  // Turns bounds into scales and zero points.
  void (*derive)(Bounds bounds, Index count, const Arithmetic& arithmetic);

  // Returns the bits of a magnitude. From the limit up, the values need `sanitize` first.
  std::int32_t (*quantize)(Rows floats, Area area, const TileScales& scales,
                           const Arithmetic& arithmetic, OutRows out);
  // The same for 16-bit floats, without widening them first. Where it has no loop for the
  // arithmetic, it writes nothing and returns kNoLoop.
  std::int32_t (*quantize_halves)(DType dtype, Rows halves, Area area, const TileScales& scales,
                                  const Arithmetic& arithmetic, OutRows out);
  // Turns NaN to 0 and the limit to infinity, and returns whether there was a NaN.
  bool (*sanitize)(Rows floats, Area area, std::int32_t limit, float* dense);
  void (*dequantize)(DType dtype, Rows integers, Area area, const TileScales& scales, OutRows out);

  void (*requantize)(Rows accumulators, Area area, const TileFactors& factors,
                     std::int32_t* scratch, OutRows out);
  void (*count_bins)(Rows floats, Area area, const Binning& binning, Index* counts);

  void (*to_double)(DType dtype, const Byte* from, Index count, std::int32_t limit, double* to);
  // Returns the number of mismatches. `count` is a multiple of kErrorLanes.
  Index (*add_errors)(const double* golden, const double* actual, Index count, double absolute,
                      double relative, ErrorLanes& sums);
  // The same from float32. If any is not finite or is an extreme, it adds nothing and returns -1.
  Index (*add_float_errors)(const Byte* golden, const Byte* actual, Index count, double absolute,
                            double relative, ErrorLanes& sums);

  void (*pack_nibbles)(const Byte* values, Index pairs, Byte* packed);
  void (*unpack_nibbles)(const Byte* packed, Index pairs, bool is_signed, Byte* values);

  // One row of an image. `flip` is XORed onto each byte. A plane stride of 0 packs the pixels.
  void (*expand_chroma)(const Byte* luma, const Byte* chroma, Index width, bool nv21, Byte flip,
                        Byte* out, Index plane_stride);
  void (*reduce_chroma)(const Byte* first, const Byte* second, Index width, Byte flip,
                        Byte* chroma);
  void (*flip_bytes)(const Byte* source, Index count, Byte flip, Byte* target);
  // Planes of blue, green and red become those of Y, U and V.
  void (*weigh_colors)(Byte* first, Byte* second, Byte* third, Index count);
};

const Kernels& kernels();

}  // namespace tdq::detail
