"""Dumps a small model in float and int8, then finds the fault in a simulated board's files."""

import sys
from pathlib import Path

import numpy as np
import torch
from small_cnn import build

import tdq

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "demo")
model, image = build(), torch.randn(1, 3, 16, 16)
golden = tdq.dump(model, folder / "golden", image, bits=8, overwrite=True)
outputs = [entry for entry in golden.activations.values() if entry.role == "output"]
print(golden)
for entry in outputs:
    sqnr = tdq.measure_error(entry.array, entry.quantized).sqnr
    print(f"  {entry.name:15} {entry.shape!s:15} {sqnr:.1f} dB  {entry.quantized_path.name}")
print(f"conv1 starts with {np.fromfile(outputs[0].quantized_path, np.int8, 8)}")

print("\nA simulated board pads conv2 by repeating the edge, instead of with zeros.\n")
model.conv2.padding_mode = "replicate"
faulty = tdq.dump(model, folder / "faulty", image, overwrite=True)
(folder / "board").mkdir(exist_ok=True)
for entry in outputs:
    integers = tdq.quantize(faulty.activations[entry.name].array, scale=entry.quantized.scale)
    integers.data.tofile(folder / "board" / entry.quantized_path.name)

comparison = tdq.compare(golden, folder / "board")
comparison.save(folder / "report.html", overwrite=True)
print(comparison)
