#include "tdq/recorder.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "core/checks.hpp"
#include "core/kernels/kernels.hpp"
#include "host/recording.hpp"
#include "tdq/file.hpp"
#include "tdq/text.hpp"

namespace tdq {
namespace {

using namespace detail;

enum Level : std::uint8_t { kOff, kBinary, kPaddedText, kUnpaddedText };

constexpr std::string_view kBinarySuffix = ".bin";

Status read_level(int& level) {
  constexpr char kSpace[] = " \t\r\n";
  const char* const variable = std::getenv("TDQ_DUMP_INTERMEDIATE");
  std::string text = variable != nullptr ? variable : "";
  text.erase(text.find_last_not_of(kSpace) + 1).erase(0, text.find_first_not_of(kSpace));
  level = text.empty() ? kOff : text[0] - '0';
  if (text.size() <= 1 && level >= kOff && level <= kUnpaddedText) return {};
  return Status::error(Code::bad_argument,
                       "TDQ_DUMP_INTERMEDIATE is '%.40s', but must be 0 (off), 1 (bin), 2 (bin and "
                       "txt) or 3 (bin and unpadded txt)",
                       text.c_str());
}

// Memory for a copy of a tensor, which a small board may not have.
class Scratch {
 public:
  Status allocate(Index bytes, const char* name) {
    const auto size = static_cast<std::size_t>(bytes);
    if (bytes <= PTRDIFF_MAX) memory_.reset(new (std::nothrow) Byte[size]);
    buffer = {memory_.get(), size};
    return memory_ ? Status() : Status::system_error(ENOMEM, name);
  }

  Buffer buffer;

 private:
  std::unique_ptr<Byte[]> memory_;
};

bool is_dense(const View& view) {
  const View dense(view.data, view.dtype, view.shape);
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != dense.strides[axis]) return false;
  }
  return true;
}

// A dense logical tensor with its axes in the order that a layout stores them, blocks aside.
View in_stored_order(const View& logical, const Layout& layout) {
  if (layout.is_default()) return logical;
  int axes[kMaxRank];
  int count = 0;
  for (int i = 0; i < layout.level_count; ++i) {
    if (!layout.levels[i].is_block) axes[count++] = layout.levels[i].axis;
  }
  if (layout.strides.rank() > 0) {
    std::stable_sort(axes, axes + count,
                     [&](int a, int b) { return layout.strides[a] > layout.strides[b]; });
  }
  View view = logical;
  for (int i = 0; i < count; ++i) {
    view.shape[i] = logical.shape[axes[i]];
    view.strides[i] = logical.strides[axes[i]];
  }
  return view;
}

// A complex number is its real and imaginary parts.
View as_reals(View view) {
  if (view.dtype < DType::complex64) return view;
  view.dtype = view.dtype == DType::complex64 ? DType::float32 : DType::float64;
  view.shape.push_back(2);
  view.strides.push_back(size_of(view.dtype));
  return view;
}

Status write_text(const char* path, const View& values) {
  Descriptor file;
  int error = file.create(path, false);
  if (error != 0) return Status::system_error(error, path);
  Status status = format_text(as_reals(values), {}, [&](std::string_view piece) {
    error = file.write({piece.data(), piece.size()});
    return error == 0;
  });
  const int closing = file.close();
  if (error != 0 || closing != 0) status = Status::system_error(error != 0 ? error : closing, path);
  if (!status.ok()) remove_file(path);
  return status;
}

Status write_stored_text(const char* path, const Stored& tensor, bool keeps_padding) {
  const View& view = tensor.view;
  const int size = size_of(view.dtype);
  Extent extent;
  TDQ_TRY(measure(*tensor.layout, view.shape, view.dtype, extent));
  ConstBuffer elements = {view.data, static_cast<std::size_t>(extent.bytes)};
  Scratch widened;
  if (tensor.packed) {
    const auto pairs = static_cast<Index>(tensor.bytes);
    TDQ_TRY(widened.allocate(2 * pairs, path));
    kernels().unpack_nibbles(static_cast<const Byte*>(view.data), pairs, view.dtype == DType::int8,
                             static_cast<Byte*>(widened.buffer.data));
    elements.data = widened.buffer.data;
  }
  const Index logical_bytes = view.shape.count() * size;
  if (keeps_padding || extent.bytes == logical_bytes)
    return write_text(path, {elements.data, view.dtype, {extent.bytes / size}});
  Scratch logical;
  TDQ_TRY(logical.allocate(logical_bytes, path));
  TDQ_TRY(unpack(elements, *tensor.layout, view.shape, view.dtype, logical.buffer));
  return write_text(path,
                    in_stored_order({logical.buffer.data, view.dtype, view.shape}, *tensor.layout));
}

}  // namespace

Recorder::Recorder() = default;
Recorder::~Recorder() = default;

Status Recorder::open(const char* folder) {
  level_ = -1;
  recording_.reset();
  int level = kOff;
  TDQ_TRY(read_level(level));
  if (level != kOff) {
    recording_ = std::make_unique<Recording>();
    TDQ_TRY(recording_->start(folder));
  }
  level_ = level;
  return {};
}

Status Recorder::write(const char* name, const void* data, std::size_t bytes) {
  if (level_ == kOff) return {};
  if (level_ < 0) return Status::error(Code::bad_argument, "the recorder is not open");
  const std::string file = name != nullptr ? name : "";
  if (file.size() <= kBinarySuffix.size() ||
      file.substr(file.size() - kBinarySuffix.size()) != kBinarySuffix) {
    return Status::error(Code::bad_argument,
                         "the name is '%.200s', but must be that of a golden's .bin file",
                         file.c_str());
  }
  if (data == nullptr && bytes > 0)
    return Status::error(Code::bad_argument, "the data for %.280s is null", name);
  std::string path;
  TDQ_TRY(recording_->claim(file, path));
  return write_file(path.c_str(), {data, bytes});
}

Status Recorder::write(const char* name, const View& tensor) { return write(name, Stored(tensor)); }

Status Recorder::write(const char* name, const Stored& tensor) {
  if (!is_recording()) return write(name, nullptr, 0);
  TDQ_TRY(tensor.check());
  const Layout dense;
  Scratch copy;
  Stored stored = tensor;
  if (tensor.layout == nullptr) {
    const View& view = tensor.view;
    ConstBuffer contents = span_of(view);
    if (!is_dense(view)) {
      TDQ_TRY(copy.allocate(view.shape.count() * size_of(view.dtype), "a dense copy of a view"));
      TDQ_TRY(pack(view, dense, copy.buffer));
      contents = {copy.buffer.data, copy.buffer.bytes};
    }
    stored = Stored(contents, dense, view.shape, view.dtype);
  }
  TDQ_TRY(write(name, stored.view.data, stored.bytes));
  if (level_ == kBinary) return {};
  std::string file = name;
  std::string path;
  TDQ_TRY(recording_->claim(file.replace(file.rfind('.'), kBinarySuffix.size(), ".txt"), path));
  return write_stored_text(path.c_str(), stored, level_ == kPaddedText);
}

}  // namespace tdq
