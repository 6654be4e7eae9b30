#pragma once

#include <cstdint>

namespace tdq::detail {

// Rounds to nearest and keeps subnormals while it lives. A host program may have changed either
// (torch.set_flush_denormal, a library built with fast-math), and on some threads only.
class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(read()) {
    if (standard(saved_) != saved_) write(standard(saved_));
  }
  ~StandardFloatMode() {
    if (standard(saved_) != saved_) write(saved_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  using Control = std::uint32_t;
  static Control standard(Control mode) { return (mode & ~0xE040U) | 0x1F80U; }
  static Control read() { return __builtin_ia32_stmxcsr(); }
  static void write(Control mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#elif defined(__aarch64__)
  using Control = std::uint64_t;
  static Control standard(Control mode) { return mode & ~Control{0x1C80000}; }
  static Control read() {
    Control mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(Control mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  using Control = int;
  static Control standard(Control mode) { return mode; }
  static Control read() { return 0; }
  static void write(Control /*mode*/) {}
#endif

  Control saved_;
};

}  // namespace tdq::detail
