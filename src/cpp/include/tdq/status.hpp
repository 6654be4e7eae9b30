#pragma once

#include <cstdint>
#include <string_view>

// On Windows, plain `printf` names a dialect that has no %lld.
#if defined(__clang__)
#define TDQ_PRINTF(text, first) [[gnu::format(printf, text, first)]]
#else
#define TDQ_PRINTF(text, first) [[gnu::format(gnu_printf, text, first)]]
#endif

namespace tdq {

enum class Code : std::uint8_t { ok, bad_argument, bad_dtype, not_finite, system };

// The result of every call that can fail. It holds its message, so nothing is allocated or thrown.
class [[nodiscard]] Status {
 public:
  Status() { message_[0] = '\0'; }

  TDQ_PRINTF(2, 3) [[gnu::cold]] static Status error(Code code, const char* format, ...);
  // A failed system call, as "path: cause". Needs an operating system.
  [[gnu::cold]] static Status system_error(int error_number, const char* path);

  bool ok() const { return code_ == Code::ok; }
  Code code() const { return code_; }
  int error_number() const { return error_number_; }
  const char* message() const { return message_; }
  // What a system call failed on. Empty for other codes.
  std::string_view path() const { return {message_, path_length_}; }

 private:
  Code code_ = Code::ok;
  std::uint16_t path_length_ = 0;
  int error_number_ = 0;
  char message_[376];
};

}  // namespace tdq

#define TDQ_TRY(expression)                                            \
  do {                                                                 \
    if (::tdq::Status tdq_status_ = (expression); !tdq_status_.ok()) { \
      return tdq_status_;                                              \
    }                                                                  \
  } while (false)
