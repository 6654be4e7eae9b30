"""Operators that take a part of a tensor."""

from itertools import zip_longest

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators.checks import Table, image_size


def split(graph: Builder, attributes: Attributes, x: Tensor) -> list[Tensor]:
    axis, count = x.axis(attributes.integer("axis", 1)), attributes.positive("num_outputs")
    length, rest = divmod(x.shape[axis], count)
    if rest:
        raise ValueError(f"num_outputs={count} does not divide axis {axis} of {x}")
    parts = [graph.slice(x, {axis: range(i * length, (i + 1) * length)}) for i in range(count)]
    if not attributes.flag("squeeze_axis"):
        return parts
    return [graph.add("Squeeze", part, graph.integers([axis])) for part in parts]


def strided_slice(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    bounds = zip_longest(*map(attributes.bounds, ("begin", "end", "step")))
    kept = {i: range(x.shape[x.axis(i)])[slice(*ends)] for i, ends in enumerate(bounds)}
    return graph.slice(x, kept)


def slice_axis(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    axis = x.axis(attributes.integer("axis"))
    size = x.shape[axis]
    ends = attributes.integer("begin"), attributes.integer("end", size)
    return graph.slice(x, {axis: range(*(end + size if end < 0 else end for end in ends))})


def slice_like(graph: Builder, attributes: Attributes, x: Tensor, like: Tensor) -> Tensor:
    axes = map(x.axis, attributes.integers("axes", ()) or range(x.rank))
    return graph.slice(x, {axis: range(like.shape[like.axis(axis)]) for axis in axes})


def crop(graph: Builder, attributes: Attributes, x: Tensor, like: Tensor | None = None) -> Tensor:
    size, offset = attributes.spatial("h_w", 2, 0), attributes.spatial("offset", 2, 0)
    if like:
        size = image_size(like)
    margins = [whole - part for whole, part in zip(image_size(x), size, strict=True)]
    if attributes.flag("center_crop"):
        offset = tuple(margin // 2 for margin in margins)
    return graph.slice(x, {2 + i: range(offset[i], offset[i] + size[i]) for i in range(2)})


def reverse(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    axes = map(x.axis, attributes.integers("axis"))
    return graph.slice(x, {axis: range(x.shape[axis])[::-1] for axis in axes})


OPERATORS: Table = {
    **dict.fromkeys(["SliceChannel", "split"], split),
    **dict.fromkeys(["slice", "crop"], strided_slice),
    **dict.fromkeys(["reverse", "flip"], reverse),
    "slice_axis": slice_axis,
    "slice_like": slice_like,
    "Crop": crop,
}
