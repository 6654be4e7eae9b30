// Differences between two runs of numbers. The arithmetic is float64, which holds every value but
// the largest 64-bit integers exactly, and always in eight lanes, so that sums round alike on every
// instruction set.
#pragma once

#include "core/kernels/widen.hpp"

namespace tdq::detail {
namespace {

template <class T>
void convert_to_double(const Byte* __restrict from, Index count, double* __restrict to) {
  for (Index i = 0; i < count; ++i)
    to[i] = static_cast<double>(load<T>(from + i * Index{sizeof(T)}));
}

void floats_to_double(const Byte* __restrict from, Index count, std::int32_t limit,
                      double* __restrict to) {
  for (Index i = 0; i < count; ++i) {
    const auto bits = load<std::int32_t>(from + 4 * i);
    const std::int32_t magnitude = bits & kMagnitude;
    const std::int32_t raised = magnitude >= limit ? greater(magnitude, kInfinity) : magnitude;
    to[i] = static_cast<double>(bits_as<float>(raised | (bits & INT32_MIN)));
  }
}

void to_double(DType dtype, const Byte* from, Index count, std::int32_t limit, double* to) {
  switch (dtype) {
    case DType::float32: return floats_to_double(from, count, limit, to);
    case DType::float16:
    case DType::bfloat16: {
      alignas(64) float floats[kErrorRun];
      widen(dtype, {from, 0}, {1, count}, floats);
      return floats_to_double(reinterpret_cast<const Byte*>(floats), count, limit, to);
    }
    case DType::float64:
      for (Index i = 0; i < count; ++i) {
        const auto value = load<double>(from + 8 * i);
        to[i] = __builtin_fabs(value) == __DBL_MAX__ ? value * 2 : value;
      }
      return;
    case DType::int8: return convert_to_double<std::int8_t>(from, count, to);
    case DType::int16: return convert_to_double<std::int16_t>(from, count, to);
    case DType::uint16: return convert_to_double<std::uint16_t>(from, count, to);
    case DType::int32: return convert_to_double<std::int32_t>(from, count, to);
    case DType::uint32: return convert_to_double<std::uint32_t>(from, count, to);
    case DType::int64: return convert_to_double<std::int64_t>(from, count, to);
    case DType::uint64: return convert_to_double<std::uint64_t>(from, count, to);
    default: return convert_to_double<std::uint8_t>(from, count, to);
  }
}

constexpr int kWidth = kLanes / 2;
using F64 = Vector<double, kWidth>;
using I64 = Vector<std::int64_t, kWidth>;

// Without `kCareful`, all values must be finite.
template <bool kCareful, class Read>
TDQ_INLINE Index sum_errors(const Read& golden, const Read& actual, Index count, double absolute,
                            double relative, ErrorLanes& sums) {
  const auto magnitude = [](F64 value) TDQ_INLINE_LAMBDA {
    return bits_as<F64>(bits_as<I64>(value) & INT64_MAX);
  };
  I64 beyond = {};
  I64 unlike = {};
  for (int lane = 0; lane < kErrorLanes; lane += kWidth) {
    auto largest = load<F64>(sums.max_error + lane);
    auto error_sum = load<F64>(sums.error_sum + lane);
    auto error_energy = load<F64>(sums.error_energy + lane);
    auto golden_energy = load<F64>(sums.golden_energy + lane);
    auto actual_energy = load<F64>(sums.actual_energy + lane);
    for (Index at = lane; at < count; at += kErrorLanes) {
      auto wanted = golden(at);
      auto found = actual(at);
      if constexpr (kCareful) {
        // One test covers both values: their difference is finite only if both are.
        const I64 is_finite = magnitude(wanted - found) <= __DBL_MAX__;
        unlike -= ~is_finite & (wanted != found) &
                  ((wanted == wanted) | (found == found));  // NOLINT(misc-redundant-expression)
        wanted = is_finite ? wanted : F64{};
        found = is_finite ? found : F64{};
      }
      const F64 error = magnitude(wanted - found);
      beyond -= error > absolute + relative * magnitude(wanted);
      largest = greater(largest, error);
      error_sum += error;
      error_energy += error * error;
      golden_energy += wanted * wanted;
      actual_energy += found * found;
    }
    store(sums.max_error + lane, largest);
    store(sums.error_sum + lane, error_sum);
    store(sums.error_energy + lane, error_energy);
    store(sums.golden_energy + lane, golden_energy);
    store(sums.actual_energy + lane, actual_energy);
  }
  Index mismatches = 0;
  for (int lane = 0; lane < kWidth; ++lane) {
    mismatches += beyond[lane] + unlike[lane];
    sums.nonfinite_mismatches += unlike[lane];
  }
  return mismatches;
}

Index add_errors(const double* golden, const double* actual, Index count, double absolute,
                 double relative, ErrorLanes& sums) {
  const auto reader = [](const double* values) {
    return [values](Index at) TDQ_INLINE_LAMBDA { return load<F64>(values + at); };
  };
  return sum_errors<true>(reader(golden), reader(actual), count, absolute, relative, sums);
}

TDQ_INLINE F64 doubles_at(const Byte* floats) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xFF, load<__m256>(floats));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(load<__m128>(floats));
#else
  return __builtin_convertvector(load<Vector<float, kWidth> >(floats), F64);
#endif
}

Index add_float_errors(const Byte* golden, const Byte* actual, Index count, double absolute,
                       double relative, ErrorLanes& sums) {
  static constexpr Lookahead kAhead = {4096};
  I32 peak = {};
  cover(count, [&](Index at, auto lanes) TDQ_INLINE_LAMBDA {
    peak = greater(peak, greater(load_lanes<std::int32_t>(golden, at, lanes) & kMagnitude,
                                 load_lanes<std::int32_t>(actual, at, lanes) & kMagnitude));
  });
  if (greatest<std::int32_t>(peak) >= bits_as<std::int32_t>(__FLT_MAX__)) return -1;
  const auto reader = [](const Byte* floats) {
    return [floats](Index at) TDQ_INLINE_LAMBDA {
      prefetch<4>(floats, at, kAhead);
      return doubles_at(floats + 4 * at);
    };
  };
  return sum_errors<false>(reader(golden), reader(actual), count, absolute, relative, sums);
}

}  // namespace
}  // namespace tdq::detail
