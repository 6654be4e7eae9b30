// Jobs too short to wake a thread for, which the pool shares only in a loop.
#include <atomic>
#include <chrono>
#include <thread>

#include "support.hpp"

namespace {

// Returns how many of the tasks ran on another thread.
int run_short_job() {
  constexpr int kTasks = 8;
  const std::thread::id caller = std::this_thread::get_id();
  int runs[kTasks] = {};
  std::atomic<int> shared{0};
  const auto task = [&](tdq::Index index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // MinGW skips a shorter sleep
    ++runs[index];
    if (std::this_thread::get_id() != caller) ++shared;
  };
  tdq::default_executor().run_short(kTasks, task, tdq::Direction::backwards);
  for (const int count : runs) CHECK(count == 1);
  return shared;
}

}  // namespace

int main() {
  CHECK_OK(tdq::set_num_threads(2));
  CHECK(run_short_job() == 0);
  int shared = 0;
  for (int job = 0; job < 200 && shared < 20; ++job) shared += run_short_job();
  CHECK(shared >= 20);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  CHECK(run_short_job() == 0);
}
