#include "board.h"
#include "tdq_check.h"

static void print_line(const char* line, void* context) {
  (void)context;
  print(line);
}

int run(void) {
  static const size_t shape[] = {9};
  static const size_t strides[] = {1};
  /* CRC-32's published check value. */
  static const tdq_tensor digits = {.name = "digits",
                                    .file = "digits.bin",
                                    .data = "123456789",
                                    .size = 9,
                                    .count = 9,
                                    .dtype = TDQ_UINT8,
                                    .dtype_name = "uint8",
                                    .element_bits = 8,
                                    .rank = 1,
                                    .shape = shape,
                                    .strides = strides,
                                    .axis = -1,
                                    .crc32 = 0xCBF43926};
  tdq_checker checker = TDQ_CHECKER(print_line, NULL);
  return tdq_check(&checker, &digits, "123456789", 9) &&
         tdq_check_crc(&checker, &digits, "123456789", 9) &&
         !tdq_check(&checker, &digits, "123456780", 9) &&
         !tdq_check_crc(&checker, &digits, "123456780", 9);
}
