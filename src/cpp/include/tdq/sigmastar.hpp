// SigmaStar's IPU. It follows the vendor's public manual, and was not checked on a board.
#pragma once

#include "tdq/quantize.hpp"

namespace tdq::sigmastar {

// The manual's FillInputData for RAWDATA_S16_NHWC, at any rank: int16 with the `sigmastar`
// rounding, and the last axis padded with zeros to a multiple of `alignment`. Flush the cache
// afterwards.
Status fill_input_data(const View& tensor, float scale, std::int64_t zero_point, Buffer out,
                       Index alignment = 8, Executor& executor = default_executor());

}  // namespace tdq::sigmastar
