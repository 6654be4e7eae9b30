#include "../digest.hpp"
#include "../stack.hpp"
#include "board.h"

int run() {
  const StackGauge gauge;
  const tdq::Status status = print_digest([](const char* piece) { print(piece); });
  const std::size_t used = gauge.bytes_used();
  print(status.message());
  print(tdq::Status::error({}, "used %zu bytes of stack\n", used).message());
  return status.ok() && used <= kStackBytes ? 1 : 0;
}
