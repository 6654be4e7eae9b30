// Reads and checks the description of a layout.
#include "tdq/layout.hpp"

#include <cstring>

#include "core/checks.hpp"

namespace tdq {
namespace {

using detail::printable;

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

int find_axis(const Layout& layout, char letter) {
  const char* found = is_capital(letter) ? std::strchr(layout.axes, letter) : nullptr;
  return found != nullptr ? static_cast<int>(found - layout.axes) : -1;
}

Status read_axes(Layout& layout, const char* names) {
  for (const char* letter = names; *letter != '\0'; ++letter) {
    if (!is_capital(*letter) || find_axis(layout, *letter) >= 0 || layout.rank == kMaxRank) {
      return Status::error(Code::bad_argument,
                           "a layout's axes are '%.40s', but must be up to %d different capital "
                           "letters, such as NCHW",
                           names, kMaxRank);
    }
    layout.multiples[layout.rank] = 1;
    layout.axes[layout.rank++] = *letter;
  }
  return {};
}

// Returns false unless each axis comes once, and each block once and after its axis.
bool read_order(Layout& layout, const char* order) {
  bool placed[kMaxRank] = {};
  int placed_count = 0;
  for (const char* letter = order; *letter != '\0'; ++letter) {
    const bool is_block = is_digit(*letter);
    Index block = 0;
    for (; is_digit(*letter) && block <= kMaxBytes; ++letter) block = block * 10 + (*letter - '0');
    const int axis = find_axis(layout, is_block ? static_cast<char>(*letter - 'a' + 'A') : *letter);
    if (axis < 0 || placed[axis] != is_block) return false;
    if (is_block && (block < 1 || block > kMaxBytes || layout.blocks[axis] != 0)) return false;
    placed_count += is_block ? 0 : 1;
    placed[axis] = true;
    layout.blocks[axis] = block;
    layout.levels[layout.level_count++] = {axis, is_block};
  }
  return placed_count == layout.rank;
}

Status check_range(const char* what, Index value, Index lowest) {
  if (value >= lowest && value <= kMaxBytes) return {};
  return Status::error(Code::bad_argument, "a layout's %s is %lld, but must be from %lld to 2^56",
                       what, printable(value), printable(lowest));
}

Status check_row_bytes(const Shape& steps) {
  if (steps.rank() > kMaxRank) {
    return Status::error(Code::bad_argument, "row_bytes has more than %d steps", kMaxRank);
  }
  for (int i = 0; i < steps.rank(); ++i) {
    TDQ_TRY(check_range("next step of row_bytes", steps[i], i == 0 ? 1 : steps[i - 1] + 1));
  }
  return {};
}

Status check_strides(const Layout& layout) {
  if (layout.strides.rank() != layout.rank) {
    return Status::error(Code::bad_argument, "a layout has %d strides for the axes '%s'",
                         layout.strides.rank(), layout.axes);
  }
  for (int axis = 0; axis < layout.rank; ++axis) {
    TDQ_TRY(check_range("stride", layout.strides[axis], 1));
    if (layout.blocks[axis] != 0 || layout.multiples[axis] != 1 || layout.row_bytes.rank() > 0) {
      return Status::error(Code::bad_argument,
                           "strides already say where everything lies: give them without blocks, "
                           "align or row_bytes");
    }
  }
  return {};
}

}  // namespace

Layout::Layout(const char* names, const char* order) : rank(0) {
  description = read_axes(*this, names);
  if (order == nullptr) order = names;
  if (description.ok() && !read_order(*this, order)) {
    description = Status::error(Code::bad_argument,
                                "a layout's order is '%.60s', but must have each of '%s' once, and "
                                "any block after its axis, as in NCHW16c",
                                order, axes);
  }
}

Layout& Layout::align(char axis, Index multiple) {
  if (!description.ok()) return *this;
  const int index = find_axis(*this, axis);
  if (index < 0) {
    description = Status::error(Code::bad_argument, "align names '%c', but the axes are '%s'",
                                axis >= ' ' && axis <= '~' ? axis : '?', axes);
    return *this;
  }
  description = check_range("alignment", multiple, 1);
  multiples[index] = multiple;
  return *this;
}

Status Layout::check() const {
  if (!description.ok()) return description;
  TDQ_TRY(check_range("size", size, 0));
  TDQ_TRY(check_range("size_multiple", size_multiple, 1));
  TDQ_TRY(check_row_bytes(row_bytes));
  return strides.rank() > 0 ? check_strides(*this) : Status();
}

}  // namespace tdq
