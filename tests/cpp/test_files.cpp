#include <cerrno>

#include "folder.hpp"

namespace {

void check_round_trip() {
  const float values[] = {1, -2, 127};
  {
    tdq::MappedFile file;
    CHECK_OK(file.create("q.bin", 3));
    float scale = 0;
    CHECK_OK(tdq::quantize({values, {3}}, {}, {}, file.buffer(), tdq::ScalesOut{&scale}));
    file.release_pages();
  }
  tdq::MappedFile file;
  CHECK_OK(file.open("q.bin"));
  std::string text;
  const auto append = [&](std::string_view piece) { return !text.append(piece).empty(); };
  tdq::View view;
  CHECK(says(file.view(tdq::DType::int16, {3}, view), "holds 3 bytes, but int16 (3,) needs 6"));
  CHECK_OK(file.view(tdq::DType::int8, {3}, view));
  CHECK_OK(tdq::format_text(view, {}, append));
  CHECK(text == "1\n-2\n127\n");
  float back[3] = {};
  CHECK_OK(tdq::parse_text(text, tdq::DType::float32, {back, sizeof back}));
  CHECK(std::equal(values, values + 3, back));
}

void check_bytes_stay_bytes() {
  const std::string awkward("\n\r\n\x1A\0", 5);  // what a text mode would change
  save("größe.bin", awkward);
  CHECK_OK(tdq::link_file("größe.bin", "twin.bin"));
  CHECK(contents_of("twin.bin") == awkward);
  tdq::MappedFile empty;
  CHECK_OK(empty.create("empty.bin", 0));
  CHECK(contents_of("empty.bin").empty());
}

void check_refusals() {
  save("taken.bin", "first");
  CHECK(tdq::write_file("taken.bin", {"second", 6}).error_number() == EEXIST);
  tdq::MappedFile file;
  CHECK(file.create("taken.bin", 1).error_number() == EEXIST);
  CHECK(contents_of("taken.bin") == "first");
  CHECK(file.open(".").error_number() == EISDIR);
  const tdq::Status absent = file.open("absent.bin");
  CHECK(says(absent, "absent.bin: No such file") && absent.path() == "absent.bin");
  CHECK(file.open(std::string(999, 'x').c_str()).path().size() < 376);
  const auto too_many = static_cast<std::size_t>(sizeof(void*) == 8 ? 1ULL << 62 : SIZE_MAX);
  CHECK(!file.create("huge.bin", too_many).ok() && !std::filesystem::exists("huge.bin"));
}

}  // namespace

int main() {
  const TemporaryFolder folder;
  check_round_trip();
  check_bytes_stay_bytes();
  check_refusals();
}
