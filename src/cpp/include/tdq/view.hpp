#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "tdq/dtype.hpp"

namespace tdq {

using Index = std::int64_t;

inline constexpr int kMaxRank = 16;
// Far above any memory, and low enough that sums of offsets cannot overflow.
inline constexpr Index kMaxBytes = Index{1} << 56;

// Up to kMaxRank extents or strides. A longer list keeps its rank, and every call refuses it.
class Shape {
 public:
  Shape() = default;
  // By value, each use would draw a note about its ABI from GCC for 32-bit Arm.
  Shape(const std::initializer_list<Index>& values) {
    for (const Index value : values) push_back(value);
  }

  void push_back(Index value) {
    if (rank_ < kMaxRank) values_[rank_] = value;
    ++rank_;
  }
  int rank() const { return rank_; }
  Index operator[](int axis) const { return values_[axis]; }
  Index& operator[](int axis) { return values_[axis]; }
  // The number of elements, or -1 for a negative extent, too many axes or more than kMaxBytes.
  Index count() const;

 private:
  int rank_ = 0;
  Index values_[kMaxRank] = {};
};

// A tensor in memory that the caller owns. Strides are in bytes and may be zero or negative, and
// the data needs no alignment.
struct View {
  const void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape;
  Shape strides;

  View() = default;
  View(const void* first, DType type, const Shape& extents, const Shape& byte_strides)
      : data(first), dtype(type), shape(extents), strides(byte_strides) {}
  // Dense, with the last axis innermost.
  View(const void* first, DType type, const Shape& extents);
  template <class T>
  View(const T* first, const Shape& extents) : View(first, dtype_of<T>(), extents) {}
};

// Memory that a call fills. It must have exactly the size of the result.
struct Buffer {
  void* data = nullptr;
  std::size_t bytes = 0;
};

struct ConstBuffer {
  const void* data = nullptr;
  std::size_t bytes = 0;
};

}  // namespace tdq
