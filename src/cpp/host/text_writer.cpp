#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "core/checks.hpp"
#include "core/float_mode.hpp"
#include "core/kernels/kernels.hpp"
#include "host/numbers.hpp"
#include "tdq/text.hpp"

namespace tdq {
namespace {

using namespace detail;

constexpr int kMostDecimals = 60;
constexpr Index kPieceValues = 8192;
constexpr Index kPiecesAtOnce = 32;
// A float64 with all its digits and decimals, under two headings.
constexpr std::size_t kLongestValue = 512;

template <class T>
char* print(char* to, T value, const std::optional<int>& decimals) {
  char* const end = to + kLongestValue;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return std::copy_n("nan", 3, to);
    if (decimals) return std::to_chars(to, end, value, std::chars_format::fixed, *decimals).ptr;
    // The shortest form of this one float32 reads back wrongly through a double, as in Python.
    if (sizeof(T) == 4 && std::fabs(value) == static_cast<T>(7.038531e-26F)) {
      return std::to_chars(to, end, value, std::chars_format::scientific, 8).ptr;
    }
  }
  return std::to_chars(to, end, +value).ptr;
}

char* print_heading(char* to, std::string_view title, Index number) {
  to = std::copy(title.begin(), title.end(), to);
  return std::copy_n(":\n", 2, std::to_chars(to, to + 20, number).ptr);
}

Index count_from(const Shape& shape, int first_axis) {
  Index count = 1;
  for (int axis = first_axis; axis < shape.rank(); ++axis) count *= shape[axis];
  return count;
}

// Joins the last axes where they follow each other in memory, so that runs are long.
View with_long_rows(const View& tensor) {
  int last = tensor.shape.rank() - 1;
  Index extent = last >= 0 ? tensor.shape[last] : 1;
  const Index stride = last >= 0 ? tensor.strides[last] : 0;
  for (; last > 0 && tensor.strides[last - 1] == extent * stride; --last)
    extent *= tensor.shape[last - 1];
  View joined(tensor.data, tensor.dtype, {}, {});
  for (int axis = 0; axis <= std::max(last, 0); ++axis) {
    joined.shape.push_back(axis < last ? tensor.shape[axis] : extent);
    joined.strides.push_back(axis < last ? tensor.strides[axis] : stride);
  }
  return joined;
}

class Printer {
 public:
  Printer(const View& tensor, const TextFormat& format, int line_axis)
      : tensor_(with_long_rows(tensor)),
        rank_(tensor.shape.rank()),
        format_(format),
        per_line_(count_from(tensor.shape, line_axis)),
        per_batch_(count_from(tensor.shape, 1)),
        per_channel_(count_from(tensor.shape, 2)) {}

  // Returns the length of the text, which may be shorter than the string.
  std::size_t print_piece(Index first, Index count, std::string& text) const {
    const StandardFloatMode mode;
    alignas(8) Byte values[kPieceValues * 8];
    gather(first, count, values);
    if (size_of(tensor_.dtype) == 2 && is_float(tensor_.dtype)) {
      auto* const floats = reinterpret_cast<float*>(values) + kPieceValues;
      kernels().widen(tensor_.dtype, {values, 0}, {1, count}, floats);
      return print_values(floats, first, count, text);
    }
    return with_number_type(tensor_.dtype, [&](auto type) {
      return print_values(reinterpret_cast<const decltype(type)*>(values), first, count, text);
    });
  }

 private:
  void gather(Index first, Index count, Byte* values) const {
    constexpr Byte kNoFill[16] = {};
    const int size = size_of(tensor_.dtype);
    const int last = tensor_.shape.rank() - 1;
    for (Index done = 0; done < count;) {
      Index offset = 0;
      Index rest = first + done;
      for (int axis = last; axis >= 0; --axis) {
        offset += rest % tensor_.shape[axis] * tensor_.strides[axis];
        rest /= tensor_.shape[axis];
      }
      const Index row = tensor_.shape[last];
      const Index run = std::min(row - (first + done) % row, count - done);
      kernels().move({static_cast<const Byte*>(tensor_.data) + offset,
                      0,
                      tensor_.strides[last],
                      values + done * size,
                      0,
                      size,
                      {1, run},
                      size,
                      0,
                      kNoFill});
      done += run;
    }
  }

  template <class T>
  std::size_t print_values(const T* values, Index first, Index count, std::string& text) const {
    std::size_t length = 0;
    Index column = first % per_line_;
    for (Index i = 0; i < count; ++i) {
      if (text.size() < length + 2 * kLongestValue)
        text.resize(2 * text.size() + 2 * kLongestValue);
      char* to = text.data() + length;
      if (column == 0 && format_.indented) to = start_line(to, first + i);
      to = print(to, values[i], format_.decimals);
      if (++column == per_line_) column = 0;
      if (column != 0 && format_.indented) *to++ = ' ';
      *to++ = column == 0 ? '\n' : ' ';
      length = static_cast<std::size_t>(to - text.data());
    }
    return length;
  }

  char* start_line(char* to, Index position) const {
    if (rank_ >= 1 && position % per_batch_ == 0)
      to = print_heading(to, "Batch ", position / per_batch_);
    if (rank_ >= 2 && position % per_channel_ == 0) {
      to = print_heading(to, "    Channel ", position % per_batch_ / per_channel_);
    }
    return std::fill_n(to, 4 * std::min(rank_, 2), ' ');
  }

  View tensor_;
  int rank_;
  const TextFormat& format_;
  Index per_line_;
  Index per_batch_;
  Index per_channel_;
};

// An axis beyond the tensor's means its last or its first, so that one format serves a whole model.
int line_axis_of(const TextFormat& format, int rank) {
  const int axis = format.line_axis.value_or(format.indented ? -1 : rank);
  return std::clamp(axis < 0 ? axis + rank : axis, format.indented ? std::min(rank, 2) : 0, rank);
}

}  // namespace

Status TextFormat::check() const {
  if (decimals && (*decimals < 0 || *decimals > kMostDecimals)) {
    return Status::error(Code::bad_argument, "decimals is %d, but must be from 0 to %d", *decimals,
                         kMostDecimals);
  }
  return {};
}

Status format_text(const View& tensor, const TextFormat& format,
                   Callback<std::string_view, bool> sink, Executor& executor) {
  TDQ_TRY(check_view(tensor));
  TDQ_TRY(format.check());
  if (tensor.dtype > DType::boolean) {
    return Status::error(Code::bad_dtype, "the tensor is %s, but text holds real numbers",
                         name_of(tensor.dtype));
  }
  if (format.indented && !sink(std::string("Shape is ") + ShapeText(tensor.shape).text +
                               ", data type is " + name_of(tensor.dtype) + "\n"))
    return {};
  const Printer printer(tensor, format, line_axis_of(format, tensor.shape.rank()));
  const Index total = tensor.shape.count();
  std::string texts[kPiecesAtOnce];
  std::size_t lengths[kPiecesAtOnce];
  for (Index done = 0; done < total; done += kPiecesAtOnce * kPieceValues) {
    const Index pieces = std::min(ceil_div(total - done, kPieceValues), kPiecesAtOnce);
    const auto print_piece = [&](Index piece) {
      const Index first = done + piece * kPieceValues;
      lengths[piece] =
          printer.print_piece(first, std::min(kPieceValues, total - first), texts[piece]);
      executor.advance(kPieceValues);
    };
    executor.run(pieces, print_piece, Direction::forwards);
    for (Index piece = 0; piece < pieces; ++piece) {
      if (!sink({texts[piece].data(), lengths[piece]})) return {};
    }
  }
  return {};
}

}  // namespace tdq
