#pragma once

#include "host/system.hpp"
#include "tdq/status.hpp"

namespace tdq::detail {

// Writes one new file, in as many steps as the caller likes. A failure removes the file.
class FileWriter {
 public:
  // Creates the file, or writes up to `most` more bytes, or both if it is small. The other
  // arguments are the same each time.
  Status advance(const char* path, ConstBuffer contents, bool read_only, std::size_t most);
  bool is_midway() const { return file_.is_open(); }

 private:
  Descriptor file_;
  std::size_t written_ = 0;
};

}  // namespace tdq::detail
