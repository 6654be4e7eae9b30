#pragma once

#include <list>
#include <string>

#include "host/file_writer.hpp"

namespace tdq::detail {

// The files that are still to be made, and which of them may be started. Not thread-safe.
class WriteJobs {
 public:
  // In order of urgency. A link is small.
  enum Kind : std::uint8_t { kLent, kLarge, kSmall, kKinds };
  struct Job {
    Kind kind;
    std::string path;
    ConstBuffer borrowed = {};
    std::string copy = {};      // the contents, unless they are borrowed
    std::string existing = {};  // empty unless this is a link
    FileWriter writer = {};

    Status advance(std::size_t most_bytes);
  };

  void add(Job job);
  // The most urgent job, or null if there is none or it is a link to an unfinished file.
  Job* start();
  // A job that goes on is the next of its kind to start.
  void stop(const Job* job, bool goes_on);

  // Of the jobs that are waiting or running. Each counts as a page more than its contents.
  std::size_t bytes(Kind kind) const { return bytes_[kind]; }
  std::size_t bytes() const { return bytes_[kLent] + bytes_[kLarge] + bytes_[kSmall]; }
  // Whether an unfinished job reads any of this.
  bool borrows(ConstBuffer memory) const;

 private:
  // Looks at the jobs that are running, and at those that go before the small ones.
  template <class Condition>
  bool any_ahead(const Condition& condition) const;

  std::list<Job> waiting_[kKinds];
  std::list<Job> running_;
  std::list<Job> done_;  // freed by the thread that adds jobs, since malloc is slow across threads
  std::size_t bytes_[kKinds] = {};
};

}  // namespace tdq::detail
