"""The values of an ONNX model's weights, and the axes that their ops give them."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from onnx import NodeProto, TensorProto, external_data_helper, numpy_helper

from tdq.arrays.convert import Array
from tdq.graphs.external import ExternalData
from tdq.graphs.graph import Graph, attributes_of, subgraphs

_MOST_SPARSE_ELEMENTS = 1 << 32
# The output channel of a weight, by its op and its place among the inputs. -1 is the last axis.
_OUTPUT_AXES = {
    ("Conv", 1): 0, ("ConvInteger", 1): 0, ("QLinearConv", 3): 0, ("ConvTranspose", 1): 1,
    ("MatMul", 0): -2, ("MatMul", 1): -1, ("Gather", 0): 0,
    **{(op, place): 1 for op in ("LSTM", "GRU", "RNN") for place in (1, 2)},
}  # fmt: skip

# The first node to read each tensor, or else the first in a subgraph. Each comes with the table of
# its own graph, since two branches may give different tensors one name.
type _Users = dict[str, tuple[NodeProto, _Users]]


class Weights:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._external = ExternalData(graph.path)

    @cached_property
    def _users(self) -> _Users:
        return _first_users(self._graph.nodes)

    def user_of(self, name: str) -> NodeProto | None:
        return self._users[name][0] if name in self._users else None

    def read(self, name: str) -> Array:
        if name in self._graph.apart:
            return self._graph.apart[name]
        if name in self._graph.weights:
            return self.values_of(self._graph.weights[name])
        sparse = self._graph.sparse[name]
        values, places = self.values_of(sparse.values), self.values_of(sparse.indices)
        if math.prod(sparse.dims) > _MOST_SPARSE_ELEMENTS:
            raise ValueError(
                f"{self._graph.path}: {name} has the shape {tuple(sparse.dims)}, but the limit for "
                f"a sparse weight is {_MOST_SPARSE_ELEMENTS} elements."
            )
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        dense.flat[
            places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), dense.shape)
        ] = values
        return dense

    def values_of(self, tensor: TensorProto) -> Array:
        if external_data_helper.uses_external_data(tensor):
            return self._external.values_of(tensor)
        try:
            return numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"{self._graph.path} is damaged: {tensor.name}: {error}") from None

    def output_axis(self, name: str, rank: int) -> int:
        """-1 if the weight has no output channel."""
        return _output_axis(self._users, name, rank) if rank >= 2 else -1


def _first_users(nodes: Sequence[NodeProto]) -> _Users:
    users: _Users = {}
    for node in nodes:
        for name in node.input:
            users.setdefault(name, (node, users))
    for node in nodes:
        for body in subgraphs(node):
            for name, user in _first_users(body.node).items():
                users.setdefault(name, user)
    return users


def _output_axis(users: _Users, name: str, rank: int) -> int:
    if name not in users:
        return -1
    node, beside = users[name]
    op, place = node.op_type, list(node.input).index(name)
    if (op, place) == ("Gemm", 1):
        return 0 if attributes_of(node).get("transB") else 1
    if op == "Transpose":
        axis = _output_axis(beside, node.output[0], rank)
        return -1 if axis < 0 else int(attributes_of(node).get("perm", range(rank)[::-1])[axis])
    if op in ("Identity", "Cast", "QuantizeLinear", "DequantizeLinear") and place == 0:
        return _output_axis(beside, node.output[0], rank)
    return _OUTPUT_AXES[op, place] % rank if (op, place) in _OUTPUT_AXES else -1
