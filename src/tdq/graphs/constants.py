"""Makes weights of a graph's Constant nodes, in which exporters such as Paddle's keep them all."""

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

STANDARD_DOMAINS = ("", "ai.onnx")
_NUMBERS = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def lift_constants(graph: GraphProto) -> None:
    """One that is an output of the graph stays a node."""
    outputs = {value.name for value in graph.output}
    lifted = [
        index
        for index, node in enumerate(graph.node)
        if _is_constant(node) and node.output[0] not in outputs and _add_weight(graph, node)
    ]
    for index in reversed(lifted):
        del graph.node[index]


def constant_of(node: NodeProto) -> TensorProto | None:
    """The dense tensor of a Constant node."""
    if not _is_constant(node):
        return None
    (given,) = node.attribute
    if given.name in _NUMBERS:
        values = np.array(helper.get_attribute_value(given), _NUMBERS[given.name])
        return numpy_helper.from_array(values)
    return given.t if given.HasField("t") else None


def _is_constant(node: NodeProto) -> bool:
    is_standard = node.op_type == "Constant" and node.domain in STANDARD_DOMAINS
    return is_standard and len(node.output) == len(node.attribute) == 1


def _add_weight(graph: GraphProto, node: NodeProto) -> bool:
    """False for a constant that holds no tensor and no numbers."""
    (name,), (given,) = node.output, node.attribute
    if (tensor := constant_of(node)) is not None:
        graph.initializer.add().CopyFrom(tensor)
        graph.initializer[-1].name = name
    elif given.HasField("sparse_tensor"):
        graph.sparse_initializer.append(given.sparse_tensor)
        graph.sparse_initializer[-1].values.name = name
    else:
        return False
    return True
