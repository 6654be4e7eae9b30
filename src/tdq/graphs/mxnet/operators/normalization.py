"""Normalization, as it works at inference."""

import numpy as np

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators.checks import Table, check_shape, image_size


def batch_norm(
    graph: Builder,
    attributes: Attributes,
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
) -> Tensor:
    attributes.ignore("momentum", "use_global_stats", "ndev", "key")
    attributes.require_off("output_mean_var")
    axis = x.axis(attributes.integer("axis", 1))
    _check_per_channel(x, axis, gamma, beta, mean, variance)
    if attributes.flag("fix_gamma", True):
        gamma = graph.constant(np.ones(gamma.shape, gamma.dtype))
    y = graph.add(
        "BatchNormalization", graph.swap_axes(x, axis, 1), gamma, beta, mean, variance,
        epsilon=attributes.real("eps", 1e-3),
    )  # fmt: skip
    return graph.swap_axes(y, axis, 1)


def instance_norm(
    graph: Builder, attributes: Attributes, x: Tensor, gamma: Tensor, beta: Tensor
) -> Tensor:
    x.axis(2)
    _check_per_channel(x, 1, gamma, beta)
    return graph.add("InstanceNormalization", x, gamma, beta, epsilon=attributes.real("eps", 1e-3))


def layer_norm(
    graph: Builder, attributes: Attributes, x: Tensor, gamma: Tensor, beta: Tensor
) -> Tensor:
    attributes.require_off("output_mean_var")
    axis, epsilon = x.axis(attributes.integer("axis", -1)), attributes.real("eps", 1e-5)
    _check_per_channel(x, axis, gamma, beta)
    y = graph.add("LayerNormalization", graph.swap_axes(x, axis, -1), gamma, beta, epsilon=epsilon)
    return graph.swap_axes(y, axis, -1)


def l2_normalization(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    mode = attributes.choice("mode", "instance", "channel", "spatial", default="instance")
    first = x.axis(2 if mode == "spatial" else 1)
    axes = [first] if mode == "channel" else list(range(first, x.rank))
    squares = graph.add("ReduceSumSquare", x, axes=axes)
    squares = graph.add("Add", squares, graph.scalar(attributes.real("eps", 1e-10), x))
    return graph.add("Div", x, graph.add("Sqrt", squares))


def local_response_norm(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    image_size(x)
    if (size := attributes.positive("nsize")) % 2 == 0:
        raise attributes.refusal("nsize", "odd sizes")
    return graph.add(
        "LRN", x, size=size, alpha=attributes.real("alpha", 1e-4),
        beta=attributes.real("beta", 0.75), bias=attributes.real("knorm", 2.0),
    )  # fmt: skip


def _check_per_channel(x: Tensor, axis: int, *parameters: Tensor) -> None:
    for parameter in parameters:
        check_shape(parameter, (x.shape[axis],), x)


OPERATORS: Table = {
    "BatchNorm": batch_norm,
    "BatchNorm_v1": batch_norm,
    "_contrib_SyncBatchNorm": batch_norm,
    "InstanceNorm": instance_norm,
    "LayerNorm": layer_norm,
    "L2Normalization": l2_normalization,
    "LRN": local_response_norm,
}
