// Saves a rig's tensors for `tdq compare`. Needs an operating system.
#pragma once

#include <memory>

#include "tdq/stored.hpp"

namespace tdq {
namespace detail {
class Recording;
}

// Obeys TDQ_DUMP_INTERMEDIATE: unset or 0 does nothing, 1 writes .bin files, 2 adds .txt files, and
// 3 leaves the padding out of those.
//
//   tdq::Recorder recorder;
//   TDQ_TRY(recorder.open("rig-output"));
//   TDQ_TRY(recorder.write("activations/3-conv2-Conv2d-output-q.bin", data, bytes));
//
// Any number of threads may write at once.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Creates the folder, or removes what an earlier run recorded there. A folder that is in a dump,
  // or that holds anything else, is refused and left as it is.
  Status open(const char* folder);
  // Whether writes reach the disk, so that a rig can skip fetching its tensors.
  bool is_recording() const { return level_ > 0; }

  // `name` is the golden's .bin file, with its folder, and can be written once after each open().
  // Plain bytes have no dtype, so they get no text.
  Status write(const char* name, const void* data, std::size_t bytes);
  // A view is saved dense, and a buffer with a layout as it is.
  Status write(const char* name, const View& tensor);
  Status write(const char* name, const Stored& tensor);

 private:
  int level_ = -1;  // until open() has succeeded
  std::unique_ptr<detail::Recording> recording_;
};

}  // namespace tdq
