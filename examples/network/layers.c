#include "layers.h"

#include <math.h>
#include <string.h>

enum { CHANNELS = 1, HEIGHT, WIDTH };

/* value * multiplier * 2^(shift - 31), rounded twice: ties go up, and then away from zero. */
static int32_t rescale(int32_t value, int32_t multiplier, int32_t shift) {
  const int64_t product = (int64_t)value * ((int64_t)1 << (shift > 0 ? shift : 0)) * multiplier;
  const int64_t high = (product + ((int64_t)1 << 30)) >> 31;
  const int right = shift < 0 ? -shift : 0;
  const int64_t half = ((int64_t)1 << right) / 2;
  return (int32_t)(high < 0 ? -((half - high) >> right) : (high + half) >> right);
}

static int8_t clamp(int32_t value, int32_t lowest, int32_t highest) {
  return (int8_t)(value < lowest ? lowest : value > highest ? highest : value);
}

static int8_t finish(const tdq_layer* layer, int32_t sum, int32_t multiplier, int32_t shift) {
  const int32_t value = rescale(sum, multiplier, shift) + layer->output_zero_point;
  return clamp(value, layer->lowest, layer->highest);
}

static int32_t of_channel(const tdq_tensor* parameter, size_t channel) {
  return parameter == NULL ? 0 : ((const int32_t*)parameter->data)[channel];
}

static int8_t finish_channel(const tdq_layer* layer, int32_t sum, size_t channel) {
  return finish(layer, sum, of_channel(layer->multiplier, channel),
                of_channel(layer->shift, channel));
}

static size_t taps_of(const tdq_layer* layer) {
  return (size_t)(layer->window->kernel[0] * layer->window->kernel[1]);
}

static size_t channel_of(const tdq_layer* layer, size_t position) {
  return position / layer->output->strides[CHANNELS];
}

/* The element of an input channel under one tap of an output's window, or NULL in the padding. */
static const int8_t* under_tap(const tdq_layer* layer, const int8_t* input, size_t channel,
                               size_t position, size_t tap) {
  const tdq_window* window = layer->window;
  const tdq_tensor* in = layer->inputs[0];
  const size_t* out = layer->output->shape;
  const int32_t y = (int32_t)(position / out[WIDTH] % out[HEIGHT]) * window->stride[0] +
                    (int32_t)tap / window->kernel[1] * window->dilation[0] - window->pad_begin[0];
  const int32_t x = (int32_t)(position % out[WIDTH]) * window->stride[1] +
                    (int32_t)tap % window->kernel[1] * window->dilation[1] - window->pad_begin[1];
  if (y < 0 || x < 0 || (size_t)y >= in->shape[HEIGHT] || (size_t)x >= in->shape[WIDTH]) {
    return NULL;
  }
  return input + channel * in->strides[CHANNELS] + (size_t)y * in->strides[HEIGHT] + x;
}

/* With a group for each channel, this is a depthwise convolution. */
static void convolve(const tdq_layer* layer, const int8_t* input, int32_t* sums, int8_t* output) {
  const size_t depth = layer->weight->shape[1];
  const size_t filters_a_group = layer->weight->shape[0] / (size_t)layer->window->groups;
  for (size_t i = 0; i < layer->output->count; ++i) {
    const size_t filter = channel_of(layer, i);
    const size_t first = filter / filters_a_group * depth;
    const int8_t* weight = (const int8_t*)layer->weight->data + filter * layer->weight->strides[0];
    sums[i] = of_channel(layer->bias, filter);
    for (size_t channel = first; channel < first + depth; ++channel) {
      for (size_t tap = 0; tap < taps_of(layer); ++tap) {
        const int8_t* inside = under_tap(layer, input, channel, i, tap);
        const int32_t value = inside != NULL ? *inside : layer->pad_value;
        sums[i] += *weight++ * (value - layer->input_zero_points[0]);
      }
    }
    output[i] = finish_channel(layer, sums[i], filter);
  }
}

static void connect_fully(const tdq_layer* layer, const int8_t* input, int32_t* sums,
                          int8_t* output) {
  const int8_t* weight = layer->weight->data;
  for (size_t unit = 0; unit < layer->output->count; ++unit) {
    sums[unit] = of_channel(layer->bias, unit);
    for (size_t i = 0; i < layer->inputs[0]->count; ++i) {
      sums[unit] += *weight++ * (input[i] - layer->input_zero_points[0]);
    }
    output[unit] = finish_channel(layer, sums[unit], unit);
  }
}

