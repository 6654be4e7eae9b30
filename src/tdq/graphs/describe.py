"""An ONNX graph for people to read."""

from pathlib import Path

import onnx


def graph_text(path: Path) -> str:
    """In ONNX's own syntax, without the values of weights."""
    graph = onnx.load(path, load_external_data=False).graph
    for weight in graph.initializer:
        graph.input.append(
            onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        )
    del graph.initializer[:]
    del graph.value_info[:]
    for node in graph.node:
        del node.metadata_props[:]
    return onnx.printer.to_text(graph)
