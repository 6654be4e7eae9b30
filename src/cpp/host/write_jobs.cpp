#include "host/write_jobs.hpp"

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "tdq/file.hpp"

namespace tdq::detail {
namespace {

std::size_t cost_of(const WriteJobs::Job& job) {
  constexpr std::size_t kOverhead = 4096;
  return job.borrowed.bytes + job.copy.size() + kOverhead;
}

}  // namespace

Status WriteJobs::Job::advance(std::size_t most_bytes) {
  if (!existing.empty()) return link_file(existing.c_str(), path.c_str());
  const ConstBuffer contents =
      borrowed.bytes > 0 ? borrowed : ConstBuffer{copy.data(), copy.size()};
  return writer.advance(path.c_str(), contents, true, most_bytes);
}

template <class Condition>
bool WriteJobs::any_ahead(const Condition& condition) const {
  const auto has_any = [&](const std::list<Job>& jobs) {
    return std::any_of(jobs.begin(), jobs.end(), condition);
  };
  return has_any(running_) || has_any(waiting_[kLent]) || has_any(waiting_[kLarge]);
}

void WriteJobs::add(Job job) {
  done_.clear();
  bytes_[job.kind] += cost_of(job);
  waiting_[job.kind].push_back(std::move(job));
}

WriteJobs::Job* WriteJobs::start() {
  const Kind kind = !waiting_[kLent].empty() ? kLent : !waiting_[kLarge].empty() ? kLarge : kSmall;
  std::list<Job>& jobs = waiting_[kind];
  if (jobs.empty()) return nullptr;
  const std::string& needed = jobs.front().existing;
  if (!needed.empty() && any_ahead([&](const Job& job) { return job.path == needed; }))
    return nullptr;
  running_.splice(running_.end(), jobs, jobs.begin());
  return &running_.back();
}

void WriteJobs::stop(const Job* job, bool goes_on) {
  const auto place = std::find_if(running_.begin(), running_.end(),
                                  [job](const Job& other) { return &other == job; });
  if (goes_on) {
    waiting_[job->kind].splice(waiting_[job->kind].begin(), running_, place);
  } else {
    bytes_[job->kind] -= cost_of(*job);
    done_.splice(done_.end(), running_, place);
  }
}

bool WriteJobs::borrows(ConstBuffer memory) const {
  return any_ahead([memory](const Job& job) { return overlap(job.borrowed, memory); });
}

}  // namespace tdq::detail
