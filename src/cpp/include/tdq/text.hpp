// Tensors as text. Needs an operating system.
#pragma once

#include <optional>
#include <string_view>

#include "tdq/executor.hpp"
#include "tdq/status.hpp"

namespace tdq {

struct TextFormat {
  // Digits after the point. Without it, each float gets the fewest that read back exactly.
  std::optional<int> decimals;
  // A line holds this axis and those after it; the rank gives one value a line. The default is
  // that, or when indented, a line for each row of the last axis.
  std::optional<int> line_axis;
  // Under "Batch i:" and "Channel j:" headings, after a line with the shape and the dtype.
  bool indented = false;

  Status check() const;
};

// Hands the text to `sink` in order, in pieces, on the calling thread, until it returns false.
Status format_text(const View& tensor, const TextFormat& format,
                   Callback<std::string_view, bool> sink, Executor& executor = default_executor());

// Values are separated by any white space, and the headings of the indented format are skipped.
Index count_text_values(std::string_view text, Executor& executor = default_executor());
// Reads float32, float64, an integer dtype or bool.
Status parse_text(std::string_view text, DType dtype, Buffer out,
                  Executor& executor = default_executor());

}  // namespace tdq
