"""Turns a QDQ graph into one whose integer layers are single nodes from integers to integers."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from onnx import ModelProto, NodeProto, helper, numpy_helper

from tdq.errors import listed
from tdq.fixed.implied import ON_GRID, with_implied_quantizers
from tdq.fixed.ops import MOVES, OPS, PRODUCTS
from tdq.fixed.ops.job import Encoding
from tdq.fixed.overrides import Overrides
from tdq.fixed.qdq import DEQUANTIZE, QUANTIZE, NotIntegerError, Qdq
from tdq.fixed.steps import LEFT_IN_FLOAT, ArithmeticOf, Step, chain_of, find_step, operands_of
from tdq.graphs.graph import Graph
from tdq.graphs.shapes import shape_of
from tdq.store.layer import Arithmetic
from tdq.store.tensor import array_of

_DOMAIN = "tdq.integer"


class Lowered(NamedTuple):
    """`steps` are by the name of their output."""

    original: Graph
    graph: Graph
    steps: dict[str, Step]
    stands_for: dict[str, str]
    encodings: dict[str, Encoding]  # of each quantized activation


def lower(graph: Graph, choices: Overrides[Arithmetic]) -> Lowered:
    qdq = with_implied_quantizers(Qdq(graph))
    graph = qdq.graph
    steps, reasons = find_steps(qdq, choices.required)
    _check_found(graph, steps)
    nodes = list(graph.nodes)
    for name, step in steps.items():
        nodes[graph.producers[name]] = _node_of(step)
    lowered = _rebuilt(qdq, nodes, steps)
    _warn_of_floats(lowered, reasons)
    stands_for = _float_names(graph)
    for name, step in steps.items():
        step.layer = replace(step.layer, stands_for=stands_for[name])
    return Lowered(graph, lowered, steps, stands_for, _encodings(qdq))


def find_steps(qdq: Qdq, arithmetic_of: ArithmeticOf) -> tuple[dict[str, Step], dict[str, str]]:
    """The steps by their output, and why others are none, by their float result."""
    steps: dict[str, Step] = {}
    reasons: dict[str, str] = {}
    names: set[str] = set()
    for node in qdq.graph.nodes:
        if node.op_type != QUANTIZE or qdq.is_constant(node.input[0]):
            continue
        chain = chain_of(qdq, node)
        owner = chain.node if chain.node.op_type != DEQUANTIZE else [*chain.clamps, node][0]
        name = owner.name if owner.name and owner.name not in names else node.output[0]
        try:
            steps[node.output[0]] = find_step(qdq, chain, node, name, arithmetic_of)
            names.add(name)
        except NotIntegerError as reason:
            reasons[chain.result] = str(reason)
    return steps, reasons


def has_quantizers(graph: Graph) -> bool:
    return any(node.op_type in (QUANTIZE, DEQUANTIZE) for node in graph.nodes)


def _node_of(step: Step) -> NodeProto:
    layer = step.layer
    places = step.chain.node.input[1:] if layer.op in MOVES else ()
    reads = [*layer.operands, *filter(None, (layer.multiplier, layer.shift, *places))]
    return helper.make_node(layer.op, reads, [step.output], layer.name, domain=_DOMAIN)


def _rebuilt(qdq: Qdq, nodes: list[NodeProto], steps: Mapping[str, Step]) -> Graph:
    """With the steps' constants as weights, and without what nothing reads any more."""
    graph = qdq.graph
    constants = {name: x for step in steps.values() for name, x in step.constants.items()}
    frame = ModelProto()
    frame.graph.node.extend(node for node in nodes if not constants.keys() & node.output)
    bare = Graph(frame, graph.path)
    needed = bare.needed_for(graph.outputs)
    model = graph.part([], list(graph.inputs.values()), [])
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    model.graph.node.extend(bare.nodes[index] for index in needed)
    model.graph.output.extend(graph.model.graph.output)
    for name in dict.fromkeys([*bare.free_names(needed), *graph.outputs]):
        if name in graph.weights:
            model.graph.initializer.append(graph.weights[name])
        elif name in graph.sparse:
            model.graph.sparse_initializer.append(graph.sparse[name])
        elif name in constants:
            values = array_of(constants[name])
            model.graph.initializer.append(numpy_helper.from_array(values, name))
    for name, step in steps.items():
        element = helper.np_dtype_to_tensor_dtype(step.target.dtype)
        shape = shape_of(qdq.types.get(name))
        model.graph.value_info.append(helper.make_tensor_value_info(name, element, shape))
    return Graph(model, graph.path)


def _encodings(qdq: Qdq) -> dict[str, Encoding]:
    found = {}
    for node in qdq.graph.nodes:
        if node.op_type in (QUANTIZE, DEQUANTIZE) and not qdq.is_constant(node.input[0]):
            name = node.output[0] if node.op_type == QUANTIZE else node.input[0]
            with suppress(NotIntegerError):
                found[name] = qdq.encoding_of(node)
    return found


def _float_names(graph: Graph) -> dict[str, str]:
    """What the float model calls each quantized tensor. An output's name goes to the last node."""
    quantizers = (node for node in graph.nodes if node.op_type == QUANTIZE)
    names = {node.output[0]: node.input[0].removesuffix(ON_GRID) for node in quantizers}
    ends = (n for n in graph.nodes if n.op_type == DEQUANTIZE and n.output[0] in graph.outputs)
    return names | {node.input[0]: node.output[0] for node in ends}


def _check_found(graph: Graph, steps: Mapping[str, Step]) -> None:
    if fused := [
        n.op_type for n in graph.nodes if n.op_type.startswith("QLinear") or n.op_type == "QGemm"
    ]:
        raise ValueError(
            f"{graph.path} has {fused[0]} nodes, which fix their own arithmetic: leave out "
            "arithmetic=, or quantize the model to the QDQ format."
        )
    if not steps:
        raise ValueError(
            f"{graph.path} has no layer between DequantizeLinear and QuantizeLinear to run in "
            "integers: calibrate it, and convert it with that calibration."
        )


def _warn_of_floats(graph: Graph, reasons: Mapping[str, str]) -> None:
    """Of those with an integer form and quantized inputs, which a board would run in integers."""
    dequantized = {node.output[0] for node in graph.nodes if node.op_type == DEQUANTIZE}
    missed = [
        f"{node.name or node.output[0]} ({reasons.get(node.output[0], 'its output is float')})"
        for node in graph.nodes
        if node.domain != _DOMAIN and node.op_type in OPS and node.op_type != "Resize"
        if not node.doc_string.startswith(LEFT_IN_FLOAT)
        if (any if node.op_type in PRODUCTS else all)(x in dequantized for x in operands_of(node))
    ]
    if missed:
        warnings.warn(f"these run in float, and not in integers: {listed(missed, 4)}", stacklevel=2)
