"""Keeps ONNX Runtime's integer products exact on every processor.

On x86 without VNNI, it multiplies uint8 by int8 with an instruction that saturates each pair of
products at 16 bits. Adding 128 to the int8 operand and to its zero point leaves the result as it is
defined, and leads to the kernel for two uint8, which is exact.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, shape_inference

from tdq.graphs.functions import inline_down_to
from tdq.graphs.graph import all_nodes, subgraphs


class _Operand(NamedTuple):
    """Places among a node's inputs."""

    values: int
    zero_point: int


# Each is multiplied by another of its op's, or by floats that the op quantizes to uint8.
_OPERANDS = {
    "ConvInteger": (_Operand(0, 2), _Operand(1, 3)),
    "MatMulInteger": (_Operand(0, 2), _Operand(1, 3)),
    "MatMulIntegerToFloat": (_Operand(0, 4), _Operand(1, 5)),
    "QAttention": (_Operand(0, 6), _Operand(1, 7)),
    "QGemm": (_Operand(0, 2), _Operand(3, 5)),
    "QLinearConv": (_Operand(0, 2), _Operand(3, 5)),
    "QLinearMatMul": (_Operand(0, 2), _Operand(3, 5)),
    "DynamicQuantizeMatMul": (_Operand(1, 3),),
    "DynamicQuantizeLSTM": (_Operand(1, 9), _Operand(2, 11)),
}


def without_mixed_signs(model: ModelProto) -> ModelProto:
    """A model in which no uint8 is multiplied by an int8. The one that is given may change."""
    model = inline_down_to(model, _OPERANDS)  # only a call says what a function's types are
    if any(node.op_type in _OPERANDS for node in all_nodes(model.graph.node)):
        _unmix(model.graph, shape_inference.infer_shapes(model).graph, {})
    return model


def _unmix(graph: GraphProto, inferred: GraphProto, outer_types: Mapping[str, int]) -> None:
    described = (*inferred.input, *inferred.value_info, *inferred.output)
    types = {
        **outer_types,
        **{value.name: value.type.tensor_type.elem_type for value in described},
        **{weight.name: weight.data_type for weight in graph.initializer},
    }
    nodes: list[NodeProto] = []
    for node, twin in zip(graph.node, inferred.node, strict=True):
        for inner, inner_inferred in zip(subgraphs(node), subgraphs(twin), strict=True):
            _unmix(inner, inner_inferred, types)
        for operand in _mixed_operands(node, types):
            for place in operand:
                nodes += _add_128(node, place)
        nodes.append(node)
    changed = GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(changed.node)


def _mixed_operands(node: NodeProto, types: Mapping[str, int]) -> list[_Operand]:
    operands, inputs = _OPERANDS.get(node.op_type, ()), dict(enumerate(node.input))
    signed = [
        operand
        for operand in operands
        if any(types.get(inputs.get(place, "")) == TensorProto.INT8 for place in operand)
    ]
    is_mixed = len(signed) < len(operands) or node.op_type.startswith("Dynamic")
    return signed if is_mixed else []


def _add_128(node: NodeProto, place: int) -> Iterator[NodeProto]:
    """The nodes that go before `node`, whose input becomes their result."""
    node.input.extend([""] * (place + 1 - len(node.input)))
    given, stem = node.input[place], f"{next(filter(None, node.output))}/tdq input {place}"
    wide, offset, total, unsigned = (f"{stem} {part}" for part in ("wide", "128", "sum", "uint8"))
    value = helper.make_tensor(offset, TensorProto.INT32, [], [128])
    yield helper.make_node("Constant", [], [offset], value=value)
    if given:  # a zero point may be left out
        yield helper.make_node("Cast", [given], [wide], to=TensorProto.INT32)
        yield helper.make_node("Add", [wide, offset], [total])
    yield helper.make_node("Cast", [total if given else offset], [unsigned], to=TensorProto.UINT8)
    node.input[place] = unsigned
