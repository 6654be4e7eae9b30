// Vectors as wide as the instruction set has, and the few primitives that compilers do badly.
#pragma once

#include "core/kernels/kernels.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define TDQ_INLINE inline __attribute__((always_inline))
#define TDQ_INLINE_LAMBDA __attribute__((always_inline))

namespace tdq::detail {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

template <class T, int kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * kCount)));  // NOLINT(modernize-use-using)
};
template <class T, int kCount = kLanes>
using Vector = typename VectorOf<T, kCount>::Type;

using F32 = Vector<float>;
using I32 = Vector<std::int32_t>;
using U32 = Vector<std::uint32_t>;
using Bytes16 = Vector<Byte, 16>;

constexpr std::int32_t kMagnitude = 0x7FFFFFFF;
constexpr std::int32_t kInfinity = 0x7F800000;

template <class To, class From>
TDQ_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof to);
  return to;
}

template <class V, class T>
TDQ_INLINE V splat(T value) {
  return value - V{};
}

template <class T>
TDQ_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
TDQ_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

// The result for NaN is unspecified.
TDQ_INLINE F32 clamp(F32 value, F32 low, F32 high) {
#if defined(__AVX512F__)
  return _mm512_maskz_min_ps(0xFFFF, _mm512_maskz_max_ps(0xFFFF, value, low), high);
#elif defined(__AVX2__)
  return _mm256_min_ps(_mm256_max_ps(value, low), high);
#elif defined(__SSE2__)
  return _mm_min_ps(_mm_max_ps(value, low), high);
#else
  return lesser(greater(value, low), high);
#endif
}

// Ties go to even. For values below 2^22 in magnitude.
TDQ_INLINE I32 nearest(F32 value) {
#if defined(__AVX512F__)
  return bits_as<I32>(_mm512_maskz_cvtps_epi32(0xFFFF, value));
#elif defined(__AVX2__)
  return bits_as<I32>(_mm256_cvtps_epi32(value));
#elif defined(__SSE2__)
  return bits_as<I32>(_mm_cvtps_epi32(value));
#else
  constexpr float kWhole = 0x1.8p23F;  // at this size all floats are whole numbers
  return bits_as<I32>(value + kWhole) - bits_as<std::int32_t>(kWhole);
#endif
}

// Picks from 16 bytes, as many as one instruction can. kNowhere in the order picks a zero.
[[maybe_unused]] constexpr Byte kNowhere = 0x80;
#if defined(__AVX2__)
using Picked = Vector<Byte, 32>;
TDQ_INLINE Picked pick_bytes(const Byte* from, Picked order) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return bits_as<Picked>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), bits_as<__m256i>(order)));
}
#elif defined(__aarch64__)
using Picked = Bytes16;
TDQ_INLINE Picked pick_bytes(const Byte* from, Picked order) {
  return bits_as<Picked>(vqtbl1q_u8(vld1q_u8(from), bits_as<uint8x16_t>(order)));
}
#endif

// Combines all lanes into one, by halves.
template <class T, int kCount = kLanes, class Combine>
TDQ_INLINE T fold(Vector<T, kCount> vector, Combine combine) {
  if constexpr (kCount == 4) {
    vector = combine(vector, Vector<T, 4>{vector[2], vector[3], vector[0], vector[1]});
    return combine(vector, Vector<T, 4>{vector[1], vector[0], vector[3], vector[2]})[0];
  } else {
    struct Halves {
      Vector<T, kCount / 2> low, high;
    };
    const auto halves = bits_as<Halves>(vector);
    return fold<T, kCount / 2>(combine(halves.low, halves.high), combine);
  }
}

template <class T>
TDQ_INLINE T greatest(Vector<T> vector) {
  return fold<T>(vector, [](auto a, auto b) TDQ_INLINE_LAMBDA { return greater(a, b); });
}
template <class T>
TDQ_INLINE T least(Vector<T> vector) {
  return fold<T>(vector, [](auto a, auto b) TDQ_INLINE_LAMBDA { return lesser(a, b); });
}
TDQ_INLINE std::int32_t total(I32 vector) {
  return fold<std::int32_t>(vector, [](auto a, auto b) TDQ_INLINE_LAMBDA { return a + b; });
}

TDQ_INLINE bool any(I32 vector) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(bits_as<__m512i>(vector), bits_as<__m512i>(vector)) != 0;
#elif defined(__AVX2__)
  return _mm256_testz_si256(bits_as<__m256i>(vector), bits_as<__m256i>(vector)) == 0;
