#pragma once

#include <memory>
#include <string_view>

#include "host/memory_text.hpp"
#include "host/system.hpp"
#include "tdq/text.hpp"

namespace tdq::detail {

// Formats tensors of any size into new files, one file after another, through a buffer that stays
// in the cache. It writes whole, aligned blocks, which Linux takes almost twice as fast as others.
// A file that fails is left as it is.
class TextFileWriter {
 public:
  explicit TextFileWriter(Executor& executor);

  // The path must live until close().
  Status create(const char* path);
  Status add(std::string_view text);
  Status add_literals(ConstBuffer values, DType dtype);
  // The last word is filled up with zero bytes, and gets no ending.
  Status add_words(ConstBuffer contents, const WordFormat& format);
  Status add_numbers(const View& tensor, const TextFormat& format);
  Status close();

 private:
  // After this, a block's worth of text fits behind end_.
  Status make_room();
  Status write(std::size_t bytes);

  Executor& executor_;
  std::unique_ptr<char[]> buffer_;
  char* end_;
  Descriptor file_;
  const char* path_ = "";
  std::uint64_t written_ = 0;
};

}  // namespace tdq::detail
