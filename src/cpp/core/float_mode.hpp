#pragma once

#include <cstdint>

namespace tdq::detail {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tdq's bytes are little-endian");
static_assert(__FLT_EVAL_METHOD__ != 2,
              "the x87 would change bits: build with -msse2 -mfpmath=sse");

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
#elif defined(__arm__) && defined(__ARM_FP)
  using Control = std::uint32_t;
  static Control standard(Control mode) { return mode & ~Control{0x1C00000}; }
  static Control read() {
    Control mode = 0;
    asm volatile("vmrs %0, fpscr" : "=r"(mode));
    return mode;
  }
  static void write(Control mode) { asm volatile("vmsr fpscr, %0" : : "r"(mode) : "memory"); }
#else
  using Control = int;
  static Control standard(Control mode) { return mode; }
  static Control read() { return 0; }
  static void write(Control /*mode*/) {}
#endif

  Control saved_;
};

// For arithmetic on a few values in registers, which the compiler could move out of a mode's life.
template <class Compute>
auto in_standard_mode(const Compute& compute) {
  const StandardFloatMode mode;
  asm volatile("" : : "r"(&compute) : "memory");
  auto result = compute();
  asm volatile("" : "+m"(result));
  return result;
}

}  // namespace tdq::detail