/* Both inputs are brought to one fine scale, and their sum to the output's. */
static void add(const tdq_layer* layer, const void* const* inputs, int32_t* sums, int8_t* output) {
  for (size_t i = 0; i < layer->output->count; ++i) {
    sums[i] = 0;
    for (int side = 0; side < 2; ++side) {
      const int32_t value = ((const int8_t*)inputs[side])[i] - layer->input_zero_points[side];
      sums[i] += rescale(value * (INT32_C(1) << layer->left_shift), layer->multipliers[side],
                         layer->shifts[side]);
    }
    output[i] = finish(layer, sums[i], layer->multipliers[2], layer->shifts[2]);
  }
}

/* A pool keeps its input's scale, so it works on the stored integers. */
static void pool(const tdq_layer* layer, int averages, const int8_t* input, int8_t* output) {
  for (size_t i = 0; i < layer->output->count; ++i) {
    int32_t largest = INT8_MIN, sum = 0, count = 0;
    for (size_t tap = 0; tap < taps_of(layer); ++tap) {
      const int8_t* inside = under_tap(layer, input, channel_of(layer, i), i, tap);
      if (inside == NULL) continue;
      if (*inside > largest) largest = *inside;
      sum += *inside;
      ++count;
    }
    sum += sum > 0 ? count / 2 : -(count / 2);
    output[i] = clamp(averages ? sum / count : largest, layer->lowest, layer->highest);
  }
}

/* The mean of each channel's plane. The count is part of the multiplier. */
static void average_planes(const tdq_layer* layer, const int8_t* input, int32_t* sums,
                           int8_t* output) {
  const size_t area = layer->inputs[0]->strides[CHANNELS];
  for (size_t plane = 0; plane < layer->output->count; ++plane) {
    sums[plane] = 0;
    for (size_t i = 0; i < area; ++i) sums[plane] += *input++ - layer->input_zero_points[0];
    output[plane] = finish(layer, sums[plane], layer->multipliers[0], layer->shifts[0]);
  }
}

static int32_t zero_point_of(const tdq_tensor* tensor) {
  return tensor->zero_points == NULL ? 0 : tensor->zero_points[0];
}

static void quantize(const tdq_tensor* tensor, const float* input, int8_t* output) {
  for (size_t i = 0; i < tensor->count; ++i) {
    const float steps = rintf(fminf(fmaxf(input[i] / tensor->scales[0], -256), 256));
    output[i] = clamp((int32_t)steps + zero_point_of(tensor), INT8_MIN, INT8_MAX);
  }
}

static void dequantize(const tdq_tensor* tensor, const int8_t* input, float* output) {
  for (size_t i = 0; i < tensor->count; ++i) {
    output[i] = (float)(input[i] - zero_point_of(tensor)) * tensor->scales[0];
  }
}

static int is(const tdq_layer* layer, const char* op) { return strcmp(layer->op, op) == 0; }

static int spans_planes(const tdq_layer* layer) {
  return layer->inputs[0]->rank == 4 && layer->axis_count == 2 &&
         layer->axes[0] + layer->axes[1] == HEIGHT + WIDTH;
}

int run_layer(const tdq_layer* layer, const void* const* inputs, int32_t* sums, void* output) {
  if (is(layer, "QuantizeLinear")) {
    quantize(layer->output, inputs[0], output);
  } else if (is(layer, "DequantizeLinear")) {
    dequantize(layer->inputs[0], inputs[0], output);
  } else if (strcmp(layer->arithmetic, "float") == 0) {
    return 0;
  } else if (is(layer, "Conv")) {
    convolve(layer, inputs[0], sums, output);
  } else if (is(layer, "Gemm") && layer->transposed) {
    connect_fully(layer, inputs[0], sums, output);
  } else if (is(layer, "Add")) {
    add(layer, inputs, sums, output);
  } else if (is(layer, "MaxPool") || is(layer, "AveragePool")) {
    pool(layer, is(layer, "AveragePool"), inputs[0], output);
  } else if (is(layer, "GlobalAveragePool") || (is(layer, "ReduceMean") && spans_planes(layer))) {
    average_planes(layer, inputs[0], sums, output);
  } else if (is(layer, "Reshape") || is(layer, "Flatten")) {
    memcpy(output, inputs[0], layer->output->size);
  } else {
    return 0;
  }
  return 1;
}
