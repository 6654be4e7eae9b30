"""Finds the integer layer that ends at a QuantizeLinear node."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace
from onnx import NodeProto

from tdq.arrays.convert import Array
from tdq.fixed.ops import MOVES, OPS, PRODUCTS
from tdq.fixed.ops.job import Encoding, Job
from tdq.fixed.ops.products import product_factor
from tdq.fixed.qdq import DEQUANTIZE, NotIntegerError, Qdq
from tdq.graphs.graph import attributes_of
from tdq.store.layer import Arithmetic, Layer
from tdq.store.tensor import Integers

# Of the op, the layer's name and its output.
ArithmeticOf = Callable[[str, str, str], Arithmetic]


@dataclass
class Step:
    """A layer, as far as it is known before the shapes of its inputs are."""

    layer: Layer
    node: NodeProto
    result: str  # the node's float output
    output: str
    target: Encoding
    operands: list[Integers]  # those of activations have empty arrays
    constants: dict[str, Array | Integers] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


def source_of(qdq: Qdq, quantizer: NodeProto) -> tuple[NodeProto, str, list[NodeProto]]:
    """The node whose result is quantized, that result, and the Relus and Clips in between."""
    name = quantizer.input[0]
    clamps: list[NodeProto] = []
    while (node := qdq.maker_of(name)).op_type in ("Relu", "Clip"):
        clamps.insert(0, node)
        name = node.input[0]
    return node, name, clamps


def find_step(qdq: Qdq, quantizer: NodeProto, name: str, arithmetic_of: ArithmeticOf) -> Step:
    node, result, clamps = source_of(qdq, quantizer)
    op, reads = node.op_type, list(node.input)
    if op == DEQUANTIZE:
        op, reads = clamps[0].op_type if clamps else "Requantize", [result]
    elif op not in OPS or node.domain not in ("", "ai.onnx"):
        raise NotIntegerError("tdq has no integer form of it")
    reads = reads if op == "Concat" else reads[: 2 if op in (*PRODUCTS, "Add", "Mul") else 1]
    names, operands = zip(*map(qdq.operand, reads), strict=True)
    output, target = quantizer.output[0], qdq.encoding_of(quantizer)
    arithmetic = arithmetic_of(op, name, output)
    if arithmetic == "float64" and op not in PRODUCTS:
        raise ValueError(
            f"the arithmetic float64 is for Conv, Gemm and MatMul, but {name} is {op}: give "
            "other layers one of their own"
        )
    layer = Layer(
        op,
        name,
        arithmetic,
        names,
        output_zero_point=target.zero_point,
        clamp=_clamp(qdq, clamps, target, "onnx" if arithmetic == "float32" else "tflite"),
    )
    constants = {n: x for n, x in zip(names, operands, strict=True) if qdq.is_constant(n)}
    step = Step(
        layer, node, result, output, target, list(operands), dict(constants), attributes_of(node)
    )
    _check_node(qdq, step)
    if op in PRODUCTS:
        _add_parameters(qdq, step)
    inputs = step.operands[: len(step.layer.inputs)]
    if any(x.axis is not None for x in inputs) or any(x.array.itemsize > 2 for x in operands):
        raise NotIntegerError("an input is not 8 or 16 bits with one scale")
    step.layer = replace(step.layer, input_zero_points=tuple(int(x.zero_point) for x in inputs))
    return step


def _clamp(qdq: Qdq, nodes: list[NodeProto], target: Encoding, rounding: str) -> tuple[int, int]:
    bounds = np.array([-np.inf, np.inf], np.float32)
    for node in nodes:
        settings = {"min": 0} if node.op_type == "Relu" else attributes_of(node)
        low, high = (
            settings.get(side, default) if (given := qdq.optional(node, place)) is None else given
            for side, place, default in (("min", 1, -np.inf), ("max", 2, np.inf))
        )
        bounds = np.clip(bounds, low, high).astype(np.float32)
    lowest, highest = target.quantize(bounds, rounding).tolist()
    return lowest, highest


def _check_node(qdq: Qdq, step: Step) -> None:
    node, op, settings = step.node, step.layer.op, step.settings
    if op == "Gemm" and (
        settings.get("transA") or settings.get("alpha", 1) != 1 or settings.get("beta", 1) != 1
    ):
        raise NotIntegerError("it has alpha, beta or transA")
    if op == "Resize" and (
        settings.get("mode", b"nearest") != b"nearest" or settings.get("extrapolation_value")
    ):
        raise NotIntegerError("it interpolates")
    if op == "Pad" and (settings.get("value") or np.any(qdq.optional(node, 2))):
        raise NotIntegerError("it pads with a value other than 0")
    if op == "ReduceMean" and (axes := qdq.optional(node, 1)) is not None:
        settings["axes"] = axes.tolist()
    if op not in MOVES and len(list(filter(None, node.output))) > 1:
        raise NotIntegerError("it has several outputs")


def _add_parameters(qdq: Qdq, step: Step) -> None:
    """The weight, the bias, and a multiplier and a shift for each output channel."""
    layer, (x, weight) = step.layer, step.operands
    transposed = bool(step.settings.get("transB"))
    step.layer = layer = replace(layer, transposed=transposed)
    has_bias = len(step.node.input) > 2 and bool(step.node.input[2])
    if layer.inputs[1] not in step.constants:
        if has_bias or layer.op == "Conv":
            raise NotIntegerError("its weight is not a constant")
        return
    axis = 0 if layer.op == "Conv" or transposed else weight.array.ndim - 1
    if weight.axis not in (None, axis) or weight.array.ndim < 2:
        raise NotIntegerError("its weight's scales do not follow the output channels")
    channels = weight.array.shape[axis]
    factor = product_factor(Job(layer, step.operands, step.target))
    names = {part: f"{layer.name}:{part}" for part in factor._fields}
    for name, values in zip(names.values(), factor, strict=True):
        step.constants[name] = np.broadcast_to(values, channels)
    if has_bias:
        names["bias"], bias = _bias(qdq, step, np.float32(x.scale) * weight.scale, channels)
        step.operands.append(bias)
        step.constants[names["bias"]] = bias
    step.layer = replace(layer, inputs=layer.inputs[:1], weight=layer.inputs[1], **names)


def _bias(qdq: Qdq, step: Step, scale: Any, channels: int) -> tuple[str, Integers]:
    """int32 at the accumulators' scale: as it is stored, or else rounded from its real values."""
    name = step.node.input[2]
    name, given = (
        (name, Integers(qdq.constant(name), 1, 0)) if qdq.is_constant(name) else qdq.operand(name)
    )
    values = given.array
    if not qdq.is_constant(name) or values.shape not in ((), (1,), (channels,), (1, channels)):
        raise NotIntegerError("its bias is not a constant for each channel")
    axis = 0 if np.ndim(scale) else None
    is_ready = values.dtype == np.int32 and values.shape == (channels,)
    if (
        is_ready
        and not np.any(given.zero_point)
        and np.allclose(given.scale, scale, rtol=1e-6, atol=0)
    ):
        return name, Integers(values, scale, np.int32(0), axis)
    reals = (values.astype(np.float64).ravel() - given.zero_point) * given.scale
    rounded = np.broadcast_to(np.rint(reals / scale), channels)
    if wrapped := np.count_nonzero(~(np.abs(rounded) < 2**31)):
        raise ValueError(
            f"the bias of {step.layer.name} overflows int32 in {wrapped} channels: raise the "
            "scales of their weights, as tdq.to_qdq does."
        )
    return f"{step.layer.name}:bias", Integers(rounded.astype(np.int32), scale, np.int32(0), axis)
