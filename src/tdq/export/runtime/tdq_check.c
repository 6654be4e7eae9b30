#include "tdq_check.h"

#define LONGEST_FILE 267 /* "activations/" and a name of 255 bytes */
#define LONGEST_LINE (LONGEST_FILE + 221)
#define UNKNOWN_DISTANCE UINT32_C(0xFFFFFFFF)
#define FLOAT_INFINITY UINT32_C(0x7F800000)

/* What one pass over a tensor finds. All but the CRC needs the golden's data. */
typedef struct findings {
  uint32_t crc;
  size_t wrong;
  size_t first;
  uint32_t distance; /* the largest: in steps for integers, and a float's bits for floats */
} findings;

typedef union float_bits {
  uint32_t bits;
  float value;
} float_bits;

static uint32_t add_nibble(uint32_t crc, unsigned nibble) {
  static const uint32_t table[16] = {0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC,
                                     0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
                                     0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C,
                                     0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C};
  return (crc >> 4) ^ table[(crc ^ nibble) & 15];
}

/* Elements are read in halves of bytes, low to high, so that packed ones are like all others. */
static unsigned nibble_of(const tdq_tensor* tensor, const void* data, size_t offset, int place) {
  const unsigned char* bytes = (const unsigned char*)data;
  if (tensor->element_bits == 4) return (unsigned)bytes[offset / 2] >> (offset % 2 * 4) & 15;
  bytes += offset * (size_t)(tensor->element_bits / 8);
  return (unsigned)bytes[place / 2] >> (place % 2 * 4) & 15;
}

/* With the sign bit flipped, signed integers are as far apart as unsigned ones. */
static uint64_t bits_of(const tdq_tensor* tensor, const void* data, size_t offset, unsigned flip) {
  int place = tensor->element_bits / 4 - 1;
  uint64_t bits = nibble_of(tensor, data, offset, place) ^ flip;
  while (place > 0) bits = bits << 4 | nibble_of(tensor, data, offset, --place);
  return bits;
}

static int is_float(tdq_dtype dtype) { return dtype <= TDQ_BFLOAT16; }

static int is_signed(tdq_dtype dtype) {
  return dtype == TDQ_INT8 || dtype == TDQ_INT16 || dtype == TDQ_INT32 || dtype == TDQ_INT64 ||
         dtype == TDQ_PACKED_INT4;
}

static int is_integer(tdq_dtype dtype) {
  return (dtype >= TDQ_INT8 && dtype <= TDQ_BOOL) || dtype == TDQ_PACKED_INT4 ||
         dtype == TDQ_PACKED_UINT4;
}

static float_bits float_of(const tdq_tensor* tensor, const void* data, size_t offset) {
  const uint32_t bits = (uint32_t)bits_of(tensor, data, offset, 0);
  const uint32_t magnitude = bits & 0x7FFF;
  float_bits wide;
  wide.bits = tensor->dtype == TDQ_BFLOAT16 ? bits << 16 : bits;
  if (tensor->dtype != TDQ_FLOAT16) return wide;
  wide.bits = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000U : 0x38000000U);
  if (magnitude < 0x400) wide.value = (float)magnitude / 16777216.0F;
  wide.bits |= (bits & 0x8000) << 16;
  return wide;
}

/* Special values are told by their bits, which holds under fast-math and flush-to-zero too. */
static uint32_t float_distance(float_bits a, float_bits b) {
  const uint32_t size_a = a.bits & 0x7FFFFFFF;
  const uint32_t size_b = b.bits & 0x7FFFFFFF;
  if ((size_a > FLOAT_INFINITY && size_b > FLOAT_INFINITY) || (size_a | size_b) == 0) return 0;
  if (size_a >= FLOAT_INFINITY || size_b >= FLOAT_INFINITY) return FLOAT_INFINITY;
  a.value -= b.value;
  a.bits &= 0x7FFFFFFF;
  return a.bits == 0 ? 1 : a.bits;
}

static uint32_t distance_at(const tdq_tensor* tensor, const void* golden, const void* actual,
                            size_t offset) {
  if (is_float(tensor->dtype)) {
    return float_distance(float_of(tensor, golden, offset), float_of(tensor, actual, offset));
  }
  if (is_integer(tensor->dtype)) {
    const unsigned flip = is_signed(tensor->dtype) ? 8 : 0;
    const uint64_t a = bits_of(tensor, golden, offset, flip);
    const uint64_t b = bits_of(tensor, actual, offset, flip);
    const uint64_t steps = a > b ? a - b : b - a;
    if (steps < UNKNOWN_DISTANCE) return (uint32_t)steps;
  }
  return UNKNOWN_DISTANCE;
}

size_t tdq_offset(const tdq_tensor* tensor, size_t position) {
  size_t offset = 0;
  if (tensor->layout == NULL || tensor->count == 0) return position;
  for (int axis = tensor->rank - 1; axis >= 0; --axis) {
    size_t index = position % tensor->shape[axis];
    position /= tensor->shape[axis];
    if (tensor->blocks != NULL) {
      offset += index % tensor->blocks[axis] * tensor->inner_strides[axis];
      index /= tensor->blocks[axis];
    }
    offset += index * tensor->strides[axis];
  }
  return offset;
}

/* How many elements lie at even steps, so that a small core divides only once for them. */
static size_t run_of(const tdq_tensor* tensor, size_t* step) {
  int axis = tensor->rank - 1;
  *step = 1;
  if (tensor->layout == NULL || axis < 0) return tensor->count;
  while (axis > 0 && tensor->shape[axis] == 1) --axis;
  *step = tensor->strides[axis];
  return tensor->blocks != NULL && tensor->blocks[axis] > 1 ? 1 : tensor->shape[axis];
}

