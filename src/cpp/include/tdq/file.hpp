// Raw files. Needs an operating system. On Windows, paths are UTF-8.
#pragma once

#include "tdq/status.hpp"
#include "tdq/view.hpp"

namespace tdq {

// Creates a file, which must not exist yet.
Status write_file(const char* path, ConstBuffer contents, bool read_only = false);

// A hard link, or a read-only copy where the file system has no (more) links.
Status link_file(const char* existing, const char* path);

// A whole file as memory, so that kernels read it or write it without a copy. It keeps no file
// descriptor, so there can be many.
class MappedFile {
 public:
  MappedFile() = default;
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Status open(const char* path);
  // The file must not exist yet. Its space is reserved first, so a full disk is an error here and
  // not a signal later.
  Status create(const char* path, std::size_t bytes, bool read_only = false);

  ConstBuffer contents() const { return {data_, bytes_}; }
  // The contents as a dense tensor, if they have its size.
  Status view(DType dtype, const Shape& shape, View& tensor) const;
  // Empty unless the file was made by create().
  Buffer buffer() const { return is_writable_ ? Buffer{data_, bytes_} : Buffer{}; }
  bool is_writable() const { return is_writable_; }

  // Hands the pages back to the system's cache. Nothing is lost, and they return when touched.
  void release_pages() const;

 private:
  void close();

  void* data_ = nullptr;
  std::size_t bytes_ = 0;
  bool is_writable_ = false;
};

}  // namespace tdq
