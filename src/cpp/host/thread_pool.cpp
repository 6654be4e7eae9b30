// A small pool for short jobs.
//
// The caller works too, and never waits for a worker to wake. Each thread starts on its own share
// of the tasks, so that two passes over a tensor meet the same cache, and then helps with the
// others'.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "host/cores.hpp"
#include "tdq/executor.hpp"
#include "tdq/isa.hpp"
#include "tdq/threads.hpp"

namespace tdq {
namespace {

using namespace detail;

constexpr int kDefaultThreadLimit = 16;  // memory is saturated well before this
// Long enough to bridge the calls of a loop, since waking costs as much as a 1 MiB tensor.
constexpr std::chrono::microseconds kSpinTime{100};
// A program's other threads may lose a spin time to workers that wake, so that is done seldom.
constexpr std::chrono::nanoseconds kPatience = 10 * kSpinTime;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <class Condition>
bool spin_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    relax();
  }
  return true;
}

// Threads that start meanwhile inherit the mask, and so leave signals to the program's own.
class BlockedSignals {
#if !defined(_WIN32)
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
#endif
};

constexpr auto kNoTask = [](Index /*task*/) {};

class Pool {
 public:
  // Returns false if the pool is taken, by another thread or by the task that is calling.
  bool try_run(int threads, Index count, Callback<Index> task, Direction direction) {
    if (is_taken_.exchange(true, std::memory_order_acquire)) return false;
    hire(threads - 1);
    caller_core_.store(current_core(), std::memory_order_relaxed);
    job_ = {task, count, std::min(threads, workers_ + 1), direction};
    open_job_.store(++jobs_);
    if (sleepers_.load() > 0) {
      {
        const std::lock_guard<std::mutex> lock(mutex_);
      }
      wake_.notify_all();
    }
    work(0);
    open_job_.store(0);
    const auto is_done = [this] {
      return std::none_of(shares_ + 1, shares_ + 1 + workers_,
                          [](const Share& share) { return share.is_owner_working.load(); });
    };
    if (!spin_until(is_done)) {
      std::unique_lock<std::mutex> lock(mutex_);
      caller_waits_.store(true);
      done_.wait(lock, is_done);
      caller_waits_.store(false);
    }
    for (int share = 0; share < job_.shares; ++share)
      shares_[share].claimed.store(0, std::memory_order_relaxed);
    is_taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct Job {
    Callback<Index> task;
    Index count;
    int shares;
    Direction direction;
  };
  // One cache line, so that a worker joins a job and claims its first task with one fetch.
  struct alignas(128) Share {
    std::atomic<Index> claimed;
    std::atomic<bool> is_owner_working;
  };

  // A thread that the system refuses is simply done without.
  void hire(int wanted) {
    if (workers_ >= wanted) return;
    [[maybe_unused]] const BlockedSignals blocked{};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{1} << 20);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    const auto start = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    for (pthread_t thread;
         workers_ < wanted && pthread_create(&thread, &attributes, start, this) == 0;)
      ++workers_;
    pthread_attr_destroy(&attributes);
  }

  [[noreturn]] void serve() {
    const int own_share = ++started_;
    for (std::uint64_t served = 0;;) {
      std::uint64_t job = 0;
      const auto has_job = [&] {
        job = open_job_.load();
        return job > served;
      };
      while (!spin_until(has_job)) {
        // A worker that wakes too late for one job spins again, to be in time for the next.
        std::unique_lock<std::mutex> lock(mutex_);
        ++sleepers_;
        if (!has_job()) wake_.wait(lock);
        --sleepers_;
        lock.unlock();
        leave_core(caller_core_.load(std::memory_order_relaxed));
      }
      served = job;
      shares_[own_share].is_owner_working.store(true);
      if (open_job_.load() == job && own_share < job_.shares) work(own_share);
      shares_[own_share].is_owner_working.store(false);
      if (caller_waits_.load()) {
        const std::lock_guard<std::mutex> lock(mutex_);
        done_.notify_one();
      }
    }
  }

