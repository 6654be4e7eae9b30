"""Operators that rearrange, join or repeat elements."""

import math
from collections.abc import Sequence
from functools import partial

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators.checks import Table, image_size

_KEEP, _INFER, _KEEP_REST, _MERGE, _SPLIT = 0, -1, -2, -3, -4


def reshape(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    codes, target = attributes.integers("shape", ()), attributes.integers("target_shape", ())
    order = -1 if attributes.flag("reverse") else 1
    keep_first = attributes.flag("keep_highest")
    if codes:
        try:
            shape = _decode(codes[::order], x.shape[::order])[::order]
        except IndexError, ValueError:
            raise ValueError(f"shape={codes} does not fit {x}") from None
    else:  # the oldest spelling, in which 0 is the size to infer
        shape = [size or _INFER for size in target]
        if keep_first:
            shape[:1] = x.shape[:1]
    return graph.reshape(x, _infer(shape, math.prod(x.shape)))


def _decode(codes: Sequence[int], source: Sequence[int]) -> list[int]:
    shape: list[int] = []
    pending, axis = list(codes), 0
    while pending:
        code = pending.pop(0)
        if code == _KEEP:
            shape.append(source[axis])
        elif code == _KEEP_REST:
            shape += source[axis:]
            axis = len(source) - 1
        elif code == _MERGE:
            shape.append(source[axis] * source[axis + 1])
            axis += 1
        elif code == _SPLIT:
            shape += _infer([pending.pop(0), pending.pop(0)], source[axis])
        else:
            shape.append(code)
        axis += 1
    return shape


def _infer(shape: Sequence[int], elements: int) -> list[int]:
    known = math.prod(size for size in shape if size > 0)
    full = [elements // known if size == _INFER else size for size in shape]
    if shape.count(_INFER) > 1 or min(full, default=0) < 1 or math.prod(full) != elements:
        raise ValueError(f"{elements} elements do not fit the shape {tuple(shape)}")
    return full


def reshape_like(graph: Builder, attributes: Attributes, x: Tensor, like: Tensor) -> Tensor:
    return graph.reshape(x, _infer(like.shape, math.prod(x.shape)))


def flatten(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.add("Flatten", x, axis=1)


def expand_dims(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.add("Unsqueeze", x, graph.integers([attributes.integer("axis")]))


def squeeze(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    ones = tuple(axis for axis, size in enumerate(x.shape) if size == 1)
    axes = {x.axis(axis) for axis in attributes.integers("axis", ones)}
    if not axes.issubset(ones):
        raise ValueError(f"only axes of size 1 can be squeezed from {x}, not {sorted(axes)}")
    return graph.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes] or [1])


def transpose(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    order = [x.axis(axis) for axis in attributes.integers("axes", ()) or range(x.rank)[::-1]]
    if sorted(order) != list(range(x.rank)):
        raise attributes.refusal("axes", f"an order of the axes of {x}")
    return graph.add("Transpose", x, perm=order)


def swap_axes(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.swap_axes(x, attributes.integer("dim1", 0), attributes.integer("dim2", 0))


def move_blocks(op: str, graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    image_size(x)
    y = graph.add(op, x, blocksize=attributes.positive("block_size"))
    if math.prod(y.shape) != math.prod(x.shape):
        raise attributes.refusal("block_size", f"one that divides {x}")
    return y


def concat(graph: Builder, attributes: Attributes, x: Tensor, *others: Tensor) -> Tensor:
    return graph.add("Concat", x, *others, axis=x.axis(attributes.integer("dim", 1)))


def stack(graph: Builder, attributes: Attributes, x: Tensor, *others: Tensor) -> Tensor:
    axis = attributes.integer("axis", 0)
    parts = [graph.add("Unsqueeze", part, graph.integers([axis])) for part in (x, *others)]
    return graph.add("Concat", *parts, axis=axis)


def tile(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    repeats = attributes.integers("reps")
    x = graph.reshape(x, (1,) * (len(repeats) - x.rank) + x.shape)
    return graph.add("Tile", x, graph.integers((1,) * (x.rank - len(repeats)) + repeats))


def broadcast_to(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    sizes = attributes.spatial("shape", x.rank, 0)
    return _expand(graph, x, tuple(new or old for new, old in zip(sizes, x.shape, strict=True)))


def broadcast_like(graph: Builder, attributes: Attributes, x: Tensor, like: Tensor) -> Tensor:
    return _expand(graph, x, like.shape)


def _expand(graph: Builder, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    y = graph.add("Expand", x, graph.integers(shape))
    if y.shape != shape or y.rank != x.rank:
        raise ValueError(f"{x} cannot be broadcast to {shape}")
    return y


OPERATORS: Table = {
    **dict.fromkeys(["Reshape", "reshape"], reshape),
    **dict.fromkeys(["Flatten", "flatten"], flatten),
    **dict.fromkeys(["SwapAxis", "swapaxes"], swap_axes),
    **dict.fromkeys(["Concat", "concat"], concat),
    "reshape_like": reshape_like,
    "expand_dims": expand_dims,
    "squeeze": squeeze,
    "transpose": transpose,
    "depth_to_space": partial(move_blocks, "DepthToSpace"),
    "space_to_depth": partial(move_blocks, "SpaceToDepth"),
    "stack": stack,
    "tile": tile,
    "broadcast_to": broadcast_to,
    "broadcast_like": broadcast_like,
}
