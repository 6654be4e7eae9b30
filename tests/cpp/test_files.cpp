#include <cerrno>
#include <filesystem>

#include "support.hpp"

int main() {
  std::string folder = (std::filesystem::temp_directory_path() / "tdq-XXXXXX").string();
  CHECK(mkdtemp(folder.data()) != nullptr);
  const std::string path = folder + "/q.bin";
  const float values[] = {1, -2, 127};
  {
    tdq::MappedFile file;
    CHECK_OK(file.create(path.c_str(), 3));
    float scale = 0;
    CHECK_OK(tdq::quantize({values, {3}}, {}, {}, file.buffer(), tdq::ScalesOut{&scale}));
    file.release_pages();
  }
  CHECK(tdq::write_file(path.c_str(), {values, 12}).error_number() == EEXIST);

  tdq::MappedFile file;
  CHECK_OK(file.open(path.c_str()));
  std::string text;
  const auto append = [&](std::string_view piece) { return !text.append(piece).empty(); };
  CHECK_OK(tdq::format_text({file.contents().data, tdq::DType::int8, {3}}, {}, append));
  CHECK(text == "1\n-2\n127\n");
  float back[3] = {};
  CHECK_OK(tdq::parse_text(text, tdq::DType::float32, {back, sizeof back}));
  CHECK(std::equal(values, values + 3, back));

  CHECK(file.open(folder.c_str()).error_number() == EISDIR);
  const std::string huge = folder + "/huge.bin";
  CHECK(!file.create(huge.c_str(), std::size_t{1} << 62).ok() && !std::filesystem::exists(huge));
  std::filesystem::remove_all(folder);
}
