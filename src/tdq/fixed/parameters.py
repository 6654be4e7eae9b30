"""Gives a QDQ model's layers int8 weights by channel, and int32 biases that cannot overflow."""

from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from tdq.arrays.convert import Array
from tdq.arrays.quantize import absmax, quantize
from tdq.fixed.ops import PRODUCTS
from tdq.fixed.qdq import DEQUANTIZE, QUANTIZE, Qdq
from tdq.fixed.steps import LEFT_IN_FLOAT, chain_of
from tdq.graphs.graph import Graph, attributes_of

_LARGEST_BIAS = 2.0**30  # the other half of an int32 is for the sum of products
_SMALLEST_FACTOR = 2.0**-31  # anything much less has no shift
_TINY = float(np.finfo(np.float32).tiny)


class Raised(NamedTuple):
    """How many channels' weight scales were raised, and for the sake of what."""

    bias: int
    shift: int


def quantize_parameters(qdq: Qdq, floats: Graph) -> dict[str, Raised]:
    """Changes the model in place. `floats` has the same nodes, with their float weights."""
    originals = {node.name: node for node in floats.nodes}
    taken = {*qdq.graph.weights, *qdq.graph.producers, *qdq.graph.inputs}
    readers, raised = qdq.graph.readers(), {}
    for quantizer in (node for node in qdq.graph.nodes if node.op_type == QUANTIZE):
        chain = chain_of(qdq, quantizer)
        node = chain.node
        if node.op_type not in PRODUCTS or node.doc_string.startswith(LEFT_IN_FLOAT):
            continue
        if qdq.maker_of(node.input[0]).op_type != DEQUANTIZE:
            continue
        adder = readers[chain.result][0] if node.op_type == "MatMul" else node
        weight_name, bias_name = originals[node.name].input[1], ""
        if chain.bias:
            place = list(adder.input).index(chain.bias)
            bias_name = originals[adder.name].input[place]
        weight, bias = (
            numpy_helper.to_array(floats.weights[name]) if name in floats.weights else None
            for name in (weight_name, bias_name)
        )
        if weight is None or weight.ndim < 2:
            continue
        axis = 0 if node.op_type == "Conv" or attributes_of(node).get("transB") else weight.ndim - 1
        if bias is not None and bias.shape != (weight.shape[axis],):
            bias = None  # it stays in float, and is rounded when the layer runs
        before = qdq.operand(node.input[0])[1].scale
        scale, counts = _weight_scales(weight, axis, bias, before, qdq.encoding_of(quantizer).scale)
        data = quantize(weight, axis=axis, scale=scale).data
        node.input[1] = _add_constant(qdq, weight_name, data, scale, axis, taken)
        if bias is not None:
            data = np.rint(bias / (before * scale).astype(np.float64)).astype(np.int32)
            adder.input[place] = _add_constant(qdq, bias_name, data, before * scale, 0, taken)
        if any(counts):
            raised[node.name] = counts
    return raised


def _weight_scales(
    weight: Array, axis: int, bias: Array | None, before: np.float32, after: np.float32
) -> tuple[Array, Raised]:
    """Folding a BatchNorm can leave a channel whose weights are next to nothing beside its bias."""
    natural = absmax(weight, axis) / np.float32(127)
    for_bias = np.abs(0 if bias is None else bias) / float(before) / _LARGEST_BIAS
    for_shift = max(_SMALLEST_FACTOR * float(after), _TINY) / float(before)
    scale = np.maximum(np.maximum(natural, for_bias), for_shift).astype(np.float32)
    is_raised = (scale > natural) & (natural > 0)
    counts = (np.count_nonzero(is_raised & (least > natural)) for least in (for_bias, for_shift))
    return scale, Raised(*map(int, counts))


def _add_constant(
    qdq: Qdq, name: str, data: Array, scale: Array, axis: int, taken: set[str]
) -> str:
    """Returns the name of its real values."""
    zero_points = np.zeros(scale.shape, data.dtype)
    parts = {data.dtype.name: data, "scales": scale, "zero_points": zero_points}
    while taken & {f"{name}_{part}" for part in (*parts, "real")}:
        name += "_"
    reads = [f"{name}_{part}" for part in parts]
    taken.update(reads)
    graph = qdq.graph.model.graph
    graph.initializer.extend(map(numpy_helper.from_array, parts.values(), reads, strict=True))
    graph.node.append(
        helper.make_node(DEQUANTIZE, reads, [f"{name}_real"], f"{name}_real", axis=axis)
    )
    return f"{name}_real"
