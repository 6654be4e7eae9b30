#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "tdq/file.hpp"

namespace tdq::detail {

// Creates read-only files on a thread of its own, in order. After a failure it skips the rest, and
// every call reports that failure.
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
  Status wait();

  Index finished() const;
  std::size_t pending_bytes() const;

 private:
  struct Job {
    std::string path;
    std::string existing;  // empty unless this is a link
    ConstBuffer contents;
  };

  Status add(Job job);
  void serve();

  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable progressed_;
  std::deque<Job> jobs_;
  std::size_t pending_bytes_ = 0;
  Index finished_ = 0;
  int caller_core_ = -1;
  bool is_closing_ = false;
  Status status_;
  std::thread thread_;
};

}  // namespace tdq::detail
