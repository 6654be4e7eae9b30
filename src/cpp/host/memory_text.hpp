// Bytes as the text of memory files and C arrays. Each call formats one piece into room that the
// caller has made, and returns the end of the text. Room for 32 characters a byte, and 64 more, is
// enough.
#pragma once

#include <string>

#include "tdq/status.hpp"
#include "tdq/view.hpp"

namespace tdq::detail {

// A line for each word: any address and " : ", the word in hex, and the ending.
struct WordFormat {
  std::size_t word_bytes = 1;
  bool big_endian = false;
  std::size_t swapped_bytes = 1;  // the size of elements whose bytes are to be reversed beforehand
  int address_digits = 0;
  std::string ending = "\n";  // of at most kLongestEnding characters

  static constexpr std::size_t kLongestEnding = 2;
  static constexpr std::size_t kWidestWord = std::size_t{8} << 10;
  Status check(std::size_t bytes) const;
};

// The piece holds whole words, the first of which has this address.
char* format_words(ConstBuffer piece, const WordFormat& format, Index address, char* to);

// A line for each int8 or uint8.
char* format_decimal_bytes(ConstBuffer piece, bool is_signed, char* to);

// Literals with commas, in rows, that a C99 compiler reads back exactly. Signed integers are
// decimal, and the rest hex. Floats must be finite.
char* format_literals(ConstBuffer piece, DType dtype, char* to);

}  // namespace tdq::detail
