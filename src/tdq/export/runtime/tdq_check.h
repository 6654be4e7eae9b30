/* Checks tensors against the table that `tdq export --format c` writes.
 * C99, with no heap, no stdio and no global state. */
#ifndef TDQ_CHECK_H
#define TDQ_CHECK_H

#include <stddef.h>
#include <stdint.h>

#if defined(__BYTE_ORDER__) && defined(__ORDER_BIG_ENDIAN__)
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#error "tdq's goldens are little-endian"
#endif
#endif

#ifndef TDQ_ALIGNMENT
#define TDQ_ALIGNMENT 16
#endif

/* Stands before each array of data. Define it yourself to name a section too. */
#ifndef TDQ_PLACEMENT
#if defined(__GNUC__) || defined(__clang__)
#define TDQ_PLACEMENT __attribute__((aligned(TDQ_ALIGNMENT)))
#elif defined(_MSC_VER)
#define TDQ_PLACEMENT __declspec(align(TDQ_ALIGNMENT))
#elif defined(__cplusplus)
#define TDQ_PLACEMENT alignas(TDQ_ALIGNMENT)
#elif __STDC_VERSION__ >= 201112L
#define TDQ_PLACEMENT _Alignas(TDQ_ALIGNMENT)
#else
#error "C99 cannot align an array: define TDQ_PLACEMENT as this compiler's way to"
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Up to TDQ_COMPLEX128, these have the values of tdq::DType. */
typedef enum tdq_dtype {
  TDQ_FLOAT32,
  TDQ_FLOAT16,
  TDQ_BFLOAT16,
  TDQ_FLOAT64,
  TDQ_INT8,
  TDQ_UINT8,
  TDQ_INT16,
  TDQ_UINT16,
  TDQ_INT32,
  TDQ_UINT32,
  TDQ_INT64,
  TDQ_UINT64,
  TDQ_BOOL,
  TDQ_COMPLEX64,
  TDQ_COMPLEX128,
  TDQ_PACKED_INT4, /* two a byte, the first in the low half */
  TDQ_PACKED_UINT4,
  TDQ_OTHER_BYTE /* an 8-bit float or the like: see dtype_name */
} tdq_dtype;

/* Index i of an axis lies i * strides[axis] elements into the data. Where there are blocks, it is
 * i / blocks[axis] * strides[axis] + i % blocks[axis] * inner_strides[axis]. */
typedef struct tdq_tensor {
  const char* name; /* UTF-8 */
  const char* file; /* in the dump, such as "activations/3-conv2-Conv2d-output-q.bin" */
  const void* data; /* NULL if only the table was exported, or if size is 0 */
  size_t size;      /* in bytes, with padding */
  size_t count;     /* of elements, without padding */
  tdq_dtype dtype;
  const char* dtype_name;
  int element_bits;
  int rank;
  const size_t* shape;   /* logical; NULL at rank 0 */
  const size_t* strides; /* in elements, which are half bytes if packed; NULL at rank 0 */
  const size_t* blocks;  /* NULL without blocks, and 1 for an axis that has none */
  const size_t* inner_strides;
  const char* layout;         /* such as "NCHW:NHWC", or NULL if dense in logical order */
  const float* scales;        /* NULL unless quantized */
  const int32_t* zero_points; /* one for each scale, or NULL if all are 0 */
  size_t scale_count;
  int bits;          /* of the quantized range, or 0 */
  int axis;          /* that the scales run along, or -1 */
  size_t group_size; /* or 0 */
  size_t index;      /* of this row in the table of tensors */
  uint32_t crc32;    /* as tdq_crc32 gives it */
  uint32_t tag;      /* tells `tdq compare` if the table came from another dump */
} tdq_tensor;

typedef struct tdq_checker {
  /* Gets one line for each check, with its "\n". May be NULL. */
  void (*print)(const char* line, void* context);
  void* context;
  uint32_t checks;
  uint32_t failures;
} tdq_checker;

/* tdq_checker checker = TDQ_CHECKER(print_line, NULL); */
#define TDQ_CHECKER(print, context) {(print), (context), 0, 0}

/* Each check takes `size` bytes in the tensor's layout, ignores their padding, and prints a line
 * for `tdq compare`. It returns 1 if every element has the golden's bits, or else 0. Buffers need
 * no alignment. A NULL tensor, as from a failed tdq_find, fails. */

/* By bytes if the table holds the data, or else by CRC. */
int tdq_check(tdq_checker* checker, const tdq_tensor* tensor, const void* actual, size_t size);
/* Against the tensor->size bytes at `golden`. The line also says where and how far they differ. */
int tdq_check_bytes(tdq_checker* checker, const tdq_tensor* tensor, const void* golden,
                    const void* actual, size_t size);
int tdq_check_crc(tdq_checker* checker, const tdq_tensor* tensor, const void* actual, size_t size);

/* zlib's CRC-32 of the elements in logical order. Without a layout, it is that of the file. */
uint32_t tdq_crc32(const tdq_tensor* tensor, const void* data);

/* How many elements into the data the one at this position of the logical order lies. */
size_t tdq_offset(const tdq_tensor* tensor, size_t position);

/* By name or by file, in a table that ends with NULL. Returns NULL if there is none. */
const tdq_tensor* tdq_find(const tdq_tensor* const* table, const char* name);

#ifdef __cplusplus
}
#endif

#endif
