/* The layers of a dump that was run in integers, as `tdq export --format c` lists them. */
#ifndef TDQ_LAYER_H
#define TDQ_LAYER_H

#include "tdq_check.h"

/* Each array has an entry for each spatial axis. */
typedef struct tdq_window {
  int rank;
  const int32_t* kernel;
  const int32_t* stride;
  const int32_t* dilation;
  const int32_t* pad_begin;
  const int32_t* pad_end;
  int32_t groups;
  int ceil_mode;
  int counts_padding; /* whether an average divides by the whole window */
} tdq_window;

/* What a layer does not have is NULL or 0. */
typedef struct tdq_layer {
  const char* name;
  const char* op;         /* ONNX's name for it, such as "Conv" */
  const char* arithmetic; /* such as "double_round", or "float" if it is not run in integers */
  const char* stands_for; /* the float model's tensor */

  const tdq_tensor* output;
  size_t input_count;
  const tdq_tensor* const* inputs;
  const tdq_tensor* weight;
  const tdq_tensor* bias;
  const tdq_tensor* multiplier; /* this and the shift: int32, for each output channel */
  const tdq_tensor* shift;
  const tdq_tensor* accumulator; /* the sums before they are scaled; NULL if not exported */

  /* For a layer without weights. An Add has one for each input, and then the output's. */
  size_t multiplier_count;
  const int32_t* multipliers;
  const int32_t* shifts;
  int32_t left_shift;

  const int32_t* input_zero_points;
  int32_t output_zero_point;
  int32_t lowest; /* the output is clamped to these two, which hold any Relu or Clip */
  int32_t highest;
  int32_t pad_value;
  const tdq_window* window;
  size_t axis_count;
  const int32_t* axes;
  int keeps_axes;
  int transposed;     /* whether a Gemm's weight has its output channels first */
  uint32_t overflows; /* how many of the golden's accumulators overflowed */
} tdq_layer;

#endif
