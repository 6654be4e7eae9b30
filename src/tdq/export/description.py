"""What the C table and the index of an export say about a tensor."""

from __future__ import annotations

import dataclasses
import math
import re
from typing import Any, NamedTuple

from tdq.arrays.convert import Array
from tdq.arrays.layout import Layout
from tdq.store.raw import RawFile


class Strides(NamedTuple):
    """In elements. Index i of an axis lies at i // block * outer + i % block * inner."""

    outer: list[int]
    blocks: list[int] | None = None
    inner: list[int] | None = None


def describe(tensor: RawFile, contents: Array) -> dict[str, Any]:
    """The fields of a `tdq_tensor` that JSON can hold too. Those that do not apply are None."""
    layout = tensor.layout
    strides = strides_of(tensor)
    fields = {
        "name": tensor.entry.name,
        "file": tensor.file.path,
        "size": tensor.file.size,
        "dtype": tensor.dtype_name.replace("8", "4") if tensor.packed else tensor.dtype_name,
        "shape": tensor.shape,
        "strides": strides.outer,
        "blocks": strides.blocks,
        "inner_strides": strides.inner,
        "layout": layout and f"{layout.axes}:{layout.order}",
        "crc32": tensor.crc32(contents),
    }
    if tensor.quantization is None:
        return fields
    scheme = tensor.quantization.scheme
    return fields | {
        "bits": scheme.bits if tensor.element_bits <= 16 else tensor.element_bits,
        "axis": axis_of(tensor),
        "group_size": scheme.group_size,
    }


def axis_of(tensor: RawFile) -> int | None:
    """The axis that its scales run along, counted from the first."""
    axis = tensor.quantization.scheme.axis if tensor.quantization else None
    return None if axis is None else int(axis) % len(tensor.shape)


def strides_of(tensor: RawFile) -> Strides:
    layout = tensor.layout
    if layout is None:
        return Strides(_dense(tensor.shape))
    if layout.strides is not None:
        return Strides([stride // tensor.dtype.itemsize for stride in layout.strides])
    levels = re.findall(r"(\d*)([A-Za-z])", layout.order or "")
    padded = _without_tail(layout).padded_shape(tensor.shape, tensor.dtype)
    steps = {letter: step for (_, letter), step in zip(levels, _dense(padded), strict=True)}
    blocks = {letter.upper(): int(block) for block, letter in levels if block}
    outer = [steps[axis] for axis in layout.axes]
    if not blocks:
        return Strides(outer)
    inner = [steps.get(axis.lower(), 0) for axis in layout.axes]
    return Strides(outer, [blocks.get(axis, 1) for axis in layout.axes], inner)


def _dense(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _without_tail(layout: Layout) -> Layout:
    return dataclasses.replace(layout, size=None, size_multiple=1)
