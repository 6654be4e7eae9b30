#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "host/text_file.hpp"

namespace tdq::detail {

// Formats and writes files on threads of its own, in any order. The caller joins in when they fall
// behind, and at the end. After a failure the rest are skipped, and every call reports it.
class TextQueue {
 public:
  TextQueue(int helpers, Executor& executor);
  TextQueue(const TextQueue&) = delete;
  TextQueue& operator=(const TextQueue&) = delete;
  // Drops what has not been started.
  ~TextQueue();

  // What the file's parts point to must stay as it is until take_written() has given its path.
  Status add(TextFile file);
  Status finish();
  std::vector<std::string> take_written();

 private:
  void serve();
  void write_next(TextWriter& writer, std::unique_lock<std::mutex>& lock);

  Executor& executor_;
  TextWriter callers_writer_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable progressed_;
  std::deque<TextFile> waiting_;
  std::size_t waiting_bytes_ = 0;
  int begun_ = 0;
  std::vector<std::string> written_;
  int caller_core_ = -1;
  bool is_closing_ = false;
  Status status_;
  std::vector<std::thread> helpers_;
};

}  // namespace tdq::detail
