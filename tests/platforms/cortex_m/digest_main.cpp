#include "../digest.hpp"
#include "../stack.hpp"
#include "board.h"

int run() {
  const StackGauge gauge;
  tdq::Status status = print_digest([](const char* piece) { print(piece); });
  if (const std::size_t used = gauge.bytes_used(); status.ok() && used > kStackBytes)
    status = tdq::Status::error(tdq::Code::system, "%zu bytes of stack were used", used);
  print(status.message());
  return status.ok() ? 1 : 0;
}
