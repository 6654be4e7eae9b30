#include "tdq/executor.hpp"

namespace tdq {

void Executor::run(Index count, Callback<Index> task, Direction direction) {
  for (Index i = 0; i < count; ++i) task(direction == Direction::forwards ? i : count - 1 - i);
}

Executor& serial_executor() {
  static struct Serial final : Executor {
  } serial;
  return serial;
}

#ifdef TDQ_BARE_METAL
Executor& default_executor() { return serial_executor(); }
#endif

}  // namespace tdq
