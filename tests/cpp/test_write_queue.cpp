#include <cerrno>
#include <thread>

#include "folder.hpp"
#include "host/write_queue.hpp"

namespace {

using tdq::detail::CopyRing;
using tdq::detail::WriteJobs;
using tdq::detail::WriteQueue;

int team_size = 1;
int second_place = 1;
thread_local int place_in_team = 0;

// No two parts of a file are alike, so a step at a wrong offset shows.
std::string noise(std::size_t bytes, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::string text(bytes, '\0');
  for (char& letter : text) letter = static_cast<char>(random() >> 8);
  return text;
}

tdq::ConstBuffer buffer_of(const std::string& text) { return {text.data(), text.size()}; }

void check_a_link_waits_for_its_file() {
  const std::string contents = noise(1000, 0);
  WriteJobs jobs;
  jobs.add({WriteJobs::kLarge, "first", buffer_of(contents)});
  jobs.add({WriteJobs::kSmall, "second", {}, {}, "first"});
  for (const bool goes_on : {true, true, true, false}) {
    WriteJobs::Job* const job = jobs.start();
    CHECK(job->path == "first" && jobs.start() == nullptr);
    CHECK(jobs.borrows({&contents[999], 1}) && !jobs.borrows({&contents[1000], 1}));
    CHECK_OK(job->advance(400));
    CHECK(job->writer.is_midway() == goes_on);
    jobs.stop(job, goes_on);
  }
  CHECK(!jobs.borrows(buffer_of(contents)) && contents_of("first") == contents);
  CHECK(jobs.start()->path == "second");
}

// Small, copied, and too large to copy.
constexpr std::size_t kSizes[] = {0, 5, 65535, 65536, 300001, 3000000, 9000000, 131072};

void check_memory_is_free_when_promised(std::size_t capacity) {
  WriteQueue queue(capacity);
  for (const std::size_t size : kSizes) {
    const std::string name = std::to_string(size);
    std::string lent = noise(size, 1);
    std::string kept = noise(size, 2);
    queue.run_beside([&] {
      CHECK_OK(queue.lend(name, buffer_of(lent)));
      CHECK_OK(queue.link(name, name + "-twin"));
      CHECK_OK(queue.link(name + "-twin", name + "-third"));
      queue.run_beside([&] { CHECK_OK(queue.write(name + "-kept", buffer_of(kept))); });
      CHECK_OK(queue.repay());
      lent.assign(size, '!');
    });
    CHECK_OK(queue.give_back());
    kept.assign(size, '!');
  }
  CHECK_OK(queue.wait());
  for (const std::size_t size : kSizes) {
    const std::string name = std::to_string(size);
    CHECK(contents_of((name + "-third").c_str()) == noise(size, 1));
    CHECK(contents_of((name + "-kept").c_str()) == noise(size, 2));
  }
}

// In a team whose helper never comes, the caller writes only what the capacity makes it. So the
// third loan fits the backlog, and its place in the ring is where the second still waits.
void check_no_copy_overwrites_another() {
  constexpr std::size_t kPart = CopyRing::kBytes / 16;
  const std::string loans[] = {noise(2 * kPart + 1, 5), noise(8 * kPart + 15, 6),
                               noise(7 * kPart, 7), noise(3 * kPart + 16, 8)};
  const auto name_of = [](const std::string& loan) { return std::to_string(loan.size()); };
  WriteQueue queue(9 * kPart);
  CHECK_OK(queue.lend("starts the team", {loans[0].data(), 65536}));
  CHECK_OK(queue.wait());
  second_place = 2;
  queue.run_beside([&] {
    for (const std::string& loan : loans) {
      CHECK_OK(queue.lend(name_of(loan), buffer_of(loan)));
      CHECK_OK(queue.repay());
    }
  });
  second_place = 1;
  CHECK_OK(queue.wait());
  for (const std::string& loan : loans) CHECK(contents_of(name_of(loan).c_str()) == loan);
}

void check_a_failure_is_kept() {
  const std::string contents = noise(3000000, 3);
  save("taken", "first");
  WriteQueue queue(SIZE_MAX);
  CHECK_OK(queue.lend("large", buffer_of(contents)));
  queue.run_beside([&] {
    for (const char* name : {"a", "taken", "b", "c", "d"})
      static_cast<void>(queue.write(name, buffer_of(contents)));
  });
  CHECK(queue.wait().error_number() == EEXIST && contents_of("taken") == "first");
  CHECK(queue.link("a", "later").error_number() == EEXIST && !queue.wait().ok());
  CHECK(!std::filesystem::exists("later"));
}

void check_a_failed_loan_is_reported() {
  const std::string contents = noise(9000000, 4);
  WriteQueue queue(SIZE_MAX);
  CHECK_OK(queue.lend("once", buffer_of(contents)));
  CHECK_OK(queue.repay());
  queue.run_beside([&] { static_cast<void>(queue.lend("once", buffer_of(contents))); });
  CHECK(queue.repay().error_number() == EEXIST);
}

}  // namespace

// What the queue looks up of an OpenMP runtime.
extern "C" {
[[gnu::visibility("default")]] int omp_get_max_threads() { return team_size; }
[[gnu::visibility("default")]] int omp_get_thread_num() { return place_in_team; }
// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::visibility("default")]] void GOMP_parallel(void (*work)(void*), void* data,
                                                  unsigned /*threads*/, unsigned /*flags*/) {
  std::thread second([&] {
    place_in_team = second_place;
    work(data);
  });
  work(data);
  second.join();
}
}

int main() {
  for (const int size : {1, 1 << 20}) {
    team_size = size;
    for (const std::size_t capacity : {std::size_t{0}, SIZE_MAX}) {
      const TemporaryFolder folder;
      check_memory_is_free_when_promised(capacity);
    }
    const TemporaryFolder folder;
    check_a_link_waits_for_its_file();
    check_no_copy_overwrites_another();
    check_a_failure_is_kept();
    check_a_failed_loan_is_reported();
  }
}
