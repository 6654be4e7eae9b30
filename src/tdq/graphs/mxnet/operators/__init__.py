"""MXNet's operators in terms of ONNX's.

Each is a function of the graph, the node's attributes and its input tensors. It raises ValueError
for whatever it cannot translate exactly, and the caller adds the file and the node.
"""

import inspect
from collections.abc import Callable

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators import (
    activations,
    arithmetic,
    linear,
    normalization,
    pooling,
    resizing,
    shapes,
    slicing,
)
from tdq.graphs.mxnet.symbol import Node

OPERATORS: dict[str, Callable[..., Tensor | list[Tensor]]] = {
    **activations.OPERATORS,
    **arithmetic.OPERATORS,
    **linear.OPERATORS,
    **normalization.OPERATORS,
    **pooling.OPERATORS,
    **resizing.OPERATORS,
    **shapes.OPERATORS,
    **slicing.OPERATORS,
}


def apply(graph: Builder, node: Node, inputs: list[Tensor]) -> list[Tensor]:
    operator, attributes = OPERATORS[node.op], Attributes(node.attributes)
    attributes.ignore("num_args", "workspace", "cudnn_tune", "cudnn_off")
    try:
        inspect.signature(operator).bind(graph, attributes, *inputs)
    except TypeError:
        raise ValueError(f"tdq does not implement it with {len(inputs)} inputs") from None
    results = operator(graph, attributes, *inputs)
    attributes.check_all_read()
    return results if isinstance(results, list) else [results]
