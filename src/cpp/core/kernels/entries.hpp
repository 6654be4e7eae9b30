// Which scale or bound belongs to each lane, where they change along a row.
#pragma once

#include "core/kernels/simd.hpp"

namespace tdq::detail {
namespace {

class Entries {
 public:
  explicit Entries(Steps steps)
      : steps_(steps),
        is_dense_(steps.col == 1 && steps.repeat == 1),
        reciprocal_(UINT32_MAX / static_cast<std::uint32_t>(steps.repeat) + std::uint64_t{1}) {}

  template <class T, class Lanes>
  TDQ_INLINE Vector<T> read(const void* entries, Index row, Index at, Lanes lanes) const {
    const T* const first = static_cast<const T*>(entries) + row * steps_.row;
    if (is_dense_) return load_lanes<T>(first, at, lanes);
    Vector<T> vector = {};
    for (Index lane = 0; lane < lanes.count; ++lane) vector[lane] = load<T>(first + of(at + lane));
    return vector;
  }

  // No lane may be below what `read` gave for it. Of lanes that share an entry, the largest counts.
  template <class Lanes>
  TDQ_INLINE void raise(void* entries, Index row, Index at, I32 vector, Lanes lanes) const {
    std::int32_t* const first = static_cast<std::int32_t*>(entries) + row * steps_.row;
    if (is_dense_) return store_lanes(first, at, vector, lanes);
    for (Index lane = 0; lane < lanes.count; ++lane) {
      std::int32_t* const entry = first + of(at + lane);
      store(entry, greater<std::int32_t>(load<std::int32_t>(entry), vector[lane]));
    }
  }

 private:
  // Multiplying divides exactly while col * repeat is below 2^32.
  TDQ_INLINE Index of(Index col) const {
    return static_cast<Index>(static_cast<std::uint64_t>(col) * reciprocal_ >> 32) * steps_.col;
  }

  Steps steps_;
  bool is_dense_;
  std::uint64_t reciprocal_;
};

}  // namespace
}  // namespace tdq::detail
