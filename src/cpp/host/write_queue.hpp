#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "host/copy_ring.hpp"
#include "host/openmp.hpp"
#include "host/write_jobs.hpp"

namespace tdq::detail {

// Creates read-only files in the background. After a failure it skips the rest, and every call
// reports that failure. One thread at a time may call it.
//
// Large files go first. Small ones and links hold little memory, so they wait for a thread that
// would otherwise be idle. Wherever the caller has to wait, it writes too.
class WriteQueue {
 public:
  // Adding waits while more than `capacity` bytes are still to be written.
  explicit WriteQueue(std::size_t capacity);
  WriteQueue(const WriteQueue&) = delete;
  WriteQueue& operator=(const WriteQueue&) = delete;
  // Drops what is not finished.
  ~WriteQueue();

  // The contents must stay as they are while the queue `borrows` them, at most until `give_back`.
  Status write(std::string path, ConstBuffer contents);
  // These must stay only until `repay`.
  Status lend(std::string path, ConstBuffer contents);
  Status link(std::string existing, std::string path);

  // Calls `task`, which must not throw. Meanwhile an OpenMP thread writes, if it would only spin.
  void run_beside(const std::function<void()>& task);
  // Whether OpenMP threads have written beside this thread, and so may be spinning now.
  bool has_team() const { return leader_ == std::this_thread::get_id(); }

  bool borrows(ConstBuffer memory) const;
  Status repay();
  Status give_back();
  // Returns when every file is there.
  Status wait();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Job = WriteJobs::Job;

  Status add(Job job);
  std::size_t backlog() const;
  void wake_above(std::size_t bytes);
  void serve();
  template <class Condition>
  Status work_until(Lock& lock, const Condition& is_done, std::size_t step_bytes = SIZE_MAX);
  bool do_step(Lock& lock, std::size_t step_bytes);
  void announce();

  const std::size_t capacity_;
  const OpenMpTeam team_;
  CopyRing copies_;
  bool has_seen_large_loan_ = false;
  bool is_in_team_ = false;
  std::thread::id leader_;
  mutable std::mutex mutex_;
  std::condition_variable woken_;
  std::condition_variable changed_;
  std::atomic<unsigned> changes_{0};  // for threads that watch without the lock
  WriteJobs jobs_;
  bool is_serving_ = false;
  bool is_closing_ = false;
  int caller_core_ = -1;
  Status status_;
  std::thread thread_;
};

}  // namespace tdq::detail
