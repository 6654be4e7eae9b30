// Prints the digest, if every instruction set, thread count and rounding mode gives the same one.
#include <cfenv>

#include "../cpp/support.hpp"
#include "digest.hpp"
#include "stack.hpp"

namespace {

std::string digest() {
  std::string text;
  CHECK_OK(print_digest([&](const char* piece) { text += piece; }));
  return text;
}

}  // namespace

int main() {
  const std::string first = digest();
  std::fputs(first.c_str(), stdout);
  for (int isa = 0; isa < tdq::isa_count(); ++isa) {
    CHECK_OK(tdq::set_isa(tdq::isa_name(isa)));
    CHECK_OK(tdq::set_num_threads(3));
    std::fesetround(FE_UPWARD);
    context = digest();
    std::fesetround(FE_TONEAREST);
    CHECK(context == first);

    CHECK_OK(tdq::set_num_threads(1));
    const StackGauge gauge;
    context = digest();
    CHECK(context == first);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    std::fprintf(stderr, "%s used %zu bytes of stack\n", tdq::active_isa(), gauge.bytes_used());
    CHECK(gauge.bytes_used() <= kStackBytes);
#endif
  }
}
