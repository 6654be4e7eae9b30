/* Starts a Cortex-M, and talks to QEMU by semihosting. */
#include "board.h"

#include <stdint.h>

enum { WRITE_TEXT = 0x04, EXIT = 0x18, FAILED = 0x20023, FINISHED = 0x20026 };

static void call_host(uint32_t operation, uintptr_t argument) {
  __asm__ volatile("mov r0, %0; mov r1, %1; bkpt 0xAB"
                   :
                   : "r"(operation), "r"(argument)
                   : "r0", "r1", "memory");
}

void print(const char* text) { call_host(WRITE_TEXT, (uintptr_t)text); }

static void fault(void) {
  print("hard fault\n");
  call_host(EXIT, FAILED);
}

void reset(void) {
#if defined(__ARM_FP)
  *(volatile uint32_t*)0xE000ED88 |= 0xFU << 20; /* CPACR: turns the floating-point unit on */
  __asm__ volatile("dsb; isb" : : : "memory");
  /* Flushes subnormals and rounds up, which the library has to undo. */
  __asm__ volatile("vmsr fpscr, %0" : : "r"(0x1400000) : "memory");
#endif
  call_host(EXIT, run() ? FINISHED : FAILED);
}

extern char stack_top[];

__attribute__((section(".vectors"), used)) static const struct {
  void* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
