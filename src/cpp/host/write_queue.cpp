#include "host/write_queue.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "host/cores.hpp"

namespace tdq::detail {
namespace {

// Counted against the capacity, so that the number of tiny jobs is bounded too.
constexpr std::size_t kJobOverhead = 4096;
// Waking the thread costs about as much as creating a file, so it is woken for several at once.
constexpr std::size_t kWorthWaking = 32 * kJobOverhead;
// While OpenMP's threads do the writing, it is woken only if they fall this far behind.
constexpr std::size_t kTeamBacklog = std::size_t{2} << 20;
// Longer than most writes to the page cache.
constexpr std::chrono::milliseconds kSpinTime{5};

}  // namespace

WriteQueue::WriteQueue(std::size_t capacity) : capacity_(capacity), thread_([this] { serve(); }) {}

WriteQueue::~WriteQueue() {
  {
    const Lock lock(mutex_);
    is_closing_ = true;
  }
  added_.notify_one();
  thread_.join();
}

Status WriteQueue::write(std::string path, ConstBuffer contents) {
  return add({std::move(path), {}, contents});
}

Status WriteQueue::link(std::string existing, std::string path) {
  if (existing == loan_.path) work_until(is_loan_repaid_);
  return add({std::move(path), std::move(existing), {}});
}

Status WriteQueue::run_beside(const std::function<void()>& task) {
  std::atomic<bool> is_over{false};
  const auto lead = [&] {
    task();
    work_until(is_loan_repaid_);
    const Lock lock(mutex_);
    is_over = true;
    announce();
  };
  has_team_ = team_.is_worth_joining();
  if (has_team_) {
    team_.run(lead, [&] { work_until(is_over); });
  } else {
    lead();
  }
  const Lock lock(mutex_);
  return status_;
}

Status WriteQueue::lend(std::string path, ConstBuffer contents) {
  work_until(is_loan_repaid_);
  const Lock lock(mutex_);
  loan_ = {std::move(path), {}, contents};
  is_loan_waiting_ = true;
  is_loan_repaid_ = false;
  caller_core_ = current_core();
  announce();
  if (!has_team_) added_.notify_one();
  return status_;
}

Status WriteQueue::wait() {
  Lock lock(mutex_);
  while (!jobs_.empty()) {
    progressed_.wait(lock, [this] { return jobs_.empty() || has_work(); });
    if (has_work()) do_next(lock);
  }
  return status_;
}

Index WriteQueue::finished() const {
  const Lock lock(mutex_);
  return finished_;
}

std::size_t WriteQueue::pending_bytes() const {
  const Lock lock(mutex_);
  return pending_bytes_;
}

Status WriteQueue::add(Job job) {
  Lock lock(mutex_);
  pending_bytes_ += job.contents.bytes + kJobOverhead;
  jobs_.push_back(std::move(job));
  caller_core_ = current_core();
  announce();
  if (pending_bytes_ > std::min(has_team_ ? kTeamBacklog : kWorthWaking, capacity_))
    added_.notify_one();
  progressed_.wait(lock, [this] { return pending_bytes_ <= capacity_; });
  return status_;
}

void WriteQueue::serve() {
  Lock lock(mutex_);
  for (;;) {
    added_.wait(lock, [this] { return is_closing_ || has_work(); });
    if (is_closing_) return;
    const int caller_core = caller_core_;
    lock.unlock();
    leave_core(caller_core);
    lock.lock();
    if (has_work()) do_next(lock);
  }
}

void WriteQueue::work_until(const std::atomic<bool>& is_done) {
  for (Lock lock(mutex_); !is_done;) {
    if (has_work()) {
      do_next(lock);
      continue;
    }
    const auto has_changed = [this, seen = changes_.load()] { return changes_ != seen; };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    lock.unlock();
    while (!has_changed() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    while (!lock.try_lock()) std::this_thread::yield();
    progressed_.wait(lock, has_changed);
  }
}

bool WriteQueue::has_work() const {
  return is_loan_waiting_ || (!jobs_.empty() && !is_first_taken_);
}

void WriteQueue::do_next(Lock& lock) {
  if (std::exchange(is_loan_waiting_, false)) {
    perform(loan_, lock);
    is_loan_repaid_ = true;
  } else {
    is_first_taken_ = true;
    perform(jobs_.front(), lock);
    is_first_taken_ = false;
    pending_bytes_ -= jobs_.front().contents.bytes + kJobOverhead;
    jobs_.pop_front();
    ++finished_;
  }
  announce();
}

void WriteQueue::perform(const Job& job, Lock& lock) {
  if (!status_.ok()) return;
  lock.unlock();
  const Status status = job.existing.empty() ? write_file(job.path.c_str(), job.contents, true)
                                             : link_file(job.existing.c_str(), job.path.c_str());
  lock.lock();
  if (status_.ok()) status_ = status;
}

void WriteQueue::announce() {
  ++changes_;
  progressed_.notify_all();
}

}  // namespace tdq::detail
