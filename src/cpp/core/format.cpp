#include "core/format.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

namespace tdq::detail {
namespace {

class Writer {
 public:
  Writer(char* to, std::size_t room) : to_(to), room_(room) {}

  void put(char letter) {
    if (length_ + 1 < room_) to_[length_++] = letter;
  }

  // A negative limit is none.
  void put_text(const char* text, int limit = -1) {
    for (int i = 0; i != limit && text[i] != '\0'; ++i) put(text[i]);
  }

  // The last `decimals` digits go after a point.
  void put_digits(unsigned long long value, int decimals = 0) {
    char digits[24];
    int count = 0;
    for (; value != 0 || count <= decimals; value /= 10)
      digits[count++] = static_cast<char>('0' + value % 10);
    while (count > 0) {
      if (count == decimals) put('.');
      put(digits[--count]);
    }
  }

  void put_signed(long long value) {
    const auto bits = static_cast<unsigned long long>(value);
    if (value < 0) put('-');
    put_digits(value < 0 ? 0 - bits : bits);
  }

  // Scaling rounds, so a value within a few last bits of a tie may go the other way than printf's.
  void put_real(double value, int precision) {
    if (std::signbit(value)) put('-');
    value = std::fabs(value);
    if (!std::isfinite(value)) return put_text(std::isnan(value) ? "nan" : "inf");
    int exponent = 0;
    for (; value >= 10; ++exponent) value /= 10;
    for (; value != 0 && value < 1; --exponent) value *= 10;
    unsigned long long one = 1;
    for (int i = 1; i < precision; ++i) one *= 10;
    auto digits = static_cast<unsigned long long>(std::rint(value * static_cast<double>(one)));
    if (digits == 10 * one) {
      digits = one;
      ++exponent;
    }
    const bool is_scientific = exponent < -4 || exponent >= precision;
    int decimals = precision - 1 - (is_scientific ? 0 : exponent);
    for (; decimals > 0 && digits % 10 == 0; digits /= 10) --decimals;
    put_digits(digits, decimals);
    if (!is_scientific) return;
    put_text(exponent < 0 ? "e-" : "e+");
    if (std::abs(exponent) < 10) put('0');
    put_signed(std::abs(exponent));
  }

  std::size_t finish() {
    to_[length_] = '\0';
    return length_;
  }

 private:
  char* to_;
  std::size_t room_;
  std::size_t length_ = 0;
};

}  // namespace

std::size_t format_without_heap(char* to, std::size_t room, const char* text,
                                std::va_list arguments) {
  Writer writer(to, room);
  for (; *text != '\0'; ++text) {
    const bool is_marked = *text == '%';
    if (is_marked) ++text;
    if (!is_marked || *text == '%') {
      writer.put(*text);
      continue;
    }
    int precision = -1;
    if (text[0] == '.' && text[1] == '*') {
      precision = va_arg(arguments, int);
      text += 2;
    } else if (text[0] == '.') {
      for (precision = 0, ++text; *text >= '0' && *text <= '9'; ++text)
        precision = 10 * precision + (*text - '0');
    }
    const std::size_t letters = std::strspn(text, "lz");
    const std::size_t named_size = *text == 'z' ? sizeof(std::size_t) : sizeof(long);
    const bool is_wide = letters == 2 || (letters == 1 && named_size > sizeof(int));
    text += letters;
    switch (*text) {
      case 'c': writer.put(static_cast<char>(va_arg(arguments, int))); break;
      case 's': writer.put_text(va_arg(arguments, const char*), precision); break;
      case 'd':
        writer.put_signed(is_wide ? va_arg(arguments, long long) : va_arg(arguments, int));
        break;
      case 'u':
        writer.put_digits(is_wide ? va_arg(arguments, unsigned long long)
                                  : va_arg(arguments, unsigned));
        break;
      case 'g':
        writer.put_real(va_arg(arguments, double),
                        precision < 0 ? 6 : std::clamp(precision, 1, 15));
        break;
      default: return writer.finish();
    }
  }
  return writer.finish();
}

std::size_t format_list(char* to, std::size_t room, const char* text, std::va_list arguments) {
#if defined(TDQ_BARE_METAL)
  return format_without_heap(to, room, text, arguments);
#else
  std::vsnprintf(to, room, text, arguments);
  return std::strlen(to);
#endif
}

std::size_t format(char* to, std::size_t room, const char* text, ...) {
  std::va_list arguments;
  va_start(arguments, text);
  const std::size_t length = format_list(to, room, text, arguments);
  va_end(arguments);
  return length;
}

}  // namespace tdq::detail
