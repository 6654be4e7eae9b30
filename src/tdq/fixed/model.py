"""From a float ONNX model and its ranges to a QDQ model. ONNX Runtime places the quantizers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers.qnn.mixed_precision_overrides_utils import (
    MixedPrecisionTensorQuantOverridesFixer,
)
from onnxruntime.quantization.tensor_quant_overrides import TensorQuantOverridesHelper

from tdq.fixed.folding import folded
from tdq.fixed.lowering import has_quantizers
from tdq.fixed.ops import OPS
from tdq.fixed.overrides import Overrides
from tdq.fixed.parameters import Raised, quantize_parameters
from tdq.fixed.qdq import DEQUANTIZE, QUANTIZE, Qdq
from tdq.graphs.graph import Graph
from tdq.store.calibration import Calibration, TensorRange

Bits = int | Mapping[str, int | None]

_CLAMPS = ("Relu", "Clip")


class Built(NamedTuple):
    model: ModelProto
    raised: dict[str, Raised]
    left_in_float: dict[str, str]


def build_qdq(
    original: Graph, calibration: Calibration, prefix: str, bits: Bits, symmetric: bool
) -> Built:
    """`prefix` comes before the names of this model's tensors in the calibration."""
    if has_quantizers(original):
        raise ValueError(f"{original.path} is already quantized: give the float model.")
    choices: Overrides[int | None] = Overrides("bits", bits, (8, 16, None))
    graph = folded(original, opset=21 if 16 in choices.values() else 13)
    reals = _float_tensors(graph)
    ranges = {
        name: calibration.range_of(prefix + name)
        for name in reals
        if name in original.producers or name in original.inputs
    }
    widths = _widths(graph, choices)
    left = {}
    for node in graph.nodes:
        touched = [name for name in (*node.input, *node.output) if name in reals]
        if reason := touched and _obstacle(node, touched, ranges, widths[node.name]):
            left[node.name] = reason
    if not any(node.name not in left and reals.keys() & node.output for node in graph.nodes):
        raise ValueError(f"{original.path} has no float32 layer that could run in integers.")
    model = _with_quantizers(graph, ranges, widths, left, symmetric)
    _fuse_clamps(Qdq(Graph(model, graph.path)))
    model = _pruned(Graph(model, graph.path))
    raised = quantize_parameters(Qdq(Graph(model, graph.path)), graph)
    model = _pruned(Graph(model, graph.path))
    model.producer_name = "tdq"
    return Built(model, raised, left)


def _pruned(graph: Graph) -> ModelProto:
    ends = list(graph.inputs.values()), list(graph.model.graph.output)
    return graph.part(graph.needed_for(graph.outputs), *ends)


def _float_tensors(graph: Graph) -> dict[str, None]:
    values = (*graph.inputs.values(), *graph.model.graph.value_info, *graph.model.graph.output)
    return dict.fromkeys(
        value.name
        for value in values
        if value.type.tensor_type.elem_type == TensorProto.FLOAT and not graph.is_weight(value.name)
    )


def _widths(graph: Graph, choices: Overrides[int | None]) -> dict[str, int | None]:
    """By node name. A Relu or Clip is one layer with the node before it, under either's names."""
    readers = graph.readers()
    widths: dict[str, int | None] = {}
    for node in graph.nodes:
        layer = [node]
        while len(after := readers[layer[-1].output[0]]) == 1 and after[0].op_type in _CLAMPS:
            layer += after
        labels = [label for part in layer for label in (part.op_type, part.name, *part.output)]
        width = choices.get(*labels, default=8)
        for part in layer:
            widths.setdefault(part.name, width)
    choices.check_used()
    return widths


def _obstacle(
    node: NodeProto, tensors: list[str], ranges: Mapping[str, TensorRange], width: int | None
) -> str | None:
    if node.op_type not in OPS:
        return f"{node.op_type} has no integer form"
    if width is None:
        return "as asked"
    for name in tensors:
        if name not in ranges:
            return f"{name} is new since the calibration"
        if ranges[name].nonfinite:
            return f"{name} holds masks, infinities or NaNs"
    return None


def _with_quantizers(
    graph: Graph,
    ranges: Mapping[str, TensorRange],
    widths: Mapping[str, int | None],
    left: Mapping[str, str],
    symmetric: bool,
) -> ModelProto:
    """16-bit tensors are symmetric, as 16-bit kernels expect."""
    kinds = quantization.QuantType
    chosen = [node for node in graph.nodes if node.name not in left]
    wide = [name for node in chosen if widths[node.name] == 16 for name in node.output]
    is_all_wide = all(widths[node.name] == 16 for node in chosen if node.output[0] in ranges)
    overrides = TensorQuantOverridesHelper(
        {
            name: [{"quant_type": kinds.QInt16, "symmetric": True}]
            for name in wide
            if name in ranges and not is_all_wide
        }
    )
    model = ModelProto()
    model.CopyFrom(graph.model)
    if overrides:
        fixer = MixedPrecisionTensorQuantOverridesFixer.create_from_model(
            overrides, model, kinds.QInt8
        )
        fixer.apply(kinds.QInt8, symmetric)
    limits = {
        name: (np.float32(found.low), np.float32(found.high)) for name, found in ranges.items()
    }
    quantizer = quantization.QDQQuantizer(
        model,
        per_channel=False,
        reduce_range=False,
        weight_qType=kinds.QInt8,
        activation_qType=kinds.QInt16 if is_all_wide else kinds.QInt8,
        tensors_range=quantization.TensorsData(quantization.CalibrationMethod.MinMax, limits),
        nodes_to_quantize=[],
        nodes_to_exclude=list(left),
        op_types_to_quantize=list(OPS),
        extra_options={
            "ActivationSymmetric": symmetric or is_all_wide,
            "TensorQuantOverrides": overrides.get_dict(),
            "QuantizeBias": False,
            # It would drop a clamp even where the integers' range does not imply it.
            "QDQKeepRemovableActivations": True,
        },
    )
    quantized: onnx.ModelProto = quantizer.quantize_model()
    return quantized


def _fuse_clamps(qdq: Qdq) -> None:
    """Let a Relu or Clip read the layer before it, where a quantizer in between adds nothing."""
    readers = qdq.graph.readers()
    for node in qdq.graph.nodes:
        before = qdq.maker_of(node.input[0]) if node.op_type in _CLAMPS else NodeProto()
        if before.op_type != DEQUANTIZE or len(readers[node.input[0]]) != 1:
            continue
        quantizer, after = qdq.maker_of(before.input[0]), readers[node.output[0]]
        is_sole = len(readers[before.input[0]]) == 1 and node.input[0] not in qdq.graph.outputs
        if is_sole and [n.op_type for n in (quantizer, *after)] == [QUANTIZE, QUANTIZE]:
            is_between_layers = qdq.maker_of(quantizer.input[0]).op_type in OPS
            if is_between_layers and qdq.encoding_of(quantizer) == qdq.encoding_of(after[0]):
                node.input[0] = quantizer.input[0]
