#pragma once

#include <thread>

namespace tdq::detail {

// The cores that this process may use.
int count_cores();

// -1 where the system does not say.
int current_core();

// Moves this thread off the core, if it is on it.
// In a virtual machine Linux often wakes a worker on its caller's core, since the idle ones look
// busy to it, and a worker that keeps going back to sleep is never moved.
void leave_core(int core);

// Gives this core to a thread that the caller is about to wait for. Its own may be held for
// milliseconds by a framework's spinning thread.
void bring_to_this_core(std::thread& thread);

}  // namespace tdq::detail
