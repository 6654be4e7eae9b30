#include "host/recording.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>
#include <vector>

#include "tdq/file.hpp"

namespace tdq::detail {
namespace {

namespace fs = std::filesystem;

constexpr char kListName[] = ".tdq-recorded";

// std::filesystem reads narrow paths as UTF-8 on Windows, and gives them back so.
std::string text_of(const fs::path& path) {
  const auto text = path.generic_u8string();
  return {text.begin(), text.end()};
}

// Empty if the file cannot be read.
std::string_view read(const fs::path& path, MappedFile& file) {
  if (!file.open(text_of(path).c_str()).ok()) return {};
  return {static_cast<const char*>(file.contents().data), file.contents().bytes};
}

template <class Work>
Status catching(const char* path, const Work& work) {
  try {
    return work();
  } catch (const fs::filesystem_error& error) {
    return Status::system_error(error.code().default_error_condition().value(),
                                error.path1().empty() ? path : text_of(error.path1()).c_str());
  }
}

Status check_outside_dumps(const char* folder, fs::path place) {
  for (;; place = place.parent_path()) {
    MappedFile manifest;
    if (read(place / "manifest.json", manifest).find("\"tdq-dump\"") != std::string_view::npos) {
      return Status::error(Code::bad_argument,
                           "recording to %.120s would write into the dump %.160s: name a folder "
                           "outside it",
                           folder, text_of(place).c_str());
    }
    if (!place.has_relative_path()) return {};
  }
}

bool is_litter(const fs::path& name) {
  return name == ".DS_Store" || name == "Thumbs.db" || name == "desktop.ini";
}

// Finds all that is to go before anything goes.
Status remove_recorded(const char* folder, const fs::path& root) {
  std::set<std::string> listed = {kListName};
  {
    MappedFile list;
    std::istringstream lines{std::string(read(root / kListName, list))};
    for (std::string line; std::getline(lines, line);) listed.insert(line);
  }
  std::vector<fs::path> stale;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    const std::string name = text_of(entry.path().lexically_relative(root));
    const bool is_plain = !is_link(text_of(entry.path()).c_str());
    if (is_plain && (entry.is_directory() || is_litter(entry.path().filename()))) continue;
    if (!is_plain || listed.count(name) == 0) {
      return Status::error(Code::bad_argument,
                           "%.100s holds %.160s, which no recorder wrote: move that away, or name "
                           "a new folder",
                           folder, name.c_str());
    }
    if (name != kListName) stale.push_back(entry.path());
  }
  stale.push_back(root / kListName);  // last, in case this run is cut short too
  for (const fs::path& path : stale) fs::remove(path);
  return {};
}

// No part is empty or starts with a dot, so the name stays inside and compare does not skip it.
bool is_plain_name(const std::string& name) {
  const auto is_allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') ||
           std::string_view("_.-~/").find(letter) != std::string_view::npos;
  };
  const std::string rooted = '/' + name;
  return std::all_of(name.begin(), name.end(), is_allowed) &&
         rooted.find("/.") == std::string::npos && rooted.find("//") == std::string::npos;
}

}  // namespace

Status Recording::start(const char* folder) {
  if (folder == nullptr || *folder == '\0')
    return Status::error(Code::bad_argument, "the recorder's folder has no name");
  return catching(folder, [&]() -> Status {
    // Twice, since dropping "new/.." can bring a link into view.
    const fs::path root = fs::weakly_canonical(fs::weakly_canonical(fs::absolute(folder)));
    TDQ_TRY(check_outside_dumps(folder, root));
    fs::create_directories(root);
    TDQ_TRY(remove_recorded(folder, root));
    root_ = text_of(root / "");
    const std::string list = root_ + kListName;
    const int error = list_.create(list.c_str(), false);
    return error == 0 ? Status() : Status::system_error(error, list.c_str());
  });
}

Status Recording::claim(const std::string& name, std::string& path) {
  if (!is_plain_name(name)) {
    return Status::error(Code::bad_argument,
                         "the name is '%.200s', but must be a golden's file within its dump, such "
                         "as activations/0-conv1-Conv2d-output.bin",
                         name.c_str());
  }
  path = root_ + name;
  const std::lock_guard<std::mutex> lock(mutex_);
  return catching(path.c_str(), [&]() -> Status {
    for (std::size_t end = root_.size(); end != std::string::npos;) {
      end = path.find('/', end + 1);
      if (const std::string part = path.substr(0, end); is_link(part.c_str())) {
        return Status::error(Code::bad_argument,
                             "%.280s is a link, which a recorder does not write through: remove it",
                             part.c_str());
      }
    }
    if (fs::exists(path)) {
      return Status::error(Code::bad_argument,
                           "%.240s already exists, but a run writes each name once: open a folder "
                           "for each input",
                           path.c_str());
    }
    fs::create_directories(fs::path(path).parent_path());
    const std::string line = name + '\n';
    const int error = list_.write({line.data(), line.size()});
    return error == 0 ? Status() : Status::system_error(error, (root_ + kListName).c_str());
  });
}

}  // namespace tdq::detail
