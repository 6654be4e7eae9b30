"""Turns a QDQ graph into one whose integer layers are single nodes from integers to integers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace
from onnx import ModelProto, NodeProto, helper, numpy_helper

from tdq.errors import listed
from tdq.fixed.ops import MOVES, OPS
from tdq.fixed.overrides import Overrides
from tdq.fixed.qdq import DEQUANTIZE, QUANTIZE, NotIntegerError, Qdq
from tdq.fixed.steps import Step, find_step, source_of
from tdq.graphs.graph import Graph, shape_of
from tdq.store.layer import Arithmetic
from tdq.store.tensor import array_of

_DOMAIN = "tdq.integer"


class Lowered(NamedTuple):
    """`steps` are by the name of their output."""

    original: Graph
    graph: Graph
    steps: dict[str, Step]
    stands_for: dict[str, str]


def lower(graph: Graph, choices: Overrides[Arithmetic]) -> Lowered:
    qdq = Qdq(graph)
    steps: dict[str, Step] = {}
    reasons: dict[str, str] = {}
    names: set[str] = set()
    nodes = list(graph.nodes)
    for index, node in enumerate(graph.nodes):
        if node.op_type != QUANTIZE or qdq.is_constant(node.input[0]):
            continue
        maker, result, clamps = source_of(qdq, node)
        owner = maker if maker.op_type != DEQUANTIZE else [*clamps, node][0]
        name = owner.name if owner.name and owner.name not in names else node.output[0]
        try:
            step = steps[node.output[0]] = find_step(qdq, node, name, choices.required)
        except NotIntegerError as reason:
            reasons[result] = str(reason)
            continue
        names.add(name)
        nodes[index] = _node_of(step)
    _check_found(graph, steps)
    lowered = _rebuilt(qdq, nodes, steps)
    _warn_of_floats(lowered, reasons)
    stands_for = _float_names(graph)
    for name, step in steps.items():
        step.layer = replace(step.layer, stands_for=stands_for[name])
    return Lowered(graph, lowered, steps, stands_for)


def has_quantizers(graph: Graph) -> bool:
    return any(node.op_type in (QUANTIZE, DEQUANTIZE) for node in graph.nodes)


def _node_of(step: Step) -> NodeProto:
    layer = step.layer
    places = step.node.input[1:] if layer.op in MOVES else ()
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


def _float_names(graph: Graph) -> dict[str, str]:
    """What the float model calls each quantized tensor. An output's name goes to the last node."""
    names = {node.output[0]: node.input[0] for node in graph.nodes if node.op_type == QUANTIZE}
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
        if node.domain != _DOMAIN and node.op_type in OPS and node.op_type not in MOVES
        if dequantized.issuperset(node.input[:2])
    ]
    if missed:
        warnings.warn(f"these run in float, and not in integers: {listed(missed, 4)}", stacklevel=2)
