#include "tdq/status.hpp"

#include <cstdarg>
#include <cstdio>

namespace tdq {

Status Status::error(Code code, const char* format, ...) {
  Status status;
  status.code_ = code;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(status.message_, sizeof status.message_, format, arguments);
  va_end(arguments);
  return status;
}

Status Status::system_error(int error_number, const char* path) {
  Status status = error(Code::system, "%s", path);
  status.error_number_ = error_number;
  return status;
}

}  // namespace tdq
