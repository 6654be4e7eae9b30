#pragma once

#include <mutex>
#include <string>

#include "host/system.hpp"
#include "tdq/status.hpp"

namespace tdq::detail {

// The folder that a Recorder writes to. A hidden list in it names each file before that is made, so
// that the next run, even after a crash, can remove those files and will touch no others.
class Recording {
 public:
  Status start(const char* folder);
  // Makes the folders of a new file, lists it, and gives its path.
  Status claim(const std::string& name, std::string& path);

 private:
  std::string root_;  // absolute, so that the rig may change its working folder
  std::mutex mutex_;
  Descriptor list_;
};

}  // namespace tdq::detail
