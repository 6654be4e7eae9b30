#include "host/memory_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>

#include "core/float_mode.hpp"
#include "host/numbers.hpp"

namespace tdq::detail {
namespace {

constexpr std::string_view kAfterAddress = " : ";
constexpr std::size_t kSlack = 32;  // short texts are stored whole, and then partly written over

// The text of each byte, in a little-endian word whose last byte is the length.
using Spellings = std::array<std::uint64_t, 256>;
constexpr int kLengthShift = 56;

constexpr auto kHexPairs = [] {
  std::array<std::array<char, 2>, 256> pairs = {};
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = {"0123456789abcdef"[i >> 4], "0123456789abcdef"[i & 15]};
  }
  return pairs;
}();

char* put(char* to, std::string_view text) { return std::copy(text.begin(), text.end(), to); }

char* put_byte(char* to, std::uint8_t byte) {
  std::memcpy(to, kHexPairs[byte].data(), 2);
  return to + 2;
}

char* put_hex(char* to, std::uint64_t number, int digits) {
  if (digits % 2 == 1) *to++ = kHexPairs[number >> (4 * --digits) & 15][1];
  for (; digits > 0; digits -= 2) {
    to = put_byte(to, static_cast<std::uint8_t>(number >> (4 * digits - 8)));
  }
  return to;
}

// The text of std::to_chars, which takes several times as long. The value is not negative.
template <class T>
char* put_hex_float(char* to, T value) {
  using Limits = std::numeric_limits<T>;
  if (value < Limits::min())
    return std::to_chars(to, to + kSlack, value, std::chars_format::hex).ptr;
  constexpr int kFractionBits = Limits::digits - 1;
  constexpr int kDigits = (kFractionBits + 3) / 4;
  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t> bits;
  std::memcpy(&bits, &value, sizeof(bits));
  to = put_hex(put(to, "1."), std::uint64_t{bits} << (4 * kDigits - kFractionBits), kDigits);
  while (to[-1] == '0') --to;
  if (to[-1] == '.') --to;
  const int exponent = static_cast<int>(bits >> kFractionBits) - (Limits::max_exponent - 1);
  *to++ = 'p';
  *to++ = exponent < 0 ? '-' : '+';
  return std::to_chars(to, to + kSlack, std::abs(exponent)).ptr;
}

template <class T>
char* put_literal(char* to, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    // C lets a compiler be one step off on a decimal literal, but not on one in hex.
    to = put(to, std::signbit(value) ? "-0x" : "0x");
    to = put_hex_float(to, std::fabs(value));
    return put(to, sizeof(T) == 4 ? "F," : ",");
  } else if constexpr (std::is_unsigned_v<T>) {
    return put(put_hex(put(to, "0x"), value, 2 * sizeof(T)), ",");
  } else {
    // Its magnitude alone would be too large for a literal.
    if (sizeof(T) == 8 && value == std::numeric_limits<T>::min()) return put(to, "INT64_MIN,");
    return put(std::to_chars(to, to + kSlack, +value).ptr, ",");
  }
}

template <class T>
char* put_line(char* to, T value) {
  return put(std::to_chars(to, to + kSlack, +value).ptr, "\n");
}

template <class T, char* (*kPut)(char*, T)>
const Spellings& spellings_by() {
  static const Spellings spellings = [] {
    Spellings all = {};
    for (std::size_t i = 0; i < all.size(); ++i) {
      char text[2 * kSlack] = {};
      text[kLengthShift / 8] = static_cast<char>(kPut(text, static_cast<T>(i)) - text);
      std::memcpy(&all[i], text, sizeof(all[i]));
    }
    return all;
  }();
  return spellings;
}

char* put_spelling(char* to, std::uint64_t spelling) {
  std::memcpy(to, &spelling, sizeof(spelling));
  return to + (spelling >> kLengthShift);
}

