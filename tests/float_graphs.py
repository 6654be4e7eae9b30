"""A small float ONNX network with each kind of integer layer."""

import numpy as np
import onnx
from integer_layers import model_of
from onnx.helper import make_node

SHAPE = (1, 3, 16, 16)


def samples(count, seed=1):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal(SHAPE, np.float32) for _ in range(count))


def save_network(path, **replaced):
    rng = np.random.default_rng(0)
    shapes = {"w1": (8, 3, 3, 3), "w2": (8, 1, 3, 3), "b2": 8, "w3": (10, 16), "b3": 10}
    shapes |= {"gamma": 8, "beta": 8, "mean": 8}
    constants = {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()}
    constants |= {"variance": rng.uniform(0.5, 2, 8), "zero": 0, "six": 6, **replaced}
    same = {"pads": [1] * 4}
    nodes = [
        make_node("Conv", ["x", "w1"], ["c1"], "conv", **same),
        make_node("BatchNormalization", ["c1", "gamma", "beta", "mean", "variance"], ["n1"], "bn"),
        make_node("Relu", ["n1"], ["r1"], "relu"),
        make_node("Conv", ["r1", "w2", "b2"], ["c2"], "depthwise", group=8, **same),
        make_node("Clip", ["c2", "zero", "six"], ["r2"], "relu6"),
        make_node("Add", ["r1", "r2"], ["sum"], "add"),
        make_node("Sigmoid", ["sum"], ["gate"], "sigmoid"),
        make_node("Mul", ["sum", "gate"], ["gated"], "mul"),
        make_node("Concat", ["gated", "r2"], ["both"], "concat", axis=1),
        make_node("MaxPool", ["both"], ["pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        make_node("GlobalAveragePool", ["pooled"], ["means"], "average"),
        make_node("Flatten", ["means"], ["flat"], "flatten"),
        make_node("Gemm", ["flat", "w3", "b3"], ["y"], "dense", transB=1),
    ]
    floats = {name: np.asarray(x, np.float32) for name, x in constants.items()}
    onnx.save(model_of(nodes, {"x": np.zeros(SHAPE, np.float32)}, floats, opset=17), path)
    return path


def layers_of(dump):
    """The entries of a dump's layers, by the layer's name."""
    entries = dump.activations.values()
    return {entry.record.layer.name: entry for entry in entries if entry.record.layer}
