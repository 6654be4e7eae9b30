"""Has ONNX Runtime place the quantizers, and takes out those that would lie inside a layer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto
from onnxruntime import quantization
from onnxruntime.quantization.calibrate import TensorsData

from tdq.fixed.ops import CLAMPS, MOVES, OPS, PRODUCTS
from tdq.fixed.qdq import DEQUANTIZE, QUANTIZE
from tdq.fixed.steps import operands_of
from tdq.graphs.graph import Graph, all_nodes
from tdq.store.calibration import TensorRange

_KEEPING_SCALE = (*MOVES, "MaxPool", "AveragePool")


class _Quantizer(quantization.QDQQuantizer):  # type: ignore[misc]
    def adjust_tensor_ranges(self) -> None:
        """It would give a Relu's range to the tensor before it, even to an output of the model."""


def layers_of(graph: Graph) -> list[list[NodeProto]]:
    """A MatMul is one layer with the Add of its bias, and any op with the clamps after it."""
    readers = graph.readers()
    layers: list[list[NodeProto]] = []
    open_ends: dict[str, list[NodeProto]] = {}
    for node in graph.nodes:
        layer = next((open_ends[name] for name in node.input if name in open_ends), [])
        if not (layer and _joins(graph, layer[-1], node)):
            layers.append(layer := [])
        layer.append(node)
        if len(readers[node.output[0]]) == 1 and node.output[0] not in graph.outputs:
            open_ends[node.output[0]] = layer
    return layers


def _joins(graph: Graph, last: NodeProto, node: NodeProto) -> bool:
    if node.op_type in CLAMPS:
        return node.input[0] == last.output[0] and last.op_type not in _KEEPING_SCALE
    if (last.op_type, node.op_type) != ("MatMul", "Add"):
        return False
    weight, *biases = (graph.weights.get(name) for name in (last.input[1], *node.input))
    if weight is None or len(weight.dims) < 2:
        return False
    return any(bias and list(bias.dims) == weight.dims[-1:] for bias in biases)


def with_quantizers(
    graph: Graph, ranges: Mapping[str, TensorRange], widths: Mapping[str, int], symmetric: bool
) -> ModelProto:
    """`widths` has the nodes to quantize."""
    model = ModelProto()
    model.CopyFrom(graph.model)
    limits = {
        name: (np.float32(found.low), np.float32(found.high)) for name, found in ranges.items()
    }
    quantizer = _Quantizer(
        model,
        per_channel=False,
        reduce_range=False,
        weight_qType=quantization.QuantType.QInt8,
        activation_qType=quantization.QuantType.QInt8,
        tensors_range=TensorsData(quantization.CalibrationMethod.MinMax, limits),
        nodes_to_quantize=list(widths),
        nodes_to_exclude=[],
        op_types_to_quantize=list(OPS),
        extra_options={
            "ActivationSymmetric": symmetric,
            "TensorQuantOverrides": _types(graph, widths, symmetric),
            "QuantizeBias": False,
            "ForceQuantizeNoInputCheck": True,  # or a pool after a float op would stay in float
            # It would drop a clamp even where the integers' range does not imply it.
            "QDQKeepRemovableActivations": True,
        },
    )
    made = {name for node in graph.nodes if node.name in widths for name in node.output}
    for node in graph.nodes:  # it never makes a clamp the first of the integer layers
        if node.op_type in CLAMPS and node.name in widths and node.input[0] not in made:
            quantizer.quantize_activation_tensor(node.input[0])
    quantized: ModelProto = quantizer.quantize_model()
    return quantized


def _types(graph: Graph, widths: Mapping[str, int], symmetric: bool) -> dict[str, Any]:
    """A layer reads and writes its own width, and a tensor is converted for readers of the other.

    16-bit tensors are symmetric, as 16-bit kernels expect.
    """
    kinds = {
        8: {"quant_type": quantization.QuantType.QInt8, "symmetric": symmetric},
        16: {"quant_type": quantization.QuantType.QInt16, "symmetric": True},
    }
    made: dict[str, int] = {}
    readers: dict[str, set[str]] = {}
    for node in (node for node in graph.nodes if node.name in widths):
        made |= dict.fromkeys(node.output, widths[node.name])
        for name in operands_of(node):
            if not (graph.is_weight(name) and node.op_type in PRODUCTS):
                readers.setdefault(name, set()).add(node.name)
    types = {}
    for name in made | readers:
        width = made.get(name) or max(widths[reader] for reader in readers[name])
        others = {reader for reader in readers.get(name, ()) if widths[reader] != width}
        if others:
            converted = {**kinds[8 if width == 16 else 16], "recv_nodes": others}
            types[name] = [{**kinds[width], "convert": converted}]
        elif width == 16:
            types[name] = [kinds[width].copy()]
    return types


def join_layers(graph: Graph, layers: Sequence[Sequence[NodeProto]]) -> None:
    """Within a layer, nodes read each other. Any other reads what was quantized, as on a board."""
    inner = {node.output[0] for layer in layers for node in layer[:-1]}
    reals = {node.output[0]: node.input[0] for node in graph.nodes if node.op_type == QUANTIZE}
    results = {node.output[0] for node in graph.nodes if node.op_type != DEQUANTIZE}
    instead = {}
    for node in graph.nodes:
        real = reals.get(node.input[0]) if node.op_type == DEQUANTIZE else None
        if real in inner:
            instead[node.output[0]] = real
        elif real in results:  # ONNX Runtime passes over float readers of a converted tensor
            instead[real] = node.output[0]
    for node in all_nodes(node for node in graph.nodes if node.op_type != QUANTIZE):
        node.input[:] = [instead.get(name, name) for name in node.input]
