#pragma once

#include "tdq/status.hpp"

namespace tdq::detail {

// Swaps two paths in one step. Fails with ENOTSUP or EINVAL where the file system cannot.
Status exchange_paths(const char* first, const char* second);

}  // namespace tdq::detail
