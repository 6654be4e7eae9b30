#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "core/checks.hpp"
#include "core/float_mode.hpp"
#include "host/numbers.hpp"
#include "tdq/text.hpp"

namespace tdq {
namespace {

using namespace detail;

constexpr std::size_t kPieceBytes = std::size_t{1} << 17;

bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

// Whether a line that starts here is a heading of the indented format.
bool is_heading(std::string_view line) {
  if (line[0] < 'B' || line[0] > 'S') return false;
  if (line.substr(0, 9) == "Shape is ") return true;
  if (line.substr(0, 6) != "Batch " && line.substr(0, 8) != "Channel ") return false;
  const std::size_t colon = line.find_first_not_of(" 0123456789", line.find(' '));
  return colon != std::string_view::npos && line[colon] == ':';
}

// Calls visit(word) for each value until it returns false.
template <class Visit>
void each_word(std::string_view text, const Visit& visit) {
  for (std::size_t at = 0; at < text.size();) {
    if (is_space(text[at])) {
      ++at;
    } else if (is_heading(text.substr(at))) {
      at = text[at] == 'S' ? text.find_first_of("\r\n", at) : text.find(':', at) + 1;
    } else {
      const std::size_t begin = at;
      while (at < text.size() && !is_space(text[at])) ++at;
      if (!visit(text.substr(begin, at - begin))) return;
    }
  }
}

// Text cut at line ends, and where each piece's values start.
struct Pieces {
  std::vector<std::string_view> texts;
  std::vector<Index> starts;

  Pieces(std::string_view text, Executor& executor) {
    while (!text.empty()) {
      texts.push_back(text.substr(0, text.find('\n', kPieceBytes)));
      text.remove_prefix(texts.back().size());
    }
    starts.resize(texts.size() + 1);
    each(executor, [&](std::size_t piece) {
      Index count = 0;
      each_word(texts[piece], [&](std::string_view /*word*/) { return ++count != 0; });
      starts[piece + 1] = count;
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
  }

  template <class Task>
  void each(Executor& executor, const Task& task) const {
    executor.run(
        static_cast<Index>(texts.size()),
        [&](Index piece) { task(static_cast<std::size_t>(piece)); }, Direction::forwards);
  }
};

template <class T>
bool parse(std::string_view word, T& value) {
  if (word.size() > 1 && word[0] == '+' && word[1] != '-') word.remove_prefix(1);
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  if (stop == end && error == std::errc()) return true;
  if constexpr (!std::is_same_v<T, double>) {
    // An integer written as 3.000 or 3e2, or a number too small for a float32.
    double wide = 0;
    if (!parse(word, wide)) return false;
    constexpr double kExact = 0x1p53;
    using Limits = std::numeric_limits<T>;
    const bool fits = std::is_floating_point_v<T>
                          ? std::fabs(wide) < 1
                          : wide == std::floor(wide) && std::fabs(wide) < kExact &&
                                wide >= static_cast<double>(Limits::lowest()) &&
                                wide <= static_cast<double>(Limits::max());
    if (fits) value = static_cast<T>(wide);
    return fits;
  }
  return false;
}

// Returns the first word that is no value of the dtype, or an empty one.
template <class T>
std::string_view parse_piece(std::string_view text, bool is_bool, Byte* out) {
  const StandardFloatMode mode;
  std::string_view bad;
  each_word(text, [&](std::string_view word) {
    T value = 0;
    if (!parse(word, value) || (is_bool && value > 1)) bad = word;
    std::memcpy(out, &value, sizeof value);
    out += sizeof value;
    return bad.empty();
  });
  return bad;
}

Status report(std::string_view text, std::string_view word, DType dtype) {
  std::string shown(word.substr(0, 40));
  std::replace_if(
      shown.begin(), shown.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  const char* hint = "";
  if (word.find_first_of(",;") != std::string_view::npos) {
    hint = ": separate values with white space, and write decimals with a point";
  } else if (std::any_of(word.begin(), word.end(),
                         [](unsigned char letter) { return letter > 127; })) {
    hint = ": it has a character outside ASCII, such as a no-break space or a typeset minus";
  }
  return Status::error(Code::bad_argument, "line %lld holds '%s', which is no %s value%s",
                       printable(1 + std::count(text.data(), word.data(), '\n')), shown.c_str(),
                       name_of(dtype), hint);
}

}  // namespace

Index count_text_values(std::string_view text, Executor& executor) {
  return Pieces(text, executor).starts.back();
}

Status parse_text(std::string_view text, DType dtype, Buffer out, Executor& executor) {
  if (dtype > DType::boolean || dtype == DType::float16 || dtype == DType::bfloat16) {
    return Status::error(Code::bad_dtype, "text cannot be read as %s: read it as float32",
                         name_of(dtype));
  }
  const Pieces pieces(text, executor);
  const Index count = pieces.starts.back();
  TDQ_TRY(check_output(out, count * size_of(dtype), dtype, {count}, {text.data(), text.size()}));
  std::vector<std::string_view> bad_words(pieces.texts.size());
  pieces.each(executor, [&](std::size_t piece) {
    Byte* const values = static_cast<Byte*>(out.data) + pieces.starts[piece] * size_of(dtype);
    bad_words[piece] = with_number_type(dtype, [&](auto type) {
      return parse_piece<decltype(type)>(pieces.texts[piece], dtype == DType::boolean, values);
    });
  });
  for (const std::string_view word : bad_words) {
    if (!word.empty()) return report(text, word, dtype);
  }
  return {};
}

}  // namespace tdq
