#include "host/write_queue.hpp"

#include <algorithm>

#include "host/cores.hpp"

namespace tdq::detail {
namespace {

// Counted against the capacity, so that the number of tiny jobs is bounded too.
constexpr std::size_t kJobOverhead = 4096;
// Waking the thread costs about as much as creating a file, so it is woken for several at once.
constexpr std::size_t kWorthWaking = 32 * kJobOverhead;

}  // namespace

WriteQueue::WriteQueue(std::size_t capacity) : capacity_(capacity), thread_([this] { serve(); }) {}

WriteQueue::~WriteQueue() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    is_closing_ = true;
  }
  added_.notify_one();
  thread_.join();
}

Status WriteQueue::write(std::string path, ConstBuffer contents) {
  return add({std::move(path), {}, contents});
}

Status WriteQueue::link(std::string existing, std::string path) {
  return add({std::move(path), std::move(existing), {}});
}

Status WriteQueue::wait() {
  std::unique_lock<std::mutex> lock(mutex_);
  added_.notify_one();
  progressed_.wait(lock, [this] { return jobs_.empty(); });
  return status_;
}

Index WriteQueue::finished() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return finished_;
}

std::size_t WriteQueue::pending_bytes() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return pending_bytes_;
}

Status WriteQueue::add(Job job) {
  std::unique_lock<std::mutex> lock(mutex_);
  pending_bytes_ += job.contents.bytes + kJobOverhead;
  jobs_.push_back(std::move(job));
  caller_core_ = current_core();
  if (pending_bytes_ > std::min(kWorthWaking, capacity_)) added_.notify_one();
  progressed_.wait(lock, [this] { return pending_bytes_ <= capacity_; });
  return status_;
}

void WriteQueue::serve() {
  std::unique_lock<std::mutex> lock(mutex_);
  for (;;) {
    added_.wait(lock, [this] { return is_closing_ || !jobs_.empty(); });
    if (is_closing_) return;
    const Job& job = jobs_.front();
    if (status_.ok()) {
      const int caller_core = caller_core_;
      lock.unlock();
      leave_core(caller_core);
      const Status status = job.existing.empty()
                                ? write_file(job.path.c_str(), job.contents, true)
                                : link_file(job.existing.c_str(), job.path.c_str());
      lock.lock();
      status_ = status;
    }
    pending_bytes_ -= job.contents.bytes + kJobOverhead;
    jobs_.pop_front();
    ++finished_;
    progressed_.notify_all();
  }
}

}  // namespace tdq::detail
