#include "tdq/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace tdq {
namespace {

class Descriptor {
 public:
  Descriptor(const char* path, int flags, mode_t mode = 0)
      : value_(::open(path, flags | O_CLOEXEC, mode)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (value_ >= 0) ::close(value_);
  }

  int get() const { return value_; }
  // Network file systems report a failed write only here.
  int close() {
    const int error = ::close(value_) == 0 ? 0 : errno;
    value_ = -1;
    return error;
  }

 private:
  int value_;
};

Descriptor create_file(const char* path, bool read_only) {
  return {path, O_RDWR | O_CREAT | O_EXCL, static_cast<mode_t>(read_only ? 0444 : 0666)};
}

Status abandon(int error, const char* path) {
  ::unlink(path);
  return Status::system_error(error, path);
}

int write_all(int descriptor, ConstBuffer contents) {
  constexpr std::size_t kLargestWrite = std::size_t{1} << 30;
  for (std::size_t done = 0; done < contents.bytes;) {
    const ssize_t written = ::write(descriptor, static_cast<const char*>(contents.data) + done,
                                    std::min(contents.bytes - done, kLargestWrite));
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) done += static_cast<std::size_t>(written);
  }
  return 0;
}

int reserve(int descriptor, std::size_t bytes) {
  int error = 0;
#if defined(__APPLE__)
  static const char kZeros[1 << 16] = {};
  for (std::size_t done = 0; done < bytes && error == 0; done += sizeof kZeros) {
    error = write_all(descriptor, {kZeros, std::min(bytes - done, sizeof kZeros)});
  }
#else
  do {
    error = bytes == 0 ? 0 : ::posix_fallocate(descriptor, 0, static_cast<off_t>(bytes));
  } while (error == EINTR);
#endif
  return error;
}

}  // namespace

Status write_file(const char* path, ConstBuffer contents, bool read_only) {
  Descriptor file = create_file(path, read_only);
  if (file.get() < 0) return Status::system_error(errno, path);
#if defined(__linux__)
  // On ext4 a reserved file fills half as fast again. If this fails, the write will say why.
  constexpr std::size_t kWorthReserving = std::size_t{1} << 17;
  if (contents.bytes >= kWorthReserving)
    ::fallocate(file.get(), 0, 0, static_cast<off_t>(contents.bytes));
#endif
  int error = write_all(file.get(), contents);
  if (error == 0) error = file.close();
  return error == 0 ? Status() : abandon(error, path);
}

Status link_file(const char* existing, const char* path) {
  if (::link(existing, path) == 0) return {};
  MappedFile original;
  TDQ_TRY(original.open(existing));
  return write_file(path, original.contents(), true);
}

MappedFile::~MappedFile() { close(); }

Status MappedFile::open(const char* path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  struct stat facts = {};
  if (file.get() < 0 || ::fstat(file.get(), &facts) != 0) return Status::system_error(errno, path);
  if (!S_ISREG(facts.st_mode))
    return Status::system_error(S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE, path);
  return map(file.get(), path, static_cast<std::size_t>(facts.st_size), false);
}

Status MappedFile::create(const char* path, std::size_t bytes, bool read_only) {
  const Descriptor file = create_file(path, read_only);
  if (file.get() < 0) return Status::system_error(errno, path);
  if (const int error = reserve(file.get(), bytes); error != 0) return abandon(error, path);
  const Status mapped = map(file.get(), path, bytes, true);
  return mapped.ok() ? mapped : abandon(mapped.error_number(), path);
}

void MappedFile::release_pages() const {
  if (data_ != nullptr) ::madvise(data_, bytes_, MADV_DONTNEED);
}

Status MappedFile::map(int descriptor, const char* path, std::size_t bytes, bool writable) {
  close();
  void* data = nullptr;
  if (bytes > 0)
    data =
        ::mmap(nullptr, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return Status::system_error(errno, path);
#if defined(MADV_HUGEPAGE)
  // Where the file system has large pages, a fault then maps 2 MiB instead of 4 KiB.
  if (writable && data != nullptr) ::madvise(data, bytes, MADV_HUGEPAGE);
#endif
  data_ = data;
  bytes_ = bytes;
  is_writable_ = writable;
  return {};
}

void MappedFile::close() {
  if (data_ != nullptr) ::munmap(data_, bytes_);
  data_ = nullptr;
  bytes_ = 0;
  is_writable_ = false;
}

}  // namespace tdq
