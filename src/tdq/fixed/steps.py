"""Finds the integer layer that ends at a QuantizeLinear node."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from onnx import NodeProto

from tdq.arrays.convert import Array
from tdq.fixed.ops import CLAMPS, MOVES, OPS, PRODUCTS
from tdq.fixed.ops.job import Encoding, Job
from tdq.fixed.ops.products import product_factor
from tdq.fixed.qdq import DEQUANTIZE, NotIntegerError, Qdq
from tdq.graphs.constants import STANDARD_DOMAINS
from tdq.graphs.graph import attributes_of
from tdq.store.layer import Arithmetic, Layer
from tdq.store.tensor import Integers

# Of the op, the layer's name and its output.
ArithmeticOf = Callable[[str, str, str], Arithmetic]

LEFT_IN_FLOAT = "Left in float: "  # begins the doc_string of a node that is not to run in integers


class Chain(NamedTuple):
    """The nodes before a quantizer that are one layer."""

    node: NodeProto
    result: str  # the node's float output
    bias: str
    clamps: list[NodeProto]

    @property
    def nodes(self) -> list[NodeProto]:
        return [self.node, *self.clamps]


@dataclass
class Step:
    """A layer, as far as it is known before the shapes of its inputs are."""

    layer: Layer
    chain: Chain
    output: str
    target: Encoding
    operands: list[Integers]  # those of activations have empty arrays
    constants: dict[str, Array | Integers] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


def chain_of(qdq: Qdq, quantizer: NodeProto) -> Chain:
    name = quantizer.input[0]
    clamps: list[NodeProto] = []
    while (node := qdq.maker_of(name)).op_type in CLAMPS:
        clamps.insert(0, node)
        name = node.input[0]
    if node.op_type == "Add":
        for product, bias in (node.input, node.input[::-1]):
            if qdq.maker_of(product).op_type == "MatMul":
                return Chain(qdq.maker_of(product), product, bias, clamps)
    bias = node.input[2] if node.op_type in PRODUCTS and len(node.input) > 2 else ""
    return Chain(node, name, bias, clamps)


def operands_of(node: NodeProto) -> list[str]:
    """The inputs that must be quantized."""
    count = 2 if node.op_type in (*PRODUCTS, "Add", "Mul") else 1
    return list(node.input if node.op_type == "Concat" else node.input[:count])


def check_node(qdq: Qdq, node: NodeProto) -> None:
    """Raises if it has no integer form, whatever its inputs are."""
    op, settings = node.op_type, attributes_of(node)
    if op not in OPS or node.domain not in STANDARD_DOMAINS:
        raise NotIntegerError(f"{op} has no integer form")
    if node.doc_string.startswith(LEFT_IN_FLOAT):
        raise NotIntegerError(node.doc_string.removeprefix(LEFT_IN_FLOAT))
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
    if op not in MOVES and len(list(filter(None, node.output))) > 1:
        raise NotIntegerError("it has several outputs")


def find_step(
    qdq: Qdq, chain: Chain, quantizer: NodeProto, name: str, arithmetic_of: ArithmeticOf
) -> Step:
    node, clamps = chain.node, chain.clamps
    op, reads, settings = node.op_type, operands_of(node), attributes_of(node)
    for part in clamps if op == DEQUANTIZE else chain.nodes:
        check_node(qdq, part)
    if op == DEQUANTIZE:
        op, reads = clamps[0].op_type if clamps else "Requantize", [chain.result]
    if op == "ReduceMean" and (axes := qdq.optional(node, 1)) is not None:
        settings["axes"] = axes.tolist()
    if op in ("Gemm", "MatMul") and (weight := _before_transpose(qdq, reads[1])):
        reads[1], settings["transB"] = weight, not settings.get("transB")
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
    step = Step(layer, chain, output, target, list(operands), dict(constants), settings)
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


def _before_transpose(qdq: Qdq, name: str) -> str | None:
    """torch dequantizes a Linear's weight as (outputs, inputs), and transposes it after that."""
    node = qdq.maker_of(name)
    if node.op_type != "Transpose" or attributes_of(node).get("perm", [1, 0]) != [1, 0]:
        return None
    stored, weight = qdq.operand(node.input[0])
    return str(node.input[0]) if qdq.is_constant(stored) and weight.array.ndim == 2 else None


def _add_parameters(qdq: Qdq, step: Step) -> None:
    """The weight, the bias, and a multiplier and a shift for each output channel."""
    layer, (x, weight) = step.layer, step.operands
    transposed = bool(step.settings.get("transB"))
    step.layer = layer = replace(layer, transposed=transposed)
    has_bias = bool(step.chain.bias)
    if layer.inputs[1] not in step.constants or weight.array.ndim < 2:
        if has_bias or layer.op == "Conv":
            raise NotIntegerError("its weight is not a constant matrix")
        return
    axis = 0 if layer.op == "Conv" or transposed else weight.array.ndim - 1
    if weight.axis not in (None, axis):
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
    name = step.chain.bias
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
