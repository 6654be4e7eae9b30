"""Writes out the quantizers that a QDQ graph only implies. No value changes.

Exporters leave none around a Flatten, a MaxPool or a Relu, whose results lie on their input's grid.
"""

import copy
from contextlib import suppress

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from tdq.fixed.ops import MOVES
from tdq.fixed.ops.job import Encoding
from tdq.fixed.qdq import DEQUANTIZE, QUANTIZE, NotIntegerError, Qdq
from tdq.fixed.steps import check_node
from tdq.graphs.graph import Graph

ON_GRID = ":on_grid"  # ends the new name of such a result, whose own goes to its DequantizeLinear


def with_implied_quantizers(qdq: Qdq) -> Qdq:
    graph, readers = qdq.graph, qdq.graph.readers()
    grids: dict[str, tuple[NodeProto, Encoding]] = {}
    nodes, zero_points = [], []
    for node in map(copy.copy, graph.nodes):
        nodes.append(node)
        with suppress(NotIntegerError):
            if node.op_type == DEQUANTIZE and not qdq.is_constant(node.input[0]):
                grids[node.output[0]] = node, qdq.encoding_of(node)
                node.input[0] = _before_idle_cast(qdq, node.input[0], grids[node.output[0]][1])
            if node.op_type not in (*MOVES, "MaxPool", "Relu") or node.input[0] not in grids:
                continue
            check_node(qdq, node)
            for place, name in enumerate(node.output):
                if name not in graph.outputs and all(n.op_type == QUANTIZE for n in readers[name]):
                    continue
                like, encoding = grids[name] = grids[node.input[0]]
                zero_point = np.array(encoding.zero_point, encoding.dtype)
                zero_points.append(numpy_helper.from_array(zero_point, f"{name}:zero_point"))
                node.output[place] = name + ON_GRID
                nodes += _pair(name, [like.input[1], zero_points[-1].name], like.domain)
    if nodes == graph.nodes:
        return qdq
    model = ModelProto()
    model.CopyFrom(graph.model)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(zero_points)
    return Qdq(Graph(model, graph.path))


def _pair(name: str, meaning: list[str], domain: str) -> list[NodeProto]:
    stored = f"{name}:quantized"
    return [
        helper.make_node(QUANTIZE, [name + ON_GRID, *meaning], [stored], domain=domain),
        helper.make_node(DEQUANTIZE, [stored, *meaning], [name], domain=domain),
    ]


def _before_idle_cast(qdq: Qdq, name: str, encoding: Encoding) -> str:
    """torch casts each quantizer's output to the type that it has."""
    cast = qdq.maker_of(name)
    quantizer = qdq.maker_of(cast.input[0]) if cast.op_type == "Cast" else NodeProto()
    is_idle = quantizer.op_type == QUANTIZE and qdq.encoding_of(quantizer).dtype == encoding.dtype
    return str(cast.input[0]) if is_idle else name
