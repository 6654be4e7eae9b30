#pragma once

#include "tdq/executor.hpp"
#include "tdq/scheme.hpp"

namespace tdq::detail {

// The bits of the smallest float32 magnitude that counts as infinite.
std::int32_t infinite_from(DType dtype, NonFinite nonfinite);

// The error for a tensor that holds NaN, or infinity if that matters: how many, and the first.
Status report_nonfinite(const View& tensor, bool infinity_matters, Executor& executor);

}  // namespace tdq::detail
