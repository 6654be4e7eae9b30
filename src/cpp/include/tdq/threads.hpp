// The thread pool behind default_executor(). Needs an operating system.
#pragma once

#include "tdq/status.hpp"

namespace tdq {

inline constexpr int kMaxThreads = 256;

// Counts the caller. It starts as TDQ_NUM_THREADS, or else the process's cores, up to 16.
int num_threads();
Status set_num_threads(int count);

// Reports a TDQ_ISA or TDQ_NUM_THREADS that could not be obeyed.
Status check_environment();

}  // namespace tdq
