#pragma once

#include <atomic>
#include <mutex>
#include <unordered_set>

#include "tdq/executor.hpp"
#include "tdq/file.hpp"

namespace tdq::detail {

// Runs tasks on the thread pool, and releases the pages of the files that it watches as the work
// goes on. So a kernel streams from one mapped file to another in bounded memory, in any layout.
class PageLimiter final : public Executor {
 public:
  // Set on a thread while it dumps: the other cores then have the model and the files to do.
  static inline thread_local bool is_writing = false;

  void run(Index count, Callback<Index> task, Direction direction) override {
    (count < kTasksWorthSharing && is_writing ? serial_executor() : default_executor())
        .run(count, task, direction);
  }

  void run_short(Index count, Callback<Index> task, Direction direction) override {
    (is_writing ? serial_executor() : default_executor()).run_short(count, task, direction);
  }

  void advance(Index elements) override {
    if (!is_watching_.load(std::memory_order_relaxed)) return;
    if (since_release_.fetch_add(elements) + elements < kElementsBetweenReleases) return;
    since_release_.store(0);
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const MappedFile* file : files_) file->release_pages();
  }

  void watch(const MappedFile& file) {
    const std::lock_guard<std::mutex> lock(mutex_);
    files_.insert(&file);
    is_watching_.store(true);
  }

  void forget(const MappedFile& file) {
    const std::lock_guard<std::mutex> lock(mutex_);
    files_.erase(&file);
    is_watching_.store(!files_.empty());
  }

 private:
  static constexpr Index kTasksWorthSharing = 64;
  // At most 128 MiB of float64 in, and half as much out.
  static constexpr Index kElementsBetweenReleases = Index{1} << 24;

  std::mutex mutex_;
  std::unordered_set<const MappedFile*> files_;
  std::atomic<bool> is_watching_{false};
  std::atomic<Index> since_release_{0};
};

}  // namespace tdq::detail
