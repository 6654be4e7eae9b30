"""Pooling. Padding is spelled out, since ONNX's ceil_mode is not MXNet's full convention."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators.checks import Table, image_size, spatial_rank


class _Window(NamedTuple):
    kernel: Sequence[int]
    stride: Sequence[int]
    pad: Sequence[int]
    overhang: Sequence[int]  # how far the last window reaches beyond the padding

    def pool(self, graph: Builder, op: str, x: Tensor, **attributes: int) -> Tensor:
        after = [p + o for p, o in zip(self.pad, self.overhang, strict=True)]
        pads = [*self.pad, *after]
        return graph.add(
            op, x, kernel_shape=self.kernel, strides=self.stride, pads=pads, **attributes
        )


def pooling(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    rank = spatial_rank(attributes, x)
    kind = attributes.choice("pool_type", "max", "avg", "sum", "lp", default="max")
    count_padding = attributes.flag("count_include_pad", True)
    if attributes.flag("global_pool"):
        attributes.ignore("kernel", "stride", "pad", "pooling_convention")
        window = None
    else:
        window = _window(attributes, x, rank, kind)
    if kind == "lp":
        return _lp(graph, x, window, int(attributes.choice("p_value", "1", "2", "3")))
    attributes.ignore("p_value")
    if kind == "sum":
        return _sum(graph, x, window)
    if window is None:
        return graph.add("GlobalMaxPool" if kind == "max" else "GlobalAveragePool", x)
    if kind == "max":
        return window.pool(graph, "MaxPool", x)
    if not any(window.overhang):
        return window.pool(graph, "AveragePool", x, count_include_pad=int(count_padding))
    if count_padding and any(window.pad):  # the padding counts, but the overhang never does
        x = graph.add("Pad", x, graph.integers([0, 0, *window.pad] * 2))
        window = window._replace(pad=[0] * rank)
    return window.pool(graph, "AveragePool", x, count_include_pad=0)


def _window(attributes: Attributes, x: Tensor, rank: int, kind: str) -> _Window:
    if not attributes.integers("kernel"):
        raise attributes.refusal("kernel", f"{rank} integers")
    kernel, stride = attributes.spatial("kernel", rank, 1), attributes.spatial("stride", rank, 1)
    # MXNet 1.9 wants three zeros with the same convention, though that has one axis.
    pad = attributes.spatial("pad", rank, 0) if any(attributes.integers("pad", ())) else [0] * rank
    same = ["same"] if rank == 1 and kind == "max" and not any(pad) else []  # as in MXNet
    convention = attributes.choice("pooling_convention", "valid", "full", *same, default="valid")
    overhang = []
    for size, k, s, p in zip(x.shape[2:], kernel, stride, pad, strict=True):
        room = size + 2 * p - k
        if room < 0:
            raise ValueError(f"{x} is smaller than the kernel {kernel}")
        steps = {"valid": room // s, "full": -(-room // s), "same": (size - 1) // s}[convention]
        if p >= k or steps * s >= size + p:
            raise ValueError(
                f"with pad={pad} and pooling_convention={convention} a window lies wholly "
                f"outside {x}, and its value depends on how MXNet was built"
            )
        overhang.append(max(0, steps * s - room))
    return _Window(kernel, stride, pad, overhang)


def _sum(graph: Builder, x: Tensor, window: _Window | None) -> Tensor:
    if window is None:
        return graph.add("ReduceSum", x, graph.integers(range(2, x.rank)))
    mean = window.pool(graph, "AveragePool", x, count_include_pad=1)
    return graph.add("Mul", mean, graph.scalar(math.prod(window.kernel), x))


def _lp(graph: Builder, x: Tensor, window: _Window | None, power: int) -> Tensor:
    """Unlike ONNX's LpPool, this takes no absolute values."""
    if power == 1:
        return _sum(graph, x, window)
    total = _sum(graph, graph.add("Pow", x, graph.scalar(power, x)), window)
    root = graph.add("Pow", graph.add("Abs", total), graph.scalar(1 / power, x))
    return graph.add("Mul", graph.add("Sign", total), root)


def adaptive_average(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    counts = attributes.integers("output_size", ()) or (1,)
    if len(counts) > 2 or min(counts) < 1:
        raise attributes.refusal("output_size", "one or two positive integers")
    axes = list(zip((2, 3), image_size(x), (counts[0], counts[-1]), strict=True))
    if all(size % count == 0 for _, size, count in axes):
        kernel = [size // count for _, size, count in axes]
        return graph.add("AveragePool", x, kernel_shape=kernel, strides=kernel)
    for axis, size, count in axes:
        cells = [range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
        means = [graph.add("ReduceMean", graph.slice(x, {axis: c}), axes=[axis]) for c in cells]
        x = graph.add("Concat", *means, axis=axis)
    return x


OPERATORS: Table = {"Pooling": pooling, "_contrib_AdaptiveAvgPooling2D": adaptive_average}
