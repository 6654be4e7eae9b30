#include "host/copy_ring.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <cstring>

#include "core/sizes.hpp"
#include "host/system.hpp"

namespace tdq::detail {
namespace {

constexpr Index kCacheLine = 64;

// `to` is aligned.
void copy_past_cache(char* to, const char* from, std::size_t bytes) {
  std::size_t done = 0;
#if defined(__SSE2__)
  for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();  // a mutex does not order such stores
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

ConstBuffer CopyRing::place_for(std::size_t bytes) {
  if (!memory_) memory_.reset(static_cast<char*>(map_memory(kBytes)));
  if (next_ + bytes > kBytes) rewind();
  return {memory_.get() + next_, bytes};
}

ConstBuffer CopyRing::copy(ConstBuffer contents) {
  const ConstBuffer place = place_for(contents.bytes);
  copy_past_cache(memory_.get() + next_, static_cast<const char*>(contents.data), contents.bytes);
  next_ += static_cast<std::size_t>(round_up(static_cast<Index>(contents.bytes), kCacheLine));
  return place;
}

void CopyRing::Unmap::operator()(char* memory) const { unmap({memory, kBytes}); }

}  // namespace tdq::detail