  // A claim may fetch a cache line from another die, so none is made that is of no use.
  void work(int own_share) {
    for (int i = 0; i < job_.shares; ++i) {
      const int share = (own_share + i) % job_.shares;
      const Index begin = job_.count * share / job_.shares;
      const Index end = job_.count * (share + 1) / job_.shares;
      if (i > 0 && share == 0 && end == 1) continue;  // the caller starts on that one task
      for (;;) {
        const Index taken = shares_[share].claimed.fetch_add(1, std::memory_order_relaxed);
        if (taken >= end - begin) break;
        job_.task(job_.direction == Direction::forwards ? begin + taken : end - 1 - taken);
        if (taken + 1 == end - begin) break;
      }
    }
  }

  std::atomic<bool> is_taken_{false};
  int workers_ = 0;
  std::uint64_t jobs_ = 0;
  std::atomic<int> started_{0};
  std::atomic<int> caller_core_{-1};
  // Workers watch this line, so nothing else is on it.
  alignas(128) Job job_ = {kNoTask, 0, 0, Direction::forwards};
  std::atomic<std::uint64_t> open_job_{0};  // 0 once workers may no longer join
  alignas(128) std::atomic<int> sleepers_{0};
  std::atomic<bool> caller_waits_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable done_;
  Share shares_[kMaxThreads] = {};
};

// Never destroyed, since its workers outlive main(). The child of a fork has none, so it starts
// anew.
Pool& pool() {
  static Pool* current = [] {
#if !defined(_WIN32)
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
#endif
    return new Pool;
  }();
  return *current;
}

// 0 if the variable is not set, and -1 if it is not a count.
int threads_from_environment() {
  const char* text = std::getenv("TDQ_NUM_THREADS");
  if (text == nullptr || *text == '\0') return 0;
  int count = 0;
  const char* end = text + std::strlen(text);
  return std::from_chars(text, end, count).ptr == end && count >= 1 && count <= kMaxThreads ? count
                                                                                            : -1;
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count{threads_from_environment() > 0
                                    ? threads_from_environment()
                                    : std::min(count_cores(), kDefaultThreadLimit)};
  return count;
}

class PoolExecutor final : public Executor {
 public:
  void run(Index count, Callback<Index> task, Direction direction) override {
    const auto threads = static_cast<int>(std::min<Index>(num_threads(), count));
    if (threads < 2 || !pool().try_run(threads, count, task, direction))
      Executor::run(count, task, direction);
  }

  // Shares the jobs of a loop that does little else.
  void run_short(Index count, Callback<Index> task, Direction direction) override {
    using Clock = std::chrono::steady_clock;
    thread_local Clock::time_point end;
    thread_local Clock::duration lead;  // of the time in such jobs over the time between them
    const Clock::time_point start = Clock::now();
    const Clock::duration gap = start - end;
    lead = gap < kSpinTime ? std::clamp(lead - gap, {}, 2 * kPatience) : Clock::duration{};
    lead > kPatience ? run(count, task, direction) : Executor::run(count, task, direction);
    end = Clock::now();
    lead += end - start;
  }
};

}  // namespace

Executor& default_executor() {
  static PoolExecutor executor;
  return executor;
}

int num_threads() { return thread_count().load(std::memory_order_relaxed); }

Status set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    return Status::error(Code::bad_argument, "the thread count is %d, but must be from 1 to %d",
                         count, kMaxThreads);
  }
  thread_count().store(count, std::memory_order_relaxed);
  return {};
}

Status check_environment() {
  if (threads_from_environment() < 0) {
    return Status::error(Code::bad_argument,
                         "TDQ_NUM_THREADS is '%.40s', but must be a number from 1 to %d",
                         std::getenv("TDQ_NUM_THREADS"), kMaxThreads);
  }
  const char* wanted = std::getenv("TDQ_ISA");
  for (int i = 0; wanted != nullptr && i < isa_count(); ++i) {
    if (std::strcmp(wanted, isa_name(i)) == 0) return {};
  }
  // No target has this name, so set_isa changes nothing, and lists the names that there are.
  return wanted != nullptr && *wanted != '\0' ? set_isa(wanted) : Status();
}

}  // namespace tdq
