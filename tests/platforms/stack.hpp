#pragma once

#include <cstddef>
#include <cstdint>

// What docs/cpp.md asks for.
#if defined(TDQ_SMALL_STACK)
inline constexpr std::size_t kStackBytes = 40 << 10;
#else
inline constexpr std::size_t kStackBytes = 128 << 10;
#endif

// Paints the stack below its owner, to see later how much of it was written over.
class StackGauge {
 public:
  [[gnu::noinline]] StackGauge() {
    volatile std::uint8_t area[kPainted];
    for (volatile std::uint8_t& byte : area) byte = kPaint;
    bottom_ = reinterpret_cast<std::uintptr_t>(area);
  }

  std::size_t bytes_used() const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* const area = reinterpret_cast<const volatile std::uint8_t*>(bottom_);
    std::size_t untouched = 0;
    while (untouched < kPainted && area[untouched] == kPaint) ++untouched;
    return kPainted - untouched;
  }

 private:
  static constexpr std::size_t kPainted = 2 * kStackBytes;
  static constexpr std::uint8_t kPaint = 0xC5;

  volatile std::uintptr_t bottom_;
};
