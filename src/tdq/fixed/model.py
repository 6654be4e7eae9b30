"""From a float ONNX model and its ranges to a QDQ model."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from onnx import ModelProto, NodeProto, TensorProto

from tdq.fixed.folding import folded
from tdq.fixed.lowering import find_steps, has_quantizers
from tdq.fixed.ops import MOVES, OPS
from tdq.fixed.overrides import Overrides
from tdq.fixed.parameters import Raised, quantize_parameters
from tdq.fixed.placing import join_layers, layers_of, with_quantizers
from tdq.fixed.qdq import NotIntegerError, Qdq
from tdq.fixed.steps import LEFT_IN_FLOAT, check_node
from tdq.graphs.graph import Graph
from tdq.store.calibration import Calibration, TensorRange

Bits = int | Mapping[str, int | None]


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
    _state_types(graph, lambda name: prefix + name in calibration.ranges)
    reals = _float_tensors(graph)
    ranges = {
        name: calibration.range_of(prefix + name)
        for name in reals
        if name in original.producers or name in original.inputs
    }
    for node in graph.nodes:  # a newer opset's Resize or Pad has an output of another name
        if node.op_type in MOVES and node.input[0] in ranges:
            ranges.setdefault(node.output[0], ranges[node.input[0]])
    layers = [layer for layer in layers_of(graph) if reals.keys() & layer[0].output]
    widths = _widths(layers, choices)
    left = _obstacles(graph, layers, reals, ranges, widths)
    layers = [layer for layer in layers if layer[0].name not in left]
    if not layers:
        why = "".join(f" {name} stays in float ({left[name]})." for name in list(left)[:1])
        raise ValueError(f"{original.path} has no float32 layer that could run in integers.{why}")
    chosen = {name: width for name, width in widths.items() if width and name not in left}
    model = with_quantizers(graph, ranges, chosen, symmetric)
    join_layers(Graph(model, graph.path), layers)
    model = _pruned(Graph(model, graph.path))
    _mark(model, left)
    raised = quantize_parameters(Qdq(Graph(model, graph.path)), graph)
    model = _pruned(Graph(model, graph.path))
    left |= _missed(Qdq(Graph(model, graph.path)), layers)
    _mark(model, left)
    ends = {value.name: value for value in (*original.model.graph.output, *model.graph.output)}
    model.graph.ClearField("output")
    model.graph.output.extend(ends[name] for name in original.outputs)
    model.producer_name = "tdq"
    return Built(model, raised, left)


def _pruned(graph: Graph) -> ModelProto:
    ends = list(graph.inputs.values()), list(graph.model.graph.output)
    return graph.part(graph.needed_for(graph.outputs), *ends)


def _mark(model: ModelProto, left: Mapping[str, str]) -> None:
    """An Add between two integer layers has quantizers on all sides, like one of them."""
    for node in model.graph.node:
        if node.name in left:
            node.doc_string = LEFT_IN_FLOAT + left[node.name]


def _state_types(graph: Graph, is_float: Callable[[str], bool]) -> None:
    """Inference knows no type after an op from outside the standard, but the calibration does."""
    body = graph.model.graph
    stated = {value.name: value for value in (*body.value_info, *body.output)}
    for name in filter(is_float, graph.producers):
        value = stated.get(name) or body.value_info.add(name=name)
        if not value.type.tensor_type.elem_type:
            value.type.tensor_type.elem_type = TensorProto.FLOAT


def _float_tensors(graph: Graph) -> dict[str, None]:
    values = (*graph.inputs.values(), *graph.model.graph.value_info, *graph.model.graph.output)
    return dict.fromkeys(
        value.name
        for value in values
        if value.type.tensor_type.elem_type == TensorProto.FLOAT and not graph.is_weight(value.name)
    )


def _widths(layers: list[list[NodeProto]], choices: Overrides[int | None]) -> dict[str, int | None]:
    """By node name. A layer goes by the names of all its nodes."""
    widths: dict[str, int | None] = {}
    for layer in layers:
        labels = [label for node in layer for label in (node.name, *node.output)]
        ops = [node.op_type for node in layer if node is layer[0] or node.op_type != "Add"]
        width = choices.get(*ops, *labels, default=8)
        widths |= {node.name: width for node in layer}
    choices.check_used()
    return widths


def _obstacles(
    graph: Graph,
    layers: list[list[NodeProto]],
    reals: Mapping[str, None],
    ranges: Mapping[str, TensorRange],
    widths: Mapping[str, int | None],
) -> dict[str, str]:
    """Why nodes stay in float. A layer stays as a whole."""
    qdq, data = Qdq(graph), _made_from_values(graph)

    def obstacle(node: NodeProto) -> str | None:
        if widths[node.name] is None and node.op_type in OPS:
            return "as asked"
        try:
            check_node(qdq, node)
        except NotIntegerError as reason:
            return str(reason)
        if node.output[0] not in data:
            return "it works on shapes and constants alone"
        for name in filter(reals.__contains__, (*node.input, *node.output)):
            if name not in ranges:
                return f"{name} is new since the calibration"
            if ranges[name].nonfinite:
                return f"{name} holds masks, infinities or NaNs"
        return None

    reasons = ((layer, next(filter(None, map(obstacle, layer)), None)) for layer in layers)
    return {node.name: reason for layer, reason in reasons if reason for node in layer}


def _made_from_values(graph: Graph) -> set[str]:
    """Exporters work out sizes in floats, and a size that is rounded to 8 bits is another size."""
    data = set(graph.inputs)
    for node, reads in zip(graph.nodes, graph.reads, strict=True):
        if node.op_type not in ("Shape", "Size") and not data.isdisjoint(reads):
            data.update(node.output)
    return data


def _missed(qdq: Qdq, layers: list[list[NodeProto]]) -> dict[str, str]:
    """The layers that an integer run would not take after all."""
    steps, reasons = find_steps(qdq, lambda *_: "double_round")
    taken = {node.name for step in steps.values() for node in step.chain.nodes}
    made = {node.name: node.output[0] for node in qdq.graph.nodes}
    return {
        node.name: reasons.get(made.get(layer[0].name, ""), "its input is not quantized")
        for layer in layers
        if layer[0].name not in taken
        for node in layer
    }
