"""Makes a small int8 network, runs it in integers, and exports it as C into the given folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

import tdq

MODEL = """
<ir_version: 10, opset_import: ["": 21]>
network (float[1, 3, 16, 16] image) => (float[1, 10] logits) {
  [stem] stem_sum = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (image, stem_weight, stem_bias)
  stem = Relu (stem_sum)
  [depthwise] depthwise_sum = Conv <group = 8, pads = [1, 1, 1, 1]>
      (stem, depthwise_weight, depthwise_bias)
  depthwise = Relu (depthwise_sum)
  [pointwise] pointwise = Conv (depthwise, pointwise_weight, pointwise_bias)
  [residual] residual = Add (stem, pointwise)
  [largest] largest = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (residual)
  [average] average = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (largest)
  [flat] flat = Flatten (average)
  [classifier] logits = Gemm <transB = 1> (flat, classifier_weight, classifier_bias)
}
"""
WEIGHTS = {
    "stem": (8, 3, 3, 3),
    "depthwise": (8, 1, 3, 3),
    "pointwise": (8, 8, 1, 1),
    "classifier": (10, 32),
}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
random = np.random.default_rng(0)

model = onnx.parser.parse_model(MODEL)
for layer, shape in WEIGHTS.items():
    for name, extents in {f"{layer}_weight": shape, f"{layer}_bias": shape[:1]}.items():
        values = random.standard_normal(extents, np.float32) / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
onnx.save(model, folder / "float.onnx")

*samples, image = random.standard_normal((17, 1, 3, 16, 16), np.float32)
calibration = tdq.calibrate(folder / "float.onnx", None, samples)
tdq.to_qdq(folder / "float.onnx", folder / "int8.onnx", calibration, overwrite=True)
golden = tdq.dump(
    folder / "int8.onnx", folder / "golden", image, arithmetic="double_round", overwrite=True
)
tdq.export_dump(golden, folder / "c", overwrite=True)
