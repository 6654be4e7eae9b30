#include "host/rename.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#if defined(__linux__)
#include <sys/syscall.h>
#endif

namespace tdq::detail {

Status exchange_paths([[maybe_unused]] const char* first, const char* second) {
#if defined(__linux__)
  constexpr unsigned kExchange = 2;
  if (::syscall(SYS_renameat2, AT_FDCWD, first, AT_FDCWD, second, kExchange) == 0) return {};
#elif defined(__APPLE__)
  if (::renamex_np(first, second, RENAME_SWAP) == 0) return {};
#else
  errno = ENOTSUP;
#endif
  return Status::system_error(errno, second);
}

}  // namespace tdq::detail
