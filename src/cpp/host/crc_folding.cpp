#include "host/crc_folding.hpp"

#include <algorithm>
#include <cstring>

namespace tdq::detail {
namespace {

// CRC-32's polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so also its 128th power, whose
// terms are whole multiples of 16 bytes apart. Thus a byte can be dropped if it is XORed into four
// later ones, which a compiler does a vector at a time.
constexpr std::size_t kUnit = 16;
constexpr std::size_t kSpan = 300 * kUnit;
constexpr std::size_t kBlock = std::size_t{16} << 10;
static_assert(kSpan == FoldedBytes().size());

// What a byte receives from the kSpan dropped ones before it.
std::uint8_t carried(const std::uint8_t* span) {
  return span[0] ^ span[89 * kUnit] ^ span[117 * kUnit] ^ span[155 * kUnit];
}

}  // namespace

FoldedBytes fold_for_crc32(ConstBuffer data, std::uint32_t crc) {
  const auto* next = static_cast<const std::uint8_t*>(data.data);
  alignas(64) std::uint8_t dropped[kSpan + kBlock] = {};
  // A CRC's start is the same as an XOR into the first four bytes, which alone these reach.
  for (int i = 0; i < 4; ++i) dropped[i] = static_cast<std::uint8_t>(~crc >> (8 * i));
  for (std::size_t left = data.bytes - kSpan; left > 0;) {
    const std::size_t count = std::min(left, kBlock);
    for (std::size_t i = 0; i < count; ++i) dropped[kSpan + i] = next[i] ^ carried(dropped + i);
    std::memmove(dropped, dropped + count, kSpan);
    next += count;
    left -= count;
  }
  std::fill_n(dropped + kSpan, kSpan, std::uint8_t{0});
  FoldedBytes folded;
  for (std::size_t i = 0; i < kSpan; ++i) folded[i] = next[i] ^ carried(dropped + i);
  return folded;
}

}  // namespace tdq::detail
