/* Runs each layer on this program's own earlier results, and checks it against its golden. */
#include <stdio.h>

#include "golden.h"
#include "layers.h"

#define MOST_INPUTS 3
#define MOST_ELEMENTS 1024
#define ARENA_FLOATS 2048

static float arena[ARENA_FLOATS]; /* holds every layer's output: floats, or else bytes */
static int32_t sums[MOST_ELEMENTS];
static const void* values[golden_tensor_count];

/* On a board, this writes to a UART. */
static void print_line(const char* line, void* context) {
  (void)context;
  fputs(line, stdout);
}

int main(void) {
  tdq_checker checker = TDQ_CHECKER(print_line, NULL);
  size_t used = 0;
  for (size_t i = 0; i < golden_tensor_count; ++i) values[i] = golden_tensors[i]->data;

  for (const tdq_layer* layer = golden_layers; layer->op != NULL; ++layer) {
    const tdq_tensor* tensor = layer->output;
    const void* inputs[MOST_INPUTS];
    void* output = arena + used;
    used += (tensor->size + sizeof(float) - 1) / sizeof(float);
    if (used > ARENA_FLOATS || tensor->count > MOST_ELEMENTS || layer->input_count > MOST_INPUTS) {
      printf("%s is too large\n", layer->name);
      return 2;
    }
    for (size_t i = 0; i < layer->input_count; ++i) inputs[i] = values[layer->inputs[i]->index];
    if (!run_layer(layer, inputs, sums, output)) {
      printf("%s is a %s, which is not implemented\n", layer->name, layer->op);
      return 2;
    }
    values[tensor->index] = output;

    if (layer->accumulator != NULL) {
      tdq_check(&checker, layer->accumulator, sums, tensor->count * sizeof *sums);
    }
    tdq_check(&checker, tensor, output, tensor->size);
  }
  return checker.failures != 0;
}
