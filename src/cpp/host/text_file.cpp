#include "host/text_file.hpp"

#include <algorithm>
#include <cerrno>
#include <new>

namespace tdq::detail {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{512} << 10;
// Formatted at once. It is whole rows of literals, and its text in any format fits a block. So does
// that of the longer pieces of wide words, which have little more than two characters a byte.
constexpr std::size_t kPieceBytes = std::size_t{16} << 10;

}  // namespace

Status TextWriter::write(const TextFile& file) {
  if (!buffer_) buffer_.reset(new (std::nothrow) char[2 * kBlockBytes]);
  end_ = buffer_.get();
  path_ = file.path.c_str();
  written_ = 0;
  TDQ_TRY(status_of(buffer_ ? file_.create(path_, false) : ENOMEM));
  Status status;
  for (auto part = file.parts.begin(); status.ok() && part != file.parts.end(); ++part) {
    status = std::visit([this](const auto& known) { return add(known); }, *part);
  }
  if (status.ok()) status = flush(static_cast<std::size_t>(end_ - buffer_.get()));
  const int error = file_.close();
  return status.ok() ? status_of(error) : status;
}

Status TextWriter::add(std::string_view text) {
  for (std::size_t done = 0; done < text.size(); done += kBlockBytes) {
    TDQ_TRY(make_room());
    end_ += text.copy(end_, kBlockBytes, done);
  }
  return {};
}

template <class Format>
Status TextWriter::add_pieces(ConstBuffer whole, std::size_t step, const Format& format) {
  for (std::size_t done = 0; done < whole.bytes; done += step) {
    const std::size_t size = std::min(step, whole.bytes - done);
    TDQ_TRY(make_room());
    end_ = format({static_cast<const std::uint8_t*>(whole.data) + done, size}, done);
    executor_.advance(static_cast<Index>(size));
  }
  return {};
}

Status TextWriter::add(const Literals& part) {
  return add_pieces(part.values, kPieceBytes, [&](ConstBuffer piece, std::size_t) {
    return format_literals(piece, part.dtype, end_);
  });
}

Status TextWriter::add(const Words& part) {
  const ConstBuffer contents = part.contents;
  const WordFormat& format = *part.format;
  TDQ_TRY(format.check(contents.bytes));
  const std::size_t width = format.word_bytes;
  const std::size_t unit = width * format.swapped_bytes;
  const std::size_t step = std::max(kPieceBytes / unit, std::size_t{1}) * unit;
  std::vector<std::uint8_t> copy;
  const auto format_piece = [&](ConstBuffer piece, std::size_t offset) {
    if (format.swapped_bytes > 1 || piece.bytes % width != 0) {
      const auto* const start = static_cast<const std::uint8_t*>(piece.data);
      copy.assign(start, start + piece.bytes);
      for (std::size_t i = 0; i < piece.bytes; i += format.swapped_bytes) {
        std::reverse(copy.data() + i, copy.data() + i + format.swapped_bytes);
      }
      copy.resize((piece.bytes + width - 1) / width * width);
      piece = {copy.data(), copy.size()};
    }
    return format_words(piece, format, static_cast<Index>(offset / width), end_);
  };
  TDQ_TRY(add_pieces(contents, step, format_piece));
  if (contents.bytes > 0) end_ -= format.ending.size();
  return {};
}

Status TextWriter::add(const Numbers& part) {
  if (part.dtype == DType::int8 || part.dtype == DType::uint8) {
    return add_pieces(part.values, kPieceBytes, [&](ConstBuffer piece, std::size_t) {
      return format_decimal_bytes(piece, part.dtype == DType::int8, end_);
    });
  }
  const Index count = static_cast<Index>(part.values.bytes) / size_of(part.dtype);
  Status status;
  const auto sink = [&](std::string_view text) {
    status = add(text);
    return status.ok();
  };
  TDQ_TRY(format_text({part.values.data, part.dtype, Shape{count}}, {}, sink, executor_));
  return status;
}

Status TextWriter::make_room() {
  return end_ < buffer_.get() + kBlockBytes ? Status() : flush(kBlockBytes);
}

Status TextWriter::flush(std::size_t bytes) {
  file_.expect(bytes, written_);
  TDQ_TRY(status_of(file_.write({buffer_.get(), bytes})));
  written_ += bytes;
  end_ = std::copy(buffer_.get() + bytes, end_, buffer_.get());
  return {};
}

Status TextWriter::status_of(int error) const {
  return error == 0 ? Status() : Status::system_error(error, path_);
}

}  // namespace tdq::detail
