#if !defined(_WIN32)

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "host/system.hpp"

namespace tdq::detail {
namespace {

// Where the system has large pages, a fault then maps 2 MiB instead of 4 KiB.
void prefer_large_pages([[maybe_unused]] Buffer pages) {
#if defined(MADV_HUGEPAGE)
  ::madvise(pages.data, pages.bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace

int Descriptor::open(const char* path, std::uint64_t& bytes) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  value_ = ::open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  struct stat facts = {};
  if (value_ < 0 || ::fstat(value_, &facts) != 0) return errno;
  if (!S_ISREG(facts.st_mode)) return S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE;
  bytes = static_cast<std::uint64_t>(facts.st_size);
  return 0;
}

int Descriptor::create(const char* path, bool read_only) {
  value_ = ::open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, read_only ? 0444 : 0666);
  return value_ < 0 ? errno : 0;
}

int Descriptor::close() {
  return value_ < 0 || ::close(std::exchange(value_, -1)) == 0 ? 0 : errno;
}

int Descriptor::write(ConstBuffer contents) const {
  constexpr std::size_t kLargestWrite = std::size_t{1} << 30;
  for (std::size_t done = 0; done < contents.bytes;) {
    const ssize_t written = ::write(value_, static_cast<const char*>(contents.data) + done,
                                    std::min(contents.bytes - done, kLargestWrite));
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) done += static_cast<std::size_t>(written);
  }
  return 0;
}

void Descriptor::expect([[maybe_unused]] std::size_t bytes,
                        [[maybe_unused]] std::uint64_t offset) const {
#if defined(__linux__)
  // On ext4 a reserved file fills half as fast again. If this fails, the write will say why.
  constexpr std::size_t kWorthReserving = std::size_t{1} << 17;
  if (bytes >= kWorthReserving) {
    ::fallocate(value_, 0, static_cast<off_t>(offset), static_cast<off_t>(bytes));
  }
#endif
}

int Descriptor::reserve(std::size_t bytes) const {
  int error = 0;
#if defined(__APPLE__)
  static const char kZeros[1 << 16] = {};
  for (std::size_t done = 0; done < bytes && error == 0; done += sizeof kZeros) {
    error = write({kZeros, std::min(bytes - done, sizeof kZeros)});
  }
#else
  do {
    error = bytes == 0 ? 0 : ::posix_fallocate(value_, 0, static_cast<off_t>(bytes));
  } while (error == EINTR);
#endif
  return error;
}

int Descriptor::map(std::size_t bytes, bool writable, void*& data) const {
  void* const mapped =
      ::mmap(nullptr, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, value_, 0);
  if (mapped == MAP_FAILED) return errno;
  if (writable) prefer_large_pages({mapped, bytes});
  data = mapped;
  return 0;
}

void* map_memory(std::size_t bytes) {
  void* const mapped =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  prefer_large_pages({mapped, bytes});
  return mapped;
}

void unmap(Buffer mapping) { ::munmap(mapping.data, mapping.bytes); }

void release_pages(Buffer mapping) { ::madvise(mapping.data, mapping.bytes, MADV_DONTNEED); }

int make_link(const char* existing, const char* path) {
  return ::link(existing, path) == 0 ? 0 : errno;
}

int remove_file(const char* path) { return ::unlink(path) == 0 ? 0 : errno; }

bool is_link(const char* path) {
  struct stat facts = {};
  return ::lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode);
}

}  // namespace tdq::detail

#endif
