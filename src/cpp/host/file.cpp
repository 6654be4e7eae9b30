#include "tdq/file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <system_error>
#include <utility>

#include "core/checks.hpp"
#include "host/file_writer.hpp"
#include "host/system.hpp"

namespace tdq {
namespace {

using detail::Descriptor;

Status abandon(Descriptor& file, int error, const char* path) {
  file.close();
  detail::remove_file(path);
  return Status::system_error(error, path);
}

}  // namespace

Status Status::system_error(int error_number, const char* path) {
  const std::string cause = std::generic_category().message(error_number).substr(0, 80);
  const std::size_t length = std::min(std::strlen(path), sizeof message_ - cause.size() - 3);
  Status status = error(Code::system, "%.*s: %s", static_cast<int>(length), path, cause.c_str());
  status.error_number_ = error_number;
  status.path_length_ = static_cast<std::uint16_t>(length);
  return status;
}

Status detail::FileWriter::advance(const char* path, ConstBuffer contents, bool read_only,
                                   std::size_t most) {
  if (!is_midway()) {
    if (const int error = file_.create(path, read_only)) return Status::system_error(error, path);
    file_.expect(contents.bytes);
    // Creating costs about as much as a step.
    if (most < SIZE_MAX && contents.bytes > most / 2) return {};
  }
  const std::size_t bytes = std::min(most, contents.bytes - written_);
  int error = file_.write({static_cast<const char*>(contents.data) + written_, bytes});
  written_ += bytes;
  if (error == 0 && written_ == contents.bytes) error = file_.close();
  return error == 0 ? Status() : abandon(file_, error, path);
}

Status write_file(const char* path, ConstBuffer contents, bool read_only) {
  return detail::FileWriter().advance(path, contents, read_only, SIZE_MAX);
}

Status link_file(const char* existing, const char* path) {
  if (detail::make_link(existing, path) == 0) return {};
  MappedFile original;
  TDQ_TRY(original.open(existing));
  return write_file(path, original.contents(), true);
}

MappedFile::~MappedFile() { close(); }

Status MappedFile::open(const char* path) {
  close();
  Descriptor file;
  std::uint64_t bytes = 0;
  int error = file.open(path, bytes);
  if (error == 0 && bytes > PTRDIFF_MAX) error = EFBIG;
  if (error == 0 && bytes > 0) error = file.map(static_cast<std::size_t>(bytes), false, data_);
  if (error != 0) return Status::system_error(error, path);
  bytes_ = static_cast<std::size_t>(bytes);
  return {};
}

Status MappedFile::create(const char* path, std::size_t bytes, bool read_only) {
  close();
  if (bytes > PTRDIFF_MAX) return Status::system_error(EFBIG, path);
  Descriptor file;
  if (const int error = file.create(path, read_only)) return Status::system_error(error, path);
  int error = file.reserve(bytes);
  if (error == 0 && bytes > 0) error = file.map(bytes, true, data_);
  if (error != 0) return abandon(file, error, path);
  bytes_ = bytes;
  is_writable_ = true;
  return {};
}

Status MappedFile::view(DType dtype, const Shape& shape, View& tensor) const {
  TDQ_TRY(detail::check_shape(shape));
  TDQ_TRY(detail::check_size("the file", contents(), shape.count() * size_of(dtype), dtype, shape));
  tensor = {data_, dtype, shape};
  return {};
}

void MappedFile::release_pages() const {
  if (data_ != nullptr) detail::release_pages({data_, bytes_});
}

void MappedFile::close() {
  if (data_ != nullptr) detail::unmap({data_, bytes_});
  data_ = nullptr;
  bytes_ = 0;
  is_writable_ = false;
}

}  // namespace tdq
