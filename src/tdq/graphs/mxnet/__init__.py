"""MXNet checkpoints, read without MXNet. Only `translate` imports onnx."""

from tdq.graphs.mxnet.checkpoint import Checkpoint, locate
from tdq.graphs.mxnet.network import input_names
from tdq.graphs.mxnet.params import read_weights
from tdq.graphs.mxnet.translation import Layer, Translation, translate

__all__ = [
    "Checkpoint",
    "Layer",
    "Translation",
    "input_names",
    "locate",
    "read_weights",
    "translate",
]
