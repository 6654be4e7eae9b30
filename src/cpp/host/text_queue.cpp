#include "host/text_queue.hpp"

#include <system_error>
#include <utility>

#include "host/cores.hpp"

namespace tdq::detail {
namespace {

// What creating a file counts as, so that the number of small ones is bounded too.
constexpr std::size_t kFileBytes = std::size_t{16} << 10;
constexpr std::size_t kWorthWaking = 16 * kFileBytes;
constexpr std::size_t kMostWaiting = std::size_t{64} << 20;

}  // namespace

TextQueue::TextQueue(int helpers, Executor& executor)
    : executor_(executor), callers_writer_(executor) {
  try {
    for (int i = 0; i < helpers; ++i) helpers_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the caller does their share
  }
}

TextQueue::~TextQueue() {
  std::unique_lock<std::mutex> lock(mutex_);
  is_closing_ = true;
  lock.unlock();
  added_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

Status TextQueue::add(TextFile file) {
  std::unique_lock<std::mutex> lock(mutex_);
  waiting_bytes_ += kFileBytes + file.bytes;
  waiting_.push_back(std::move(file));
  caller_core_ = current_core();
  if (waiting_bytes_ >= kWorthWaking) added_.notify_one();
  // However large the files are, each helper may have its next one waiting.
  while (waiting_.size() > helpers_.size() && (waiting_bytes_ > kMostWaiting || helpers_.empty())) {
    write_next(callers_writer_, lock);
  }
  return status_;
}

Status TextQueue::finish() {
  std::unique_lock<std::mutex> lock(mutex_);
  while (!waiting_.empty()) write_next(callers_writer_, lock);
  progressed_.wait(lock, [this] { return begun_ == 0; });
  return status_;
}

std::vector<std::string> TextQueue::take_written() {
  const std::lock_guard<std::mutex> lock(mutex_);
  return std::exchange(written_, {});
}

void TextQueue::serve() {
  TextWriter writer(executor_);
  std::unique_lock<std::mutex> lock(mutex_);
  for (;;) {
    added_.wait(lock, [this] { return is_closing_ || !waiting_.empty(); });
    if (is_closing_) return;
    leave_core(caller_core_);
    write_next(writer, lock);
    progressed_.notify_one();
  }
}

void TextQueue::write_next(TextWriter& writer, std::unique_lock<std::mutex>& lock) {
  TextFile file = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= kFileBytes + file.bytes;
  if (!status_.ok()) return;
  ++begun_;
  lock.unlock();
  const Status status = writer.write(file);
  lock.lock();
  --begun_;
  if (status_.ok()) status_ = status;
  written_.push_back(std::move(file.path));
}

}  // namespace tdq::detail
