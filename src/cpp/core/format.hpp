#pragma once

#include <cstdarg>
#include <cstddef>

#include "tdq/status.hpp"

namespace tdq::detail {

// snprintf for the core. It returns the length of what fitted, and needs room for the final zero.
TDQ_PRINTF(3, 4) std::size_t format(char* to, std::size_t room, const char* text, ...);
std::size_t format_list(char* to, std::size_t room, const char* text, std::va_list arguments);

// What those use on bare metal, where the C library's would bring in malloc. It knows %d, %u, %c,
// %s and %g, with a precision and the lengths l, ll and z, and stops at anything else.
std::size_t format_without_heap(char* to, std::size_t room, const char* text,
                                std::va_list arguments);

}  // namespace tdq::detail
