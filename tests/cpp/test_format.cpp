// The formatter of bare-metal builds against the C library's.
#include <climits>
#include <cmath>
#include <random>

#include "core/format.hpp"
#include "support.hpp"

namespace {

TDQ_PRINTF(2, 3) void check_format(std::size_t room, const char* text, ...) {
  std::va_list arguments;
  char expected[100];
  va_start(arguments, text);
  std::vsnprintf(expected, room, text, arguments);
  va_end(arguments);
  const Guarded found(room, true);
  auto* const letters = reinterpret_cast<char*>(found.data());
  va_start(arguments, text);
  const std::size_t length = tdq::detail::format_without_heap(letters, room, text, arguments);
  va_end(arguments);
  context = std::string(letters) + " for " + expected;
  CHECK(std::strcmp(letters, expected) == 0 && length == std::strlen(expected));
}

}  // namespace

int main() {
  for (std::size_t room = 1; room <= 100; ++room) {
    check_format(room, "%d%% %lld %llu %zu %ld %u", INT_MIN, LLONG_MIN, ULLONG_MAX, SIZE_MAX, -1L,
                 0U);
    check_format(room, "'%c' '%s' '%.3s' '%.40s' '%.*s'", 'C', "", "NCHW", "NHWC", 2, "16c");
  }
  for (const double value : {0.0, -0.0, 0.5, 100000.0, 999999.7, 1e-4, 9e-5, 5e-324, 1e308,
                             HUGE_VAL, -HUGE_VAL, std::nan("")})
    check_format(100, "%g %.9g", value, value);
  std::mt19937_64 random_bits(3);
  for (int i = 0; i < 5000; ++i) {
    const auto mantissa = static_cast<double>(random_bits() >> 11);
    check_format(100, "%g", std::ldexp(mantissa, static_cast<int>(random_bits() % 200) - 150));
  }
}