// Looking up eight values before storing any text is a quarter faster than taking turns.
template <class T, class Look, class Put>
char* put_rows(ConstBuffer piece, char* to, const Look& look_up, const Put& put_one) {
  constexpr std::size_t kRow = 32 / sizeof(T);
  constexpr std::size_t kAtOnce = std::min(kRow, std::size_t{8});
  const auto item_at = [&](std::size_t position) {
    T value;
    std::memcpy(&value, static_cast<const char*>(piece.data) + position * sizeof(T), sizeof(T));
    return look_up(value);
  };
  const std::size_t count = piece.bytes / sizeof(T);
  std::size_t done = 0;
  for (; count - done >= kRow; *to++ = '\n') {
    for (std::size_t run = 0; run < kRow / kAtOnce; ++run) {
      decltype(item_at(0)) items[kAtOnce];
      for (auto& item : items) item = item_at(done++);
      for (const auto item : items) to = put_one(to, item);
    }
  }
  if (done == count) return to;
  for (; done < count; ++done) to = put_one(to, item_at(done));
  return put(to, "\n");
}

// The commonest memory has a byte a word, and then a whole line is one store.
char* put_byte_lines(ConstBuffer piece, const std::string& ending, char* to) {
  char lines[256][2 + WordFormat::kLongestEnding] = {};
  for (std::size_t byte = 0; byte < 256; ++byte) {
    put(put_byte(lines[byte], static_cast<std::uint8_t>(byte)), ending);
  }
  const std::size_t length = 2 + ending.size();
  const auto* const bytes = static_cast<const std::uint8_t*>(piece.data);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < piece.bytes; ++i, to += length) {
    std::memcpy(to, lines[bytes[i]], sizeof(lines[0]));
  }
  return to;
}

// A width that is known when compiling unrolls the loop over a word's bytes.
template <std::size_t kBytes>
char* put_words(ConstBuffer piece, const WordFormat& format, Index address, char* to) {
  const std::size_t width = kBytes != 0 ? kBytes : format.word_bytes;
  const std::size_t ending_length = format.ending.size();
  const int digits = format.address_digits;
  const bool big_endian = format.big_endian;
  char ending[WordFormat::kLongestEnding] = {};
  format.ending.copy(ending, sizeof(ending));
  const auto* word = static_cast<const std::uint8_t*>(piece.data);
  for (const auto* const end = word + piece.bytes / width * width; word != end; word += width) {
    if (digits > 0) to = put(put_hex(to, address++, digits), kAfterAddress);
    for (std::size_t i = 0; i < width; ++i) to = put_byte(to, word[big_endian ? i : width - 1 - i]);
    std::memcpy(to, ending, sizeof(ending));
    to += ending_length;
  }
  return to;
}

}  // namespace

Status WordFormat::check(std::size_t bytes) const {
  const bool is_sound = word_bytes > 0 && word_bytes <= kWidestWord && swapped_bytes > 0 &&
                        swapped_bytes <= 8 && bytes % swapped_bytes == 0 && address_digits >= 0 &&
                        address_digits <= 16 && ending.size() <= kLongestEnding;
  if (is_sound) return {};
  return Status::error(Code::bad_argument, "these are not words in a format that tdq has");
}

char* format_words(ConstBuffer piece, const WordFormat& format, Index address, char* to) {
  switch (format.word_bytes) {
    case 1:
      return format.address_digits == 0 ? put_byte_lines(piece, format.ending, to)
                                        : put_words<1>(piece, format, address, to);
    case 2: return put_words<2>(piece, format, address, to);
    case 4: return put_words<4>(piece, format, address, to);
    default: return put_words<0>(piece, format, address, to);
  }
}

char* format_decimal_bytes(ConstBuffer piece, bool is_signed, char* to) {
  const Spellings& spellings =
      is_signed ? spellings_by<std::int8_t, put_line>() : spellings_by<std::uint8_t, put_line>();
  const auto* const bytes = static_cast<const std::uint8_t*>(piece.data);
  for (std::size_t i = 0; i < piece.bytes; ++i) to = put_spelling(to, spellings[bytes[i]]);
  return to;
}

char* format_literals(ConstBuffer piece, DType dtype, char* to) {
  const StandardFloatMode mode;
  return with_number_type(dtype, [&](auto type) {
    using T = decltype(type);
    if constexpr (sizeof(T) == 1) {
      const Spellings& spellings = spellings_by<T, put_literal<T>>();
      const auto spell = [&](std::uint8_t byte) { return spellings[byte]; };
      return put_rows<std::uint8_t>(piece, to, spell, put_spelling);
    } else {
      return put_rows<T>(piece, to, [](T value) { return value; }, put_literal<T>);
    }
  });
}

}  // namespace tdq::detail
