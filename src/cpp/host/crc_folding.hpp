// Shortens data without changing its CRC-32, several times as fast as zlib's tables go through it.
#pragma once

#include <array>

#include "tdq/view.hpp"

namespace tdq::detail {

using FoldedBytes = std::array<std::uint8_t, 4800>;

// The CRC of the result, continued from 0xFFFFFFFF, is that of `data`, continued from `crc`. The
// data must be at least twice as long as the result.
FoldedBytes fold_for_crc32(ConstBuffer data, std::uint32_t crc);

}  // namespace tdq::detail
