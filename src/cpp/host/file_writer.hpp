#pragma once

#include "host/system.hpp"
#include "tdq/status.hpp"

namespace tdq::detail {

// Writes one new file, in as many steps as the caller likes. A failure removes the file.
class FileWriter {
 public:
  // Writes up to `most` more bytes. The other arguments are the same each time.
  Status advance(const char* path, ConstBuffer contents, bool read_only, std::size_t most);
  bool is_midway() const { return written_ > 0; }

 private:
  Descriptor file_;
  std::size_t written_ = 0;
};

}  // namespace tdq::detail