#elif defined(__SSE2__)
  return _mm_movemask_epi8(bits_as<__m128i>(vector == 0)) != 0xFFFF;
#else
  return greatest<std::uint32_t>(bits_as<U32>(vector)) != 0;
#endif
}

template <class V>
TDQ_INLINE V load(const void* from) {
  V vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
TDQ_INLINE void store(void* to, V vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// Fewer than 2 * kChunk bytes, without a call.
template <int kChunk>
TDQ_INLINE void copy_few(void* to, const void* from, Index bytes, Index done = 0) {
  if ((bytes & kChunk) != 0) {
    __builtin_memcpy(static_cast<Byte*>(to) + done, static_cast<const Byte*>(from) + done, kChunk);
  }
  if constexpr (kChunk > 1) copy_few<kChunk / 2>(to, from, bytes, done + (bytes & kChunk));
}

// The first bytes of a vector, up to all of them. The rest is zero.
template <class V>
TDQ_INLINE V load_first(const void* from, Index bytes) {
#if defined(__AVX512F__)
  const std::uint64_t mask = _bzhi_u64(~std::uint64_t{0}, static_cast<unsigned>(bytes));
  if constexpr (sizeof(V) == 16)
    return bits_as<V>(_mm_maskz_loadu_epi8(static_cast<__mmask16>(mask), from));
  if constexpr (sizeof(V) == 32)
    return bits_as<V>(_mm256_maskz_loadu_epi8(static_cast<__mmask32>(mask), from));
  if constexpr (sizeof(V) == 64) return bits_as<V>(_mm512_maskz_loadu_epi8(mask, from));
#endif
  V vector = {};
  if (bytes == Index{sizeof(V)}) return load<V>(from);
  copy_few<sizeof(V) / 2>(&vector, from, bytes);
  return vector;
}

template <class V>
TDQ_INLINE void store_first(void* to, V vector, Index bytes) {
#if defined(__AVX512F__)
  const std::uint64_t mask = _bzhi_u64(~std::uint64_t{0}, static_cast<unsigned>(bytes));
  if constexpr (sizeof(V) == 16)
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask), bits_as<__m128i>(vector));
  if constexpr (sizeof(V) == 32)
    _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), bits_as<__m256i>(vector));
  if constexpr (sizeof(V) == 64) _mm512_mask_storeu_epi8(to, mask, bits_as<__m512i>(vector));
#else
  bytes == Index{sizeof(V)} ? store(to, vector) : copy_few<sizeof(V) / 2>(to, &vector, bytes);
#endif
}

// How many lanes a step of a loop has. Bodies are written once, for both.
struct AllLanes {
  static constexpr Index count = kLanes;
};
struct SomeLanes {
  Index count;
};

template <class T>
TDQ_INLINE Vector<T> load_lanes(const void* row, Index at, AllLanes /*lanes*/) {
  return load<Vector<T>>(static_cast<const Byte*>(row) + at * Index{sizeof(T)});
}
template <class T>
TDQ_INLINE Vector<T> load_lanes(const void* row, Index at, SomeLanes lanes) {
  constexpr Index kSize = sizeof(T);
  return load_first<Vector<T>>(static_cast<const Byte*>(row) + at * kSize, lanes.count * kSize);
}

template <class V>
TDQ_INLINE void store_lanes(void* row, Index at, V vector, AllLanes /*lanes*/) {
  store(static_cast<Byte*>(row) + at * Index{sizeof(V) / kLanes}, vector);
}
template <class V>
TDQ_INLINE void store_lanes(void* row, Index at, V vector, SomeLanes lanes) {
  constexpr Index kSize = sizeof(V) / kLanes;
  store_first(static_cast<Byte*>(row) + at * kSize, vector, lanes.count * kSize);
}

// The address need not be valid, so it is not made by pointer arithmetic.
template <int kElementSize>
TDQ_INLINE void prefetch(const Byte* row, Index at, Lookahead ahead) {
  const Index offset = ahead.offset + at * (kElementSize >> ahead.slowdown);
  const auto wanted =
      (bits_as<std::uintptr_t>(row) >> ahead.slowdown) + static_cast<std::uintptr_t>(offset);
  __builtin_prefetch(bits_as<const void*>(wanted), 0, 3);
}

