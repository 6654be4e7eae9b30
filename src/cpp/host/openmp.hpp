#pragma once

#include <functional>

namespace tdq::detail {

// The OpenMP threads of a framework that the process has loaded, such as torch.
//
// Between two ops they spin. Where they fill every core, a thread of ours would take turns with one
// of them, and hold up the next op whenever it had the turn. So work is given to them instead.
class OpenMpTeam {
 public:
  // Links to nothing: the runtime is looked up among those already loaded.
  OpenMpTeam();

  // Whether this thread's team fills every core.
  bool is_worth_joining() const;
  // Calls `lead` on this thread and `help` on another one, if there is one. Neither may throw.
  void run(const std::function<void()>& lead, const std::function<void()>& help) const;

 private:
  void (*parallel_)(void (*)(void*), void*, unsigned, unsigned) = nullptr;
  int (*max_threads_)() = nullptr;
  int (*thread_number_)() = nullptr;
  int cores_ = 0;
  [[maybe_unused]] int process_ = 0;
};

}  // namespace tdq::detail
