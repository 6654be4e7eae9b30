#pragma once

namespace tdq::detail {

// The cores that this process may use.
int count_cores();

// -1 where the system does not say.
int current_core();

// Moves this thread off the core, if it is on it.
// In a virtual machine Linux often wakes a worker on its caller's core, since the idle ones look
// busy to it, and a worker that keeps going back to sleep is never moved.
void leave_core(int core);

}  // namespace tdq::detail
