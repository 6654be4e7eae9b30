#pragma once

#include <memory>

#include "tdq/view.hpp"

namespace tdq::detail {

// Room for copies that another thread reads once, oldest first. Its user sees to it that a place
// has been read before it is filled again.
//
// The copies go past the cache. A plain one would first fetch each line that it overwrites, from
// the core that read it last, and take twice as long.
class CopyRing {
 public:
  static constexpr std::size_t kBytes = std::size_t{8} << 20;

  // Where the next copy, of up to `kBytes`, will lie. It is null if there is no memory.
  ConstBuffer place_for(std::size_t bytes);
  ConstBuffer copy(ConstBuffer contents);
  // Lets a ring that is seldom full touch few of its pages.
  void rewind() { next_ = 0; }

 private:
  struct Unmap {
    void operator()(char* memory) const;
  };

  // Mapped on first use. Freeing this much would make malloc give the model's pages back too.
  std::unique_ptr<char, Unmap> memory_;
  std::size_t next_ = 0;
};

}  // namespace tdq::detail
