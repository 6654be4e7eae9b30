/* int8 layers with the arithmetic of TFLite's reference kernels, on one dense NCHW image. */
#ifndef LAYERS_H
#define LAYERS_H

#include "tdq_layer.h"

/* Fills `output`, and `sums` too if the layer has accumulators. Each has room for the output's
 * count of elements. Returns 0 for a layer that is not implemented. */
int run_layer(const tdq_layer* layer, const void* const* inputs, int32_t* sums, void* output);

#endif
