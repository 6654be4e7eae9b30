// Encodes the fill value, and writes it between the rows of a buffer.
#include <cmath>
#include <cstring>
#include <limits>

#include "core/float_mode.hpp"
#include "core/geometry.hpp"
#include "core/kernels/kernels.hpp"

namespace tdq::detail {
namespace {

template <class T>
bool repeat(T value, Pattern& pattern) {
  for (std::size_t at = 0; at < sizeof pattern.bytes; at += sizeof value) {
    std::memcpy(pattern.bytes + at, &value, sizeof value);
  }
  return true;
}

template <class T>
bool repeat_integer(double fill, Pattern& pattern) {
  using Limits = std::numeric_limits<T>;
  const bool fits = fill >= static_cast<double>(Limits::min()) &&
                    fill < std::ldexp(1.0, Limits::digits) && fill == std::floor(fill);
  return fits && repeat(static_cast<T>(fill), pattern);
}

bool repeat_half(double fill, DType dtype, Pattern& pattern) {
  const bool is_brain = dtype == DType::bfloat16;
  // Scaling by 2^-112 gives a float32 the exponent field of a float16.
  const float rebased = static_cast<float>(is_brain ? fill : std::ldexp(fill, -112));
  std::uint32_t bits = 0;
  std::memcpy(&bits, &rebased, sizeof bits);
  const auto half = static_cast<std::uint16_t>(
      is_brain ? bits >> 16 : (bits >> 16 & 0x8000) | (bits >> 13 & 0x7FFF));
  float widened = 0;
  kernels().widen(dtype, {reinterpret_cast<const Byte*>(&half), 0}, {1, 1}, &widened);
  return (widened == fill || std::isnan(fill)) && repeat(half, pattern);
}

bool repeat_fill(double fill, DType dtype, Pattern& pattern) {
  switch (dtype) {
    case DType::float32: return repeat(static_cast<float>(fill), pattern);
    case DType::float64: return repeat(fill, pattern);
    case DType::float16:
    case DType::bfloat16: return repeat_half(fill, dtype, pattern);
    case DType::int8: return repeat_integer<std::int8_t>(fill, pattern);
    case DType::uint8: return repeat_integer<std::uint8_t>(fill, pattern);
    case DType::int16: return repeat_integer<std::int16_t>(fill, pattern);
    case DType::uint16: return repeat_integer<std::uint16_t>(fill, pattern);
    case DType::int32: return repeat_integer<std::int32_t>(fill, pattern);
    case DType::uint32: return repeat_integer<std::uint32_t>(fill, pattern);
    case DType::int64: return repeat_integer<std::int64_t>(fill, pattern);
    case DType::uint64: return repeat_integer<std::uint64_t>(fill, pattern);
    case DType::boolean: return repeat_integer<bool>(fill, pattern);
    default: return false;
  }
}

class GapFiller {
 public:
  GapFiller(const Geometry& geometry, const Shape& shape) : geometry_(geometry), shape_(shape) {
    const RowPadding& row = geometry.row_padding;
    depth_ = geometry.level_count;
    // The innermost level's gap is the row padding, unless that follows each element.
    if (row.capacity != 0 &&
        (row.axis >= 0 || geometry.levels[depth_ - 1].stride == geometry.element_size)) {
      --depth_;
    }
    while (depth_ > 1 && is_full(depth_ - 1)) --depth_;
  }

  // `span` is the bytes that this level has for itself.
  void fill(int level, Byte* begin, Index span) {  // NOLINT(misc-no-recursion): 2 * kMaxRank deep
    Index used = geometry_.element_size;
    if (level < depth_) {
      const Geometry::Level& here = geometry_.levels[level];
      const Index count = count_at(here);
      for (Index i = 0; level + 1 < depth_ && i < count; ++i) {
        if (!here.is_block) block_index_[here.axis] = i;
        fill(level + 1, begin + i * here.stride, here.stride);
      }
      used = count * here.stride;
    } else if (geometry_.row_padding.capacity != 0) {
      used *= geometry_.row_padding.capacity;
    }
    if (used < span) kernels().fill(begin + used, span - used, geometry_.fill.bytes);
  }

 private:
  Index count_at(const Geometry::Level& level) const {
    const Index block = geometry_.mapping.axes[level.axis].block;
    const Index extent = shape_[level.axis];
    if (block == 0) return extent;
    if (!level.is_block) return ceil_div(extent, block);
    const Index rest = extent - block_index_[level.axis] * block;
    return rest < block ? rest : block;
  }

  bool is_full(int level) const {
    const Geometry::Level& here = geometry_.levels[level];
    const Index block = geometry_.mapping.axes[here.axis].block;
    if (here.is_block && shape_[here.axis] % block != 0) return false;
    return count_at(here) * here.stride == geometry_.levels[level - 1].stride;
  }

  const Geometry& geometry_;
  const Shape& shape_;
  int depth_;  // the levels that have gaps in or below them
  Index block_index_[kMaxRank] = {};
};

}  // namespace

Status encode_fill(double fill, DType dtype, Pattern& pattern) {
  pattern = {};
  if (in_standard_mode([&] { return fill == 0 || repeat_fill(fill, dtype, pattern); })) return {};
  return Status::error(Code::bad_argument, "the layout's fill is %g, which %s cannot hold", fill,
                       name_of(dtype));
}

void fill_gaps(const Geometry& geometry, const Shape& shape, Byte* buffer) {
  if (!geometry.is_padded) return;
  if (shape.count() == 0) {
    kernels().fill(buffer, geometry.bytes, geometry.fill.bytes);
  } else {
    GapFiller(geometry, shape).fill(0, buffer, geometry.bytes);
  }
}

}  // namespace tdq::detail
