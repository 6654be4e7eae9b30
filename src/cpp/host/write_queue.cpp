#include "host/write_queue.hpp"

#include <chrono>
#include <utility>

#include "host/cores.hpp"

namespace tdq::detail {
namespace {

constexpr auto kLent = WriteJobs::kLent;
constexpr auto kLarge = WriteJobs::kLarge;
constexpr auto kSmall = WriteJobs::kSmall;

constexpr std::size_t kSmallBytes = std::size_t{64} << 10;
// This much of large files evens out a model's bursts, and more gains nothing.
constexpr std::size_t kLargeBacklog = CopyRing::kBytes;
// Waking the thread costs about as much as creating a file, so it is woken for several at once.
constexpr std::size_t kWorthWaking = std::size_t{128} << 10;
// While OpenMP's threads do the writing, it is woken only if they fall this far behind.
constexpr std::size_t kTeamBacklog = 2 * kLargeBacklog;
// The model cannot go on until the team's writer has ended its step.
constexpr std::size_t kTeamStep = std::size_t{128} << 10;
// Longer than most writes to the page cache.
constexpr std::chrono::milliseconds kSpinTime{5};

}  // namespace

template <class Condition>
Status WriteQueue::work_until(Lock& lock, const Condition& is_done, std::size_t step_bytes) {
  while (!is_done()) {
    if (do_step(lock, step_bytes)) continue;
    const auto has_changed = [this, seen = changes_.load()] { return changes_ != seen; };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    lock.unlock();
    while (!has_changed() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    while (!lock.try_lock()) std::this_thread::yield();
    changed_.wait(lock, has_changed);
  }
  return status_;
}

WriteQueue::WriteQueue(std::size_t capacity) : capacity_(capacity), thread_([this] { serve(); }) {}

WriteQueue::~WriteQueue() {
  bring_to_this_core(thread_);
  {
    const Lock lock(mutex_);
    is_closing_ = true;
    announce();
  }
  woken_.notify_one();
  thread_.join();
}

Status WriteQueue::write(std::string path, ConstBuffer contents) {
  if (contents.bytes < kSmallBytes) {
    const auto* const first = static_cast<const char*>(contents.data);
    return add({kSmall, std::move(path), {}, {first, first + contents.bytes}});
  }
  if (backlog() <= kLargeBacklog) return add({kLarge, std::move(path), contents});
  // The caller has these contents in its cache, so it does best to write them itself.
  const Status status = Job{kLarge, std::move(path), contents}.advance(SIZE_MAX);
  const Lock lock(mutex_);
  if (status_.ok()) status_ = status;
  return status_;
}

Status WriteQueue::lend(std::string path, ConstBuffer contents) {
  if (contents.bytes < kSmallBytes) return write(std::move(path), contents);
  has_seen_large_loan_ = true;
  const std::size_t waiting = backlog();
  if (waiting == 0) copies_.rewind();
  // A copy takes a fraction of the time of a write, which has to get new pages.
  if (waiting + contents.bytes <= kLargeBacklog) {
    const ConstBuffer place = copies_.place_for(contents.bytes);
    if (place.data != nullptr && !borrows(place))
      return add({kLarge, std::move(path), copies_.copy(contents)});
  }
  return add({kLent, std::move(path), contents});
}

Status WriteQueue::link(std::string existing, std::string path) {
  return add({kSmall, std::move(path), {}, {}, std::move(existing)});
}

void WriteQueue::run_beside(const std::function<void()>& task) {
  // A model of small tensors may never start the team, after which a forked child would hang.
  if (is_in_team_ || !has_seen_large_loan_ || !team_.is_worth_joining()) return task();
  bool is_over = false;
  const auto lead = [&] {
    task();
    const Lock lock(mutex_);
    is_over = true;
    announce();
  };
  const auto help = [&] {
    Lock lock(mutex_);
    if (jobs_.bytes() <= kTeamBacklog) is_serving_ = false;
    static_cast<void>(work_until(lock, [&] { return is_over; }, kTeamStep));
  };
  leader_ = std::this_thread::get_id();
  is_in_team_ = true;
  team_.run(lead, help);
  is_in_team_ = false;
}

bool WriteQueue::borrows(ConstBuffer memory) const {
  const Lock lock(mutex_);
  return jobs_.borrows(memory);
}

Status WriteQueue::repay() {
  Lock lock(mutex_);
  return work_until(lock, [this] { return jobs_.bytes(kLent) == 0; });
}

Status WriteQueue::give_back() {
  Lock lock(mutex_);
  return work_until(lock, [this] { return jobs_.bytes(kLent) + jobs_.bytes(kLarge) == 0; });
}

Status WriteQueue::wait() {
  Lock lock(mutex_);
  if (!is_in_team_) wake_above(kWorthWaking);
  return work_until(lock, [this] { return jobs_.bytes() == 0; });
}

Status WriteQueue::add(Job job) {
  Lock lock(mutex_);
  jobs_.add(std::move(job));
  announce();
  wake_above(is_in_team_ ? kTeamBacklog + jobs_.bytes(kLent) : kWorthWaking);
  return work_until(lock, [this] { return jobs_.bytes() - jobs_.bytes(kLent) <= capacity_; });
}

std::size_t WriteQueue::backlog() const {
  const Lock lock(mutex_);
  return jobs_.bytes(kLarge);
}

void WriteQueue::wake_above(std::size_t bytes) {
  if (is_serving_ || jobs_.bytes() <= bytes) return;
  is_serving_ = true;
  caller_core_ = current_core();
  woken_.notify_one();
}

void WriteQueue::serve() {
  for (Lock lock(mutex_); !is_closing_; is_serving_ = false) {
    woken_.wait(lock, [this] { return is_closing_ || is_serving_; });
    const int caller_core = caller_core_;
    lock.unlock();
    leave_core(caller_core);
    lock.lock();
    static_cast<void>(
        work_until(lock, [this] { return is_closing_ || !is_serving_ || jobs_.bytes() == 0; }));
  }
}

bool WriteQueue::do_step(Lock& lock, std::size_t step_bytes) {
  Job* const job = jobs_.start();
  if (job == nullptr) return false;
  const bool is_wanted = status_.ok();
  if (is_wanted) {
    lock.unlock();
    const Status status = job->advance(job->kind == kLent ? SIZE_MAX : step_bytes);
    lock.lock();
    if (status_.ok()) status_ = status;
  }
  jobs_.stop(job, is_wanted && job->writer.is_midway());
  announce();
  return true;
}

void WriteQueue::announce() {
  ++changes_;
  changed_.notify_all();
}

}  // namespace tdq::detail
