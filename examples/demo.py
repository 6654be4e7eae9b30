"""Dumps a small model in float and int8, and reads one golden file back without tdq."""

import sys

import numpy as np
import torch
from small_cnn import build

import tdq

out = sys.argv[1] if len(sys.argv) > 1 else "golden"
golden = tdq.dump(build(), out, torch.randn(1, 3, 16, 16), bits=8, overwrite=True)
print(golden)

for entry in golden.activations.values():
    sqnr = tdq.measure_error(entry.array, entry.quantized).sqnr
    print(f"  {entry.name:15} {entry.shape!s:15} {sqnr:.1f} dB  {entry.quantized_path.name}")

entry = golden.activations["conv1:output"]
print(f"{entry.name} starts with {np.fromfile(entry.quantized_path, np.int8, 8)}")
print(f"and its scale is {entry.quantized.scale:.9g}")
