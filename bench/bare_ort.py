"""The shortest script that saves an ONNX model's weights and every node's output."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

model, x, out = onnx.load(sys.argv[1]), np.load(sys.argv[2]), Path(sys.argv[3])
del model.graph.output[:]
model.graph.output.extend(
    onnx.ValueInfoProto(name=name) for node in model.graph.node for name in node.output
)
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
session = ort.InferenceSession(model.SerializeToString(), options)
outputs = session.run(None, {model.graph.input[0].name: x})
out.mkdir()
for number, array in enumerate(
    [*map(onnx.numpy_helper.to_array, model.graph.initializer), *outputs]
):
    array.tofile(out / f"{number}.bin")
