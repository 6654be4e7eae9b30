"""Finds what the integers of a quantized ONNX model mean."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from tdq.arrays.convert import Array, is_integer
from tdq.graphs.graph import (
    AXIS,
    BLOCK_SIZE,
    SCALE,
    ZERO_POINT,
    Graph,
    all_nodes,
    attributes_of,
    subgraphs,
)
from tdq.store.tensor import Integers


class Meaning(NamedTuple):
    """The names of a tensor's scale and zero point."""

    scale: str
    zero_point: str
    axis: int = 1
    group_size: int | None = None

    def apply(self, array: Array, value_of: Callable[[str], Array]) -> Array | Integers:
        if not is_integer(array.dtype):  # an 8-bit float
            return array
        try:
            scale = value_of(self.scale)
            zero_point = value_of(self.zero_point) if self.zero_point else np.int32(0)
        except KeyError:  # it is computed later in the graph
            return array
        if scale.size == 1:
            return Integers(array, scale.reshape(()), np.reshape(zero_point, ()))
        return Integers(array, scale, zero_point, self.axis, self.group_size)


def find_meanings(graph: Graph) -> dict[str, Meaning]:
    meanings = dict(_meanings_in_bodies(graph)) | _meanings_at(graph.nodes)
    for name, note in graph.annotations().items():
        if SCALE in note:
            axis, block = int(note.get(AXIS, 1)), int(note.get(BLOCK_SIZE, 0))
            meanings[name] = Meaning(note[SCALE], note.get(ZERO_POINT, ""), axis, block or None)
    # ONNX Runtime's quantizer ties the scale of a MatMulInteger's weight to it by name alone.
    for name in graph.weights:
        stem = name.removesuffix("_quantized")
        scale, zero_point = (
            graph.weights.get(f"{stem}_{part}") for part in ("scale", "zero_point")
        )
        if (
            stem != name
            and scale
            and zero_point
            and list(scale.dims) in ([], [1], graph.weights[name].dims[-1:])
        ):
            meanings.setdefault(name, Meaning(scale.name, zero_point.name, -1))
    return meanings


def _meanings_in_bodies(graph: Graph) -> Iterator[tuple[str, Meaning]]:
    """A merged decoder keeps its weights and their scales outside the branches that read them."""
    for node, reads in zip(graph.nodes, graph.reads, strict=True):
        for body in subgraphs(node):
            outer = {*reads, ""}
            for name, meaning in _meanings_at(all_nodes(body.node)).items():
                if graph.is_weight(name) and {name, meaning.scale, meaning.zero_point} <= outer:
                    yield name, meaning


def _meanings_at(nodes: Iterable[NodeProto]) -> dict[str, Meaning]:
    meanings: dict[str, Meaning] = {}
    for node in nodes:
        op, inputs = node.op_type, [*node.input, *[""] * 8]
        if op in ("QuantizeLinear", "DequantizeLinear"):
            settings = attributes_of(node)
            meaning = Meaning(
                inputs[1], inputs[2], settings.get("axis", 1), settings.get("block_size") or None
            )
            meanings.setdefault(node.output[0] if op == "QuantizeLinear" else inputs[0], meaning)
        elif op == "DynamicQuantizeLinear":
            meanings[node.output[0]] = Meaning(node.output[1], node.output[2])
        elif op in ("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"):
            meanings.setdefault(inputs[0], Meaning(inputs[1], inputs[2]))
            meanings.setdefault(
                inputs[3], Meaning(inputs[4], inputs[5], 0 if op == "QLinearConv" else -1)
            )
            meanings[node.output[0]] = Meaning(inputs[6], inputs[7])
    return meanings
