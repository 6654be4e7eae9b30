"""Convolutions and fully connected layers."""

import math

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators.checks import Table, check_shape, spatial_rank


def convolution(
    graph: Builder, attributes: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor:
    kernel, stride, dilate, pad = _window(attributes, x)
    filters, groups = _filters(attributes, x)
    check_shape(weight, (filters, x.shape[1] // groups, *kernel), x)
    for size, k, d, p in zip(x.shape[2:], kernel, dilate, pad, strict=True):
        if size + 2 * p <= d * (k - 1):
            raise ValueError(f"{x} is smaller than the kernel {kernel}")
    return graph.add(
        "Conv", x, weight, *_bias(attributes, bias, filters, x, no_bias=False),
        kernel_shape=kernel, strides=stride, dilations=dilate, pads=pad * 2, group=groups,
    )  # fmt: skip


def deconvolution(
    graph: Builder, attributes: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor:
    kernel, stride, dilate, pad = _window(attributes, x)
    filters, groups = _filters(attributes, x)
    check_shape(weight, (x.shape[1], filters // groups, *kernel), x)
    if any(s > 1 and d > 1 for s, d in zip(stride, dilate, strict=True)):
        # There MXNet's CPU kernel departs from the definition, so no result would be golden.
        raise attributes.refusal("dilate", "1 on an axis that has a stride")
    adjust = attributes.spatial("adj", len(kernel), 0)
    if any(target := attributes.spatial("target_shape", len(kernel), 0)):
        axes = zip(x.shape[2:], kernel, stride, dilate, target, strict=True)
        excess = [s * (size - 1) + d * (k - 1) + 1 - wanted for size, k, s, d, wanted in axes]
        if min(excess) < 0:
            raise ValueError(f"{x} is too small for target_shape={target}")
        pad, adjust = tuple((e + 1) // 2 for e in excess), tuple(e % 2 for e in excess)
    if any(a >= s for a, s in zip(adjust, stride, strict=True)):
        raise ValueError(f"adj={adjust} must be below stride={stride}")
    return graph.add(
        "ConvTranspose", x, weight, *_bias(attributes, bias, filters, x, no_bias=True),
        kernel_shape=kernel, strides=stride, dilations=dilate, pads=pad * 2, group=groups,
        output_padding=adjust,
    )  # fmt: skip


def fully_connected(
    graph: Builder, attributes: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor:
    hidden = attributes.positive("num_hidden")
    leading = x.shape[:1] if attributes.flag("flatten", True) else x.shape[:-1]
    features = math.prod(x.shape[len(leading) :])
    check_shape(weight, (hidden, features), x)
    biases = _bias(attributes, bias, hidden, x, no_bias=False)
    rows = graph.reshape(x, (math.prod(leading), features))
    return graph.reshape(graph.add("Gemm", rows, weight, *biases, transB=1), (*leading, hidden))


def _window(attributes: Attributes, x: Tensor) -> list[tuple[int, ...]]:
    rank = spatial_rank(attributes, x)
    defaults = {"kernel": 1, "stride": 1, "dilate": 1, "pad": 0}
    return [attributes.spatial(key, rank, default) for key, default in defaults.items()]


def _filters(attributes: Attributes, x: Tensor) -> tuple[int, int]:
    filters, groups = attributes.positive("num_filter"), attributes.positive("num_group", 1)
    if x.shape[1] % groups or filters % groups:
        raise ValueError(f"num_group={groups} must divide num_filter and the channels of {x}")
    return filters, groups


def _bias(
    attributes: Attributes, bias: Tensor | None, size: int, x: Tensor, no_bias: bool
) -> list[Tensor]:
    if attributes.flag("no_bias", no_bias):
        if bias:
            raise ValueError(f"no_bias is set, yet {bias.name} is an input")
        return []
    if not bias:
        raise ValueError("it has no bias, and no_bias is not set")
    check_shape(bias, (size,), x)
    return [bias]


OPERATORS: Table = {
    "Convolution": convolution,
    "Convolution_v1": convolution,
    "Deconvolution": deconvolution,
    "FullyConnected": fully_connected,
}
