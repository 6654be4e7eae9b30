"""Readies a float model for quantizing. A tensor that is left keeps its name and its values."""

from __future__ import annotations

import onnx
from onnx import NodeProto
from onnxscript import ir, optimizer, version_converter

from tdq.graphs.graph import Graph

_LARGEST_FOLDED = 1 << 28  # elements, so that a transposed or reshaped weight is a weight again
_MOST_FUSED = 4


def folded(graph: Graph, opset: int) -> Graph:
    """With constants and BatchNorms folded, types inferred, nodes named, and this opset or more."""
    whole = graph.part(
        range(len(graph.nodes)), list(graph.inputs.values()), graph.model.graph.output
    )
    onnx.external_data_helper.load_external_data_for_model(whole, str(graph.path.parent))
    model = ir.from_proto(onnx.shape_inference.infer_shapes(whole))
    if model.opset_imports.get("", 0) < opset:
        version_converter.convert_version(model, opset, fallback=True)
        model.ir_version = max(model.ir_version, 10 if opset >= 21 else 7)
    optimizer.optimize_ir(model, input_size_limit=_LARGEST_FOLDED)
    result = onnx.shape_inference.infer_shapes(ir.to_proto(model))
    names: set[str] = set()
    for node in result.graph.node:
        node.name = _former_name(graph, node)
        while not node.name or node.name in names:
            node.name += f"_{node.output[0]}"
        names.add(node.name)
    return Graph(result, graph.path)


def _former_name(graph: Graph, node: NodeProto) -> str:
    """A Conv that took in its BatchNorm is still called what the user calls it."""
    chain: list[NodeProto] = []
    name = node.output[0]
    while name in graph.producers and name not in node.input and len(chain) < _MOST_FUSED:
        chain.append(graph.nodes[graph.producers[name]])
        name = next(iter(chain[-1].input), "")
    alike = [former for former in chain if former.op_type == node.op_type]
    return str([*alike, *chain[::-1], node][0].name)