static void scan(const tdq_tensor* tensor, const void* golden, const void* actual,
                 findings* found) {
  size_t step;
  const size_t run = run_of(tensor, &step);
  uint32_t crc = 0xFFFFFFFF;
  for (size_t position = 0; position < tensor->count;) {
    size_t offset = tdq_offset(tensor, position);
    for (size_t i = 0; i < run; ++i, ++position, offset += step) {
      unsigned differs = 0;
      for (int place = 0; place < tensor->element_bits / 4; ++place) {
        const unsigned nibble = nibble_of(tensor, actual, offset, place);
        crc = add_nibble(crc, nibble);
        if (golden != NULL) differs |= nibble ^ nibble_of(tensor, golden, offset, place);
      }
      if (differs) {
        const uint32_t distance = distance_at(tensor, golden, actual, offset);
        if (found->wrong++ == 0) found->first = position;
        if (distance > found->distance) found->distance = distance;
      }
    }
  }
  if (tensor->element_bits == 4 && tensor->count % 2 == 1) crc = add_nibble(crc, 0);
  found->crc = ~crc;
}

uint32_t tdq_crc32(const tdq_tensor* tensor, const void* data) {
  findings found;
  scan(tensor, NULL, data, &found);
  return found.crc;
}

static char* put_text(char* to, const char* text) {
  for (int i = 0; i < LONGEST_FILE && text[i] != '\0'; ++i) *to++ = text[i];
  return to;
}

static char* put_decimal(char* to, const char* label, unsigned long number) {
  unsigned long power = 1;
  to = put_text(to, label);
  while (number / power >= 10) power *= 10;
  for (; power > 0; power /= 10) *to++ = (char)('0' + number / power % 10);
  return to;
}

static char hex_digit(uint32_t nibble) { return "0123456789abcdef"[nibble & 15]; }

static char* put_hex(char* to, const char* label, uint32_t number) {
  to = put_text(to, label);
  for (int shift = 28; shift >= 0; shift -= 4) *to++ = hex_digit(number >> shift);
  return to;
}

static char* put_difference(char* to, const tdq_tensor* tensor, const void* actual,
                            const findings* found) {
  const size_t offset = tdq_offset(tensor, found->first);
  to = put_decimal(to, " wrong=", (unsigned long)found->wrong);
  to = put_decimal(to, " first=", (unsigned long)found->first);
  to = put_text(to, " value=");
  for (int place = tensor->element_bits / 4 - 1; place >= 0; --place) {
    *to++ = hex_digit(nibble_of(tensor, actual, offset, place));
  }
  if (found->distance == UNKNOWN_DISTANCE) return to;
  return is_float(tensor->dtype) ? put_hex(to, " max=", found->distance)
                                 : put_decimal(to, " lsb=", found->distance);
}

/* The counts reveal failures whose lines were lost, and the sum reveals a garbled line. */
static void end_line(const tdq_checker* checker, char* line, char* to) {
  uint32_t crc = 0xFFFFFFFF;
  to = put_decimal(to, " n=", checker->checks);
  to = put_decimal(to, " failed=", checker->failures);
  for (const char* next = line; next != to; ++next) {
    const unsigned byte = (unsigned char)*next;
    if (byte != ' ') crc = add_nibble(add_nibble(crc, byte), byte >> 4);
  }
  to = put_hex(to, " sum=", ~crc);
  *to++ = '\n';
  *to = '\0';
  checker->print(line, checker->context);
}

int tdq_check_bytes(tdq_checker* checker, const tdq_tensor* tensor, const void* golden,
                    const void* actual, size_t size) {
  char line[LONGEST_LINE];
  char* to = line;
  findings found;
  const size_t given = actual == NULL ? 0 : size;
  const int fits = tensor != NULL && given == tensor->size;
  int matches;
  found.crc = found.distance = 0;
  found.wrong = found.first = 0;
  if (fits) scan(tensor, golden, actual, &found);
  /* Distances from anything but the true golden would mislead, so then the CRC decides. */
  if (found.wrong > 0 && tdq_crc32(tensor, golden) != tensor->crc32) found.wrong = 0;
  matches = fits && found.wrong == 0 && found.crc == tensor->crc32;
  ++checker->checks;
  if (!matches) ++checker->failures;
  if (checker->print == NULL) return matches;

  to = put_text(to, matches ? "tdq: MATCH " : "tdq: DIFFER ");
  to = put_text(to, tensor != NULL ? tensor->file : "unknown");
  to = put_hex(to, " golden=", tensor != NULL ? tensor->tag : 0);
  to = fits ? put_hex(to, " crc=", found.crc) : put_decimal(to, " size=", (unsigned long)given);
  if (found.wrong > 0) to = put_difference(to, tensor, actual, &found);
  end_line(checker, line, to);
  return matches;
}

int tdq_check_crc(tdq_checker* checker, const tdq_tensor* tensor, const void* actual, size_t size) {
  return tdq_check_bytes(checker, tensor, NULL, actual, size);
}

int tdq_check(tdq_checker* checker, const tdq_tensor* tensor, const void* actual, size_t size) {
  return tdq_check_bytes(checker, tensor, tensor != NULL ? tensor->data : NULL, actual, size);
}

static int same_text(const char* a, const char* b) {
  for (; *a != '\0' && *a == *b; ++a) ++b;
  return *a == *b;
}

const tdq_tensor* tdq_find(const tdq_tensor* const* table, const char* name) {
  while (*table != NULL && !same_text((*table)->name, name) && !same_text((*table)->file, name)) {
    ++table;
  }
  return *table;
}
