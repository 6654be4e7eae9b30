#pragma once

#include <filesystem>
#include <random>

#include "support.hpp"

// An empty folder, which is the working one while this lives.
class TemporaryFolder {
 public:
  TemporaryFolder()
      : path_(std::filesystem::temp_directory_path() /
              ("tdq-" + std::to_string(std::random_device()()))) {
    CHECK(std::filesystem::create_directory(path_));
    std::filesystem::current_path(path_);
  }
  ~TemporaryFolder() {
    std::error_code ignored;  // Windows keeps read-only files
    std::filesystem::current_path(path_.parent_path(), ignored);
    std::filesystem::remove_all(path_, ignored);
  }

 private:
  std::filesystem::path path_;
};

inline std::string contents_of(const char* path) {
  tdq::MappedFile file;
  CHECK_OK(file.open(path));
  const auto* const first = static_cast<const char*>(file.contents().data);
  return {first, first + file.contents().bytes};
}

inline void save(const char* path, const std::string& text) {
  CHECK_OK(tdq::write_file(path, {text.data(), text.size()}));
}
