#include "host/openmp.hpp"

#if defined(__linux__)
#include <dlfcn.h>
#include <unistd.h>
#endif

#include <fstream>
#include <sstream>
#include <string>

#include "host/cores.hpp"

namespace tdq::detail {
namespace {

#if defined(__linux__)
// The child of a fork has none of its parent's threads, and GNU OpenMP would wait for them forever.
bool may_be_forked() {
  constexpr unsigned kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC, in the flags of proc(5)
  constexpr int kFieldsBeforeFlags = 6;
  std::string facts;
  std::getline(std::ifstream("/proc/self/stat"), facts, '\0');
  std::istringstream after_name(facts.substr(facts.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < kFieldsBeforeFlags; ++field) after_name >> skipped;
  unsigned flags = 0;
  return !(after_name >> flags) || (flags & kForkedWithoutExec) != 0;
}

template <class Function>
bool find(const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}
#endif

}  // namespace

OpenMpTeam::OpenMpTeam() {
#if defined(__linux__)
  if (find("GOMP_parallel", parallel_) && find("omp_get_max_threads", max_threads_) &&
      find("omp_get_thread_num", thread_number_) && !may_be_forked()) {
    cores_ = count_cores();
    process_ = getpid();
  }
#endif
}

bool OpenMpTeam::is_worth_joining() const {
#if defined(__linux__)
  if (getpid() != process_) return false;
#endif
  return cores_ > 1 && max_threads_() >= cores_;
}

void OpenMpTeam::run(const std::function<void()>& lead, const std::function<void()>& help) const {
  auto work = [&] {
    const int number = thread_number_();
    if (number == 0) lead();
    if (number == 1) help();
  };
  // The whole team is asked for, since a smaller one would make the runtime end the other threads.
  parallel_([](void* function) { (*static_cast<decltype(work)*>(function))(); }, &work, 0, 0);
}

}  // namespace tdq::detail
