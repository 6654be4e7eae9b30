#include <thread>

#include "folder.hpp"

namespace {

namespace fs = std::filesystem;
using tdq::DType;

void set_level(const char* level) {
#if defined(_WIN32)
  _putenv_s("TDQ_DUMP_INTERMEDIATE", level);
#else
  setenv("TDQ_DUMP_INTERMEDIATE", level, 1);
#endif
}

tdq::Status record(const char* folder, const char* name) {
  tdq::Recorder recorder;
  TDQ_TRY(recorder.open(folder));
  return recorder.write(name, "new", 3);
}

void check_switch() {
  for (const char* off : {"", "0", " 0\r\n"}) {
    set_level(off);
    CHECK_OK(record("off", "a.bin"));
    CHECK(!fs::exists("off"));
  }
  for (const char* unknown : {"4", "on", "11", "-1"}) {
    set_level(unknown);
    tdq::Recorder recorder;
    CHECK(says(recorder.open("off"), "must be 0 (off)"));
    CHECK(says(recorder.write("a.bin", "", 0), "not open") && !fs::exists("off"));
  }
  set_level(" 1 ");
  CHECK_OK(record("on/deep/", "activations/a.bin"));
  CHECK(contents_of("on/deep/activations/a.bin") == "new");
}

void check_text() {
  const std::int8_t values[] = {1, 2, 3, -4, 5, 6};
  const std::int8_t padded[] = {1, -4, 0, 2, 5, 0, 3, 6, 0};
  const std::uint8_t nibbles[] = {0xC1, 0x20, 0x05, 0x63, 0x00};
  const tdq::Layout layout = tdq::Layout("MN", "NM").align('M', 3);
  const std::string transposed = "1\n-4\n2\n5\n3\n6\n";
  for (const std::string level : {"1", "2", "3"}) {
    set_level(level.c_str());
    tdq::Recorder recorder;
    CHECK_OK(recorder.open("text"));
    CHECK_OK(recorder.write("view.bin", tdq::View(values, DType::int8, {3, 2}, {1, 3})));
    CHECK_OK(recorder.write("padded.bin", {{padded, 9}, layout, {2, 3}, DType::int8}));
    CHECK_OK(recorder.write("packed.bin", {{nibbles, 5}, layout, {2, 3}, DType::int8, true}));
    CHECK_OK(recorder.write("empty.bin", {values, {0, 3}}));
    CHECK(says(recorder.write("short.bin", {{padded, 8}, layout, {2, 3}, DType::int8}), "needs 9"));
    CHECK(contents_of("text/view.bin") == "\1\xFC\2\5\3\6" && !fs::exists("text/short.bin"));
    CHECK(contents_of("text/padded.bin") == std::string(padded, padded + 9));
    CHECK(fs::exists("text/view.txt") == (level != "1"));
    if (level == "1") continue;
    const std::string expected = level == "2" ? "1\n-4\n0\n2\n5\n0\n3\n6\n0\n" : transposed;
    CHECK(contents_of("text/view.txt") == transposed && contents_of("text/empty.txt").empty());
    CHECK(contents_of("text/padded.txt") == expected && contents_of("text/packed.txt") == expected);
  }
  set_level("1");
}

void check_names() {
  tdq::Recorder recorder;
  CHECK_OK(recorder.open("names"));
  for (const char* name : {"../a.bin", "/a.bin", "x/../../a.bin", "..\\a.bin", "C:a.bin", ".a.bin",
                           "x//a.bin", "a\n.bin", "manifest.json", "", ".bin"}) {
    context = name;
    CHECK(says(recorder.write(name, "new", 3), "golden's"));
  }
  CHECK(std::distance(fs::directory_iterator("names"), {}) == 1);
  CHECK_OK(recorder.write("a.bin", "first", 5));
  CHECK(says(recorder.write("a.bin", "new", 3), "once") && contents_of("names/a.bin") == "first");
}

void check_later_runs() {
  CHECK_OK(record("runs", "activations/old.bin"));
  CHECK_OK(record("runs", "activations/new.bin"));
  CHECK(!fs::exists("runs/activations/old.bin"));
  save("runs/activations/old.bin", "the user's");
  CHECK(says(record("runs", "a.bin"), "activations/old.bin, which no recorder wrote"));
  CHECK(contents_of("runs/activations/old.bin") == "the user's");
  CHECK(fs::exists("runs/activations/new.bin"));
}

void check_dumps() {
  fs::create_directories("golden/activations");
  save("golden/manifest.json", R"({"format": "tdq-dump"})");
  save("golden/activations/a.bin", "golden");
  for (const char* folder : {"golden", "golden/activations", "golden/new/er", "x/../golden/new"}) {
    context = folder;
    CHECK(says(record(folder, "a.bin"), "into the dump"));
  }
  fs::create_directories("site");
  save("site/manifest.json", R"({"name": "another program's"})");
  CHECK_OK(record("site/out", "a.bin"));

  tdq::Recorder recorder;
  CHECK_OK(recorder.open("linked"));
  CHECK_OK(tdq::link_file("golden/activations/a.bin", "linked/a.bin"));
  CHECK(says(recorder.write("a.bin", "new", 3), "already exists"));
#if !defined(_WIN32)  // where making a symbolic link takes a privilege
  fs::create_directory_symlink("../golden/activations", "linked/activations");
  fs::create_symlink("../golden/activations/b.bin", "linked/b.bin");
  CHECK(says(recorder.write("activations/b.bin", "new", 3), "is a link"));
  CHECK(says(recorder.write("b.bin", "new", 3), "is a link"));
  CHECK(says(record("linked/activations/new", "a.bin"), "into the dump"));
  CHECK(says(record("x/../linked/activations/new", "a.bin"), "into the dump"));
  CHECK_OK(record("swapped", "activations/a.bin"));
  fs::remove_all("swapped/activations");
  fs::create_directory_symlink("../golden/activations", "swapped/activations");
  CHECK(says(record("swapped", "activations/a.bin"), "no recorder wrote"));
#endif
  CHECK(says(record("linked", "a.bin"), "no recorder wrote"));
  CHECK(contents_of("golden/activations/a.bin") == "golden");
  CHECK(std::distance(fs::recursive_directory_iterator("golden"), {}) == 3);
}

void check_threads() {
  tdq::Recorder recorder;
  CHECK_OK(recorder.open("threads"));
  const auto write_some = [&](const std::string& prefix) {
    for (int i = 0; i < 20; ++i)
      CHECK_OK(recorder.write((prefix + std::to_string(i) + ".bin").c_str(), "new", 3));
  };
  std::thread other(write_some, "x/a");
  write_some("x/b");
  other.join();
  CHECK(std::distance(fs::directory_iterator("threads/x"), {}) == 40);
  CHECK_OK(recorder.open("threads"));
  CHECK(fs::is_empty("threads/x"));
}

}  // namespace

int main() {
  const TemporaryFolder folder;
  check_switch();
  check_text();
  check_names();
  check_later_runs();
  check_dumps();
  check_threads();
}
