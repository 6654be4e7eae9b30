// A minimal harness, so that the tests need nothing but a compiler.
#pragma once

#if defined(_WIN32)
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <tdq/tdq.hpp>
#include <vector>

#define CHECK(condition) ::check((condition), #condition, __FILE__, __LINE__)
#define CHECK_OK(call) ::check_ok((call), __FILE__, __LINE__)

inline std::string context;  // what is being tried, for the message of a failure

inline void check(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: %s (%s, %s)\n", file, line, text, tdq::active_isa(),
               context.c_str());
  std::exit(1);
}

inline void check_ok(const tdq::Status& status, const char* file, int line) {
  check(status.ok(), status.message(), file, line);
}

inline bool says(const tdq::Status& status, const char* words) {
  return !status.ok() && std::strstr(status.message(), words) != nullptr;
}

// Bytes that touch an unmapped page at one end, so that a stray access is a crash.
class Guarded {
 public:
  Guarded(std::size_t bytes, bool at_end) : bytes_(bytes) {
    const std::size_t page = page_size();
    const std::size_t inside = (bytes / page + 1) * page;
    size_ = inside + 2 * page;
    CHECK(map(page, inside));
    data_ = base_ + page + (at_end ? inside - bytes : 0);
    std::memset(data_, 0xA5, bytes);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { unmap(); }

  std::uint8_t* data() const { return data_; }
  tdq::Buffer buffer() const { return {data_, bytes_}; }
  tdq::ConstBuffer contents() const { return {data_, bytes_}; }

 private:
#if defined(_WIN32)
  static std::size_t page_size() { return 4096; }
  bool map(std::size_t offset, std::size_t bytes) {
    base_ = static_cast<std::uint8_t*>(VirtualAlloc(nullptr, size_, MEM_RESERVE, PAGE_NOACCESS));
    return base_ != nullptr && VirtualAlloc(base_ + offset, bytes, MEM_COMMIT, PAGE_READWRITE);
  }
  void unmap() { VirtualFree(base_, 0, MEM_RELEASE); }
#else
  static std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
  bool map(std::size_t offset, std::size_t bytes) {
    base_ = static_cast<std::uint8_t*>(
        mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return base_ != MAP_FAILED && mprotect(base_ + offset, bytes, PROT_READ | PROT_WRITE) == 0;
  }
  void unmap() { munmap(base_, size_); }
#endif

  std::size_t bytes_;
  std::size_t size_;
  std::uint8_t* base_;
  std::uint8_t* data_;
};

template <class T>
T read_at(const std::uint8_t* data, tdq::Index index) {
  T value;
  std::memcpy(&value, data + index * tdq::Index{sizeof value}, sizeof value);
  return value;
}

// Runs a test on each instruction set, with guard pages before the data and then after it.
template <class Test>
void on_every_isa(const Test& test) {
  for (int i = 0; i < tdq::isa_count(); ++i) {
    CHECK_OK(tdq::set_isa(tdq::isa_name(i)));
    CHECK(std::string(tdq::active_isa()) == tdq::isa_name(i));
    test(false);
    test(true);
  }
}
