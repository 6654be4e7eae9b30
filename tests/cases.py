"""Seeded random shapes, views, layouts and schemes."""

import numpy as np
import reference

import tdq

EXTENTS = [
    1,
    1,
    2,
    3,
    3,
    4,
    5,
    7,
    8,
    9,
    15,
    16,
    17,
    31,
    32,
    33,
    60,
    64,
    67,
    130,
    257,
    1031,
    4099,
    9001,
]


def pick(rng, options):
    return options[rng.integers(len(options))]


def shape(rng):
    limit = pick(rng, [300, 20_000, 20_000, 20_000, 20_000, 700_000])
    while True:
        extents = tuple(pick(rng, EXTENTS) for _ in range(rng.integers(1, 6)))
        if limit // 50 <= np.prod(extents, dtype=float) <= limit:
            return extents


def view_of(rng, values):
    """The same values with other strides: permuted, stepped, reversed or unaligned."""
    kind = rng.integers(4)
    if kind == 0:
        return values
    order = rng.permutation(values.ndim) if kind > 1 else np.arange(values.ndim)
    steps = [1] * values.ndim
    if kind != 2:
        steps[rng.integers(values.ndim)] = pick(rng, [-2, -1, 2, 3, 4, 5])
    room = [values.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    offset = int(rng.integers(4))
    memory = np.zeros(offset + int(np.prod(room)) * values.itemsize, np.uint8)
    view = np.ndarray(room, values.dtype, memory, offset)
    view = view[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = values
    return view


def layout(rng, shape, itemsize, *, in_bytes=True):
    while True:
        candidate = any_layout(rng, shape, itemsize, in_bytes)
        if candidate.nbytes(shape, f"V{itemsize}".replace("V16", "c16").replace("V", "u")) < 2**24:
            return candidate


def any_layout(rng, shape, itemsize, in_bytes):
    axes = "ABCDE"[: len(shape)]
    order = list(rng.permutation(list(axes))) if rng.random() < 0.7 else list(axes)
    options = {"fill": pick(rng, [0, 1, 7])}
    if in_bytes and rng.random() < 0.2:
        options["size_multiple"] = pick(rng, [64, 4096])
    if in_bytes and rng.random() < 0.2:
        strides, stride = {}, itemsize * pick(rng, [1, 1, 1, 2, 4])
        for axis in reversed(order):
            strides[axis] = stride
            stride = stride * shape[axes.index(axis)] + itemsize * pick(rng, [0, 0, 1, 5, 40])
        return tdq.Layout(axes, strides=[strides[axis] for axis in axes], **options)
    for axis in axes:
        if rng.random() < 0.25:
            place = pick(rng, [len(order), rng.integers(order.index(axis), len(order)) + 1])
            order.insert(place, f"{pick(rng, [1, 2, 3, 4, 16, 32])}{axis.lower()}")
    if in_bytes and rng.random() < 0.15:
        options["row_bytes"] = (16, 32, 64, 128, 256)
    align = {axis: pick(rng, [2, 4, 5, 8, 64]) for axis in axes if rng.random() < 0.3}
    return tdq.Layout(axes, "".join(order), align=align, **options)


def scheme(rng, rank):
    bits = pick(rng, [2, 3, 4, 4, 4, 7, 8, 8, 8, 9, 12, 16])
    axis = pick(rng, [None, *[int(rng.integers(-rank, rank))] * 2])
    return tdq.Scheme(
        bits,
        axis=axis,
        group_size=None if axis is None else pick(rng, [None, None, None, 1, 3, 8, 32, 100]),
        signed=rng.random() < 0.6,
        symmetric=rng.random() < 0.5,
        power_of_two=rng.random() < 0.3,
        packed=bits == 4 and rng.random() < 0.7,
        rounding=tdq.Rounding(pick(rng, list(reference.RULES)), *(rng.random(2) < 0.5)),
        nonfinite=pick(rng, ["raise", "saturate"]),
    )


def floats(rng, shape, dtype=np.float32):
    """Normal values, or quarters, which hold many ties."""
    if rng.random() < 0.5:
        return (
            rng.standard_normal(shape) * 10 ** rng.uniform(-3, 3) + pick(rng, [0, 0, 5])
        ).astype(dtype)
    return (rng.integers(-1100, 1100, shape) / 4).astype(dtype)
