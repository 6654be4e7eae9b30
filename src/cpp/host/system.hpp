// The calls on files that differ between POSIX and Windows. Paths are UTF-8 on Windows, and each
// int that is returned is an errno value, or 0.
#pragma once

#include <utility>

#include "tdq/view.hpp"

namespace tdq::detail {

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  ~Descriptor() { close(); }

  // Opens a regular file for reading, and refuses any other.
  int open(const char* path, std::uint64_t& bytes);
  // Fails if anything has the name, even a link that leads nowhere.
  int create(const char* path, bool read_only);
  // Network file systems report a failed write only here.
  int close();
  bool is_open() const { return value_ >= 0; }

  int write(ConstBuffer contents) const;
  // A hint, which changes nothing but the speed of writing that many bytes there.
  void expect(std::size_t bytes, std::uint64_t offset = 0) const;
  // Gives a new file its size, and the space for it.
  int reserve(std::size_t bytes) const;
  // The mapping outlives the descriptor. It cannot be empty.
  int map(std::size_t bytes, bool writable, void*& data) const;

 private:
  int value_ = -1;
};

// New pages that belong to no file, or null.
void* map_memory(std::size_t bytes);
void unmap(Buffer mapping);
void release_pages(Buffer mapping);

int make_link(const char* existing, const char* path);
int remove_file(const char* path);
// A symbolic link, or on Windows also a junction.
bool is_link(const char* path);

}  // namespace tdq::detail
