/* Runs each layer on this program's own earlier results, and checks it against its golden. */
#include <stdio.h>
#include <stdlib.h>

#include "golden.h"
#include "layers.h"

#define MOST_INPUTS 3

static const void* values[golden_tensor_count];

/* On a board, this writes to a UART. */
static void print_line(const char* line, void* context) {
  (void)context;
  fputs(line, stdout);
}

static size_t floats_for(const tdq_tensor* tensor) {
  return (tensor->size + sizeof(float) - 1) / sizeof(float);
}

int main(void) {
  tdq_checker checker = TDQ_CHECKER(print_line, NULL);
  size_t used = 0, floats = 1, most_elements = 1;
  for (const tdq_layer* layer = golden_layers; layer->op != NULL; ++layer) {
    floats += floats_for(layer->output);
    if (layer->output->count > most_elements) most_elements = layer->output->count;
  }
  /* On a board without a heap, these two are static arrays. */
  float* arena = calloc(floats, sizeof *arena); /* every layer's output: floats, or else bytes */
  int32_t* sums = calloc(most_elements, sizeof *sums);
  if (arena == NULL || sums == NULL) return 2;
  for (size_t i = 0; i < golden_tensor_count; ++i) values[i] = golden_tensors[i]->data;

  for (const tdq_layer* layer = golden_layers; layer->op != NULL; ++layer) {
    const tdq_tensor* tensor = layer->output;
    const void* inputs[MOST_INPUTS];
    void* output = arena + used;
    used += floats_for(tensor);
    if (layer->input_count > MOST_INPUTS) {
      printf("%s has too many inputs\n", layer->name);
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
  free(sums);
  free(arena);
  return checker.failures != 0;
}
