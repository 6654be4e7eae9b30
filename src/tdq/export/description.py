"""What the C table and the index of an export say about a tensor."""

import dataclasses
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tdq.arrays.convert import Array
from tdq.arrays.layout import Layout
from tdq.arrays.scheme import Scheme
from tdq.store.raw import RawFile
from tdq.store.raw_format import RawFormat


class Strides(NamedTuple):
    """In elements. Index i of an axis lies at i // block * outer + i % block * inner."""

    outer: list[int]
    blocks: list[int] | None = None
    inner: list[int] | None = None


def describe(tensor: RawFile, contents: Array) -> dict[str, Any]:
    """The fields of a `tdq_tensor` that JSON can hold too, without those that do not apply."""
    return {
        "name": tensor.entry.name,
        "file": tensor.file.path,
        **placement_of(tensor.format),
        "crc32": tensor.crc32(contents),
        **meaning_of(tensor.format, tensor.scheme),
    }


@lru_cache(maxsize=1024)
def placement_of(format: RawFormat) -> Mapping[str, Any]:
    layout, name = format.layout, format.dtype.name
    strides = _strides_of(format)
    return _applying(
        size=format.size,
        dtype=name.replace("8", "4") if format.packed else name,
        shape=format.shape,
        strides=strides.outer,
        blocks=strides.blocks,
        inner_strides=strides.inner,
        layout=layout and f"{layout.axes}:{layout.order}",
    )


def meaning_of(format: RawFormat, scheme: Scheme | None) -> Mapping[str, Any]:
    if scheme is None:
        return {}
    return _applying(
        bits=scheme.bits if format.element_bits <= 16 else format.element_bits,
        axis=axis_of(format, scheme),
        group_size=scheme.group_size,
    )


def axis_of(format: RawFormat, scheme: Scheme | None) -> int | None:
    """The axis that its scales run along, counted from the first."""
    return None if scheme is None or scheme.axis is None else int(scheme.axis) % len(format.shape)


def _applying(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _strides_of(format: RawFormat) -> Strides:
    layout = format.layout
    if layout is None:
        return Strides(_dense(format.shape))
    if layout.strides is not None:
        return Strides([stride // format.dtype.itemsize for stride in layout.strides])
    levels = re.findall(r"(\d*)([A-Za-z])", layout.order or "")
    padded = _without_tail(layout).padded_shape(format.shape, format.dtype)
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
