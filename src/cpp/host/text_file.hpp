#pragma once

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "host/memory_text.hpp"
#include "host/system.hpp"
#include "tdq/text.hpp"

namespace tdq::detail {

struct Literals {
  ConstBuffer values;
  DType dtype;
};

// The last word is filled up with zero bytes, and gets no ending.
struct Words {
  ConstBuffer contents;
  const WordFormat* format;
};

// One a line.
struct Numbers {
  ConstBuffer values;
  DType dtype;
};

// A file that is still to be formatted. `bytes` is how much its parts point to.
struct TextFile {
  std::string path;
  std::vector<std::variant<std::string_view, Literals, Words, Numbers>> parts;
  std::size_t bytes = 0;
};

// Formats tensors of any size through a buffer that stays in the cache. It writes whole, aligned
// blocks, which Linux takes almost twice as fast as pieces of odd sizes.
class TextWriter {
 public:
  explicit TextWriter(Executor& executor) : executor_(executor) {}

  // The file must not exist yet. If this fails, a part of it may.
  Status write(const TextFile& file);

 private:
  Status add(std::string_view text);
  Status add(const Literals& part);
  Status add(const Words& part);
  Status add(const Numbers& part);
  // format(piece, its offset) puts text at end_, and returns the new end.
  template <class Format>
  Status add_pieces(ConstBuffer whole, std::size_t step, const Format& format);
  // After this, a block's worth of text fits behind end_.
  Status make_room();
  Status flush(std::size_t bytes);
  Status status_of(int error) const;

  Executor& executor_;
  std::unique_ptr<char[]> buffer_;
  char* end_ = nullptr;
  Descriptor file_;
  const char* path_ = nullptr;
  std::uint64_t written_ = 0;
};

}  // namespace tdq::detail
