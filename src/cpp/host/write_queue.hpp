#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "host/openmp.hpp"
#include "tdq/file.hpp"

namespace tdq::detail {

// Creates read-only files in the background, in order. After a failure it skips the rest, and
// every call reports that failure. One thread at a time may call it.
class WriteQueue {
 public:
  // Adding waits while more than `capacity` bytes are still to be written.
  explicit WriteQueue(std::size_t capacity);
  WriteQueue(const WriteQueue&) = delete;
  WriteQueue& operator=(const WriteQueue&) = delete;
  // Drops what has not been started.
  ~WriteQueue();

  // The contents must stay as they are until finished() has counted this job.
  Status write(std::string path, ConstBuffer contents);
  Status link(std::string existing, std::string path);
  // Calls `task`, which must not throw, while another thread writes. What the task lends is
  // written first, and needs to last only until this returns.
  Status run_beside(const std::function<void()>& task);
  Status lend(std::string path, ConstBuffer contents);
  Status wait();

  Index finished() const;
  std::size_t pending_bytes() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Job {
    std::string path;
    std::string existing;  // empty unless this is a link
    ConstBuffer contents;
  };

  Status add(Job job);
  void serve();
  void work_until(const std::atomic<bool>& is_done);
  bool has_work() const;
  void do_next(Lock& lock);
  void perform(const Job& job, Lock& lock);
  void announce();

  const std::size_t capacity_;
  const OpenMpTeam team_;
  mutable std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable progressed_;
  std::atomic<unsigned> changes_{0};  // for threads that watch without the lock
  std::deque<Job> jobs_;
  bool is_first_taken_ = false;
  Job loan_;
  bool is_loan_waiting_ = false;
  std::atomic<bool> is_loan_repaid_{true};
  bool has_team_ = false;
  std::size_t pending_bytes_ = 0;
  Index finished_ = 0;
  int caller_core_ = -1;
  bool is_closing_ = false;
  Status status_;
  std::thread thread_;
};

}  // namespace tdq::detail
