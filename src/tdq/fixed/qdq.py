"""Reads a QDQ graph: its constants, and what its QuantizeLinear and DequantizeLinear nodes say."""

from typing import Any

import numpy as np
from onnx import NodeProto, helper

from tdq.arrays.convert import Array, is_integer, is_narrow
from tdq.capture.onnx.runner import Runner
from tdq.fixed.ops.job import Encoding, reals_of
from tdq.graphs.graph import Graph, attributes_of
from tdq.graphs.weights import Weights
from tdq.store.tensor import Integers

QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
_STORED = tuple(np.dtype(name) for name in ("int8", "uint8", "int16", "uint16"))


class NotIntegerError(Exception):
    """Why a node has to run in float."""


class Qdq:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._weights = Weights(graph)
        self.types = graph.infer_types()
        self._static = set(graph.weights)
        for node, reads in zip(graph.nodes, graph.reads, strict=True):
            is_fixed = node.op_type != DEQUANTIZE and not node.op_type.startswith("Random")
            if is_fixed and self._static.issuperset(reads):
                self._static.update(node.output)
        self._folded = self._fold()

    def maker_of(self, name: str) -> NodeProto:
        """An empty node for an input or a weight."""
        index = self.graph.producers.get(name)
        return NodeProto() if index is None else self.graph.nodes[index]

    def is_constant(self, name: str) -> bool:
        return name in self._static

    def constant(self, name: str) -> Array:
        if name not in self._static:
            raise NotIntegerError(f"{name} is not a constant")
        return self._folded[name] if name in self._folded else self._weights.read(name)

    def optional(self, node: NodeProto, place: int) -> Array | None:
        name = node.input[place] if place < len(node.input) else ""
        if self.maker_of(name).op_type == DEQUANTIZE:  # as ONNX Runtime leaves a Pad's value
            stored, integers = self.operand(name)
            return reals_of(integers._replace(array=self.constant(stored)))
        return self.constant(name) if name else None

    def encoding_of(self, node: NodeProto) -> Encoding:
        """Of the activation that a node quantizes or dequantizes."""
        scale, zero_point = self.constant(node.input[1]), self.optional(node, 2)
        name = node.output[0] if node.op_type == QUANTIZE else node.input[0]
        dtype = self._dtype_of(node, name) if zero_point is None else zero_point.dtype
        if scale.size != 1 or dtype not in _STORED:
            raise NotIntegerError(f"{name} is not 8 or 16 bits with one scale")
        _check_scales(name, scale)
        return Encoding(
            dtype, np.float32(scale.flat[0]), 0 if zero_point is None else int(zero_point.flat[0])
        )

    def operand(self, name: str) -> tuple[str, Integers]:
        """The integers that a float tensor was made from. An activation's array is empty."""
        node = self.maker_of(name)
        if node.op_type != DEQUANTIZE:
            raise NotIntegerError(f"its input {name} is not quantized")
        stored = node.input[0]
        if not self.is_constant(stored):
            encoding = self.encoding_of(node)
            return stored, encoding.applied_to(np.empty(0, encoding.dtype))
        array, scale, settings = (
            self.constant(stored),
            self.constant(node.input[1]),
            attributes_of(node),
        )
        if settings.get("block_size") or not is_integer(array.dtype):
            raise NotIntegerError(f"{stored} is not integers with a scale for each channel")
        if is_narrow(array.dtype):
            array = array.astype(np.int8)
        given = self.optional(node, 2)
        zero_point = np.zeros(scale.shape, np.int32) if given is None else given.astype(np.int32)
        _check_scales(stored, scale)
        if scale.size == 1:
            return stored, Integers(array, np.float32(scale.flat[0]), zero_point.flat[0])
        axis = settings.get("axis", 1) % array.ndim
        return stored, Integers(array, scale.astype(np.float32), zero_point, axis)

    def _dtype_of(self, node: NodeProto, name: str) -> np.dtype[Any]:
        stated = attributes_of(node).get("output_dtype") if node.op_type == QUANTIZE else None
        code = stated or (self.types[name].tensor_type.elem_type if name in self.types else 0)
        return helper.tensor_dtype_to_np_dtype(code) if code else np.dtype(np.uint8)

    def _fold(self) -> dict[str, Array]:
        """The constants that nodes compute, such as weights that are quantized in the graph."""
        graph = self.graph
        wanted = {
            name
            for node, reads in zip(graph.nodes, graph.reads, strict=True)
            if not self._static.issuperset(node.output)
            for name in reads
            if name in self._static and name not in graph.weights
        }
        values: dict[str, Any] = {}
        if wanted:
            for _ in Runner(graph, 1, 512 << 20).run(graph.needed_for(wanted), values, wanted):
                pass
        return values


def _check_scales(name: str, scale: Array) -> None:
    if not (np.isfinite(scale) & (scale > 0)).all():
        raise ValueError(f"the scale of {name} is not a positive number: quantize the model again.")