// For the loops that L2 cannot feed fast enough. Within the cache, asking ahead pays only in AVX2.
TDQ_INLINE Lookahead eager_ahead(const Rows& rows) {
  return rows.ahead.offset == 0 && kLanes == 8 ? Lookahead{1024} : rows.ahead;
}

// Calls body(at, lanes) over `count` elements. The last step overlaps the one before it, so the
// body must not mind seeing an element twice.
template <class Body>
TDQ_INLINE void cover(Index count, const Body& body) {
  if (count < kLanes) return body(0, SomeLanes{count});
  Index at = 0;
  for (; at + 2 * kLanes <= count; at += 2 * kLanes) {
    body(at, AllLanes{});
    body(at + kLanes, AllLanes{});
  }
  for (; at < count; at += kLanes) body(lesser<Index>(at, count - kLanes), AllLanes{});
}

// Keeps the low bits of each lane.
template <class T>
TDQ_INLINE Vector<T> narrow(I32 vector) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  constexpr int kSize = sizeof(T);
  const __m256i pick = _mm256_set1_epi64x(kSize == 1 ? 0x0C080400 : 0x0D0C090805040100);
  const __m256i join = kSize == 1 ? _mm256_setr_epi32(0, 4, 0, 0, 0, 0, 0, 0)
                                  : _mm256_setr_epi32(0, 1, 4, 5, 0, 0, 0, 0);
  const __m256i joined =
      _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(bits_as<__m256i>(vector), pick), join);
  return load<Vector<T>>(&joined);
#elif defined(__SSE2__) && !defined(__AVX2__)
  constexpr int kShift = 32 - 8 * sizeof(T);
  const __m128i wrapped = _mm_srai_epi32(_mm_slli_epi32(bits_as<__m128i>(vector), kShift), kShift);
  __m128i packed = _mm_packs_epi32(wrapped, wrapped);
  if constexpr (sizeof(T) == 1) packed = _mm_packs_epi16(packed, packed);
  return load<Vector<T>>(&packed);
#elif defined(__AVX512F__)
  if constexpr (sizeof(T) == 1)
    return bits_as<Vector<T>>(_mm512_maskz_cvtepi32_epi8(0xFFFF, bits_as<__m512i>(vector)));
  if constexpr (sizeof(T) == 2)
    return bits_as<Vector<T>>(_mm512_maskz_cvtepi32_epi16(0xFFFF, bits_as<__m512i>(vector)));
#else
  return __builtin_convertvector(__builtin_convertvector(vector, Vector<std::int16_t>), Vector<T>);
#endif
}

// Widens 8-bit or 16-bit lanes, by the sign of T.
template <class T>
TDQ_INLINE I32 extend(Vector<T> vector) {
  [[maybe_unused]] constexpr bool kSigned = static_cast<T>(-1) < 0;
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 1) {
    const auto in = bits_as<__m128i>(vector);
    return bits_as<I32>(kSigned ? _mm512_maskz_cvtepi8_epi32(0xFFFF, in)
                                : _mm512_maskz_cvtepu8_epi32(0xFFFF, in));
  } else {
    const auto in = bits_as<__m256i>(vector);
    return bits_as<I32>(kSigned ? _mm512_maskz_cvtepi16_epi32(0xFFFF, in)
                                : _mm512_maskz_cvtepu16_epi32(0xFFFF, in));
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 1) {
    const __m128i in = _mm_cvtsi64_si128(bits_as<long long>(vector));
    return bits_as<I32>(kSigned ? _mm256_cvtepi8_epi32(in) : _mm256_cvtepu8_epi32(in));
  } else {
    const auto in = bits_as<__m128i>(vector);
    return bits_as<I32>(kSigned ? _mm256_cvtepi16_epi32(in) : _mm256_cvtepu16_epi32(in));
  }
#elif defined(__SSE2__)
  __m128i in;
  if constexpr (sizeof(T) == 1) {
    in = _mm_cvtsi32_si128(bits_as<int>(vector));
    in = _mm_unpacklo_epi8(in, in);
  } else {
    in = _mm_set_epi64x(0, bits_as<long long>(vector));
  }
  in = _mm_unpacklo_epi16(in, in);
  constexpr int kShift = 32 - 8 * sizeof(T);
  return bits_as<I32>(kSigned ? _mm_srai_epi32(in, kShift) : _mm_srli_epi32(in, kShift));
#else
  return __builtin_convertvector(vector, I32);
#endif
}

}  // namespace
}  // namespace tdq::detail
