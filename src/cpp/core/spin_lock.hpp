#pragma once

#include <atomic>

namespace tdq::detail {

// Guards the short merge at the end of a task, where there may be no operating system to sleep in.
class SpinLock {
 public:
  template <class Function>
  void with(const Function& function) {
    while (held_.test_and_set(std::memory_order_acquire)) {
    }
    function();
    held_.clear(std::memory_order_release);
  }

 private:
  std::atomic_flag held_ = ATOMIC_FLAG_INIT;
};

}  // namespace tdq::detail
