"""A board's raw or text file as a tensor, once its size fits a description."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, bytes_of
from tdq.arrays.layout import Layout, unpack
from tdq.errors import size_of
from tdq.store.text import check_text_size, read_text
from tdq.targets.horizon.rules import ROW_BYTES

_MULTIPLES = (2, 4, 8, 16, 32, 64, 128, 256)
_FLOAT32 = np.dtype(np.float32)


class Storage(NamedTuple):
    """One way in which a file may hold a tensor."""

    dtype: np.dtype[Any]
    layout: Layout

    def size(self, shape: tuple[int, ...], is_text: bool) -> int:
        return self.layout.nbytes(shape, self.dtype) // (self.dtype.itemsize if is_text else 1)


def read_tensor(path: Path, shape: tuple[int, ...], storages: Sequence[Storage]) -> Array:
    """With the first of `storages` that fits. Text with decimals is read as floats whatever
    they say, since a board may have dequantized it."""
    if path.suffix.lower() != ".txt":
        storage = _fitting(path, size_of(path), shape, storages, False)
        return _unpacked(_core.map_file(path, True), shape, storage)
    check_text_size(path, shape)
    if last_place(path) < 1:
        floats = [storage for storage in storages if storage.dtype.kind == "f"]
        storages = floats or [Storage(_FLOAT32, storages[0].layout.unpadded())]
    is_real = storages[0].dtype.kind == "f"
    values = read_text(path, storages[0].dtype if is_real else np.int64)
    storage = _fitting(path, values.size, shape, storages, True)
    if not is_real:
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        fitting = (each for each in storages if each.size(shape, True) == values.size)
        wide_enough = next((each for each in fitting if _holds(each.dtype, low, high)), None)
        if wide_enough is None:
            raise ValueError(f"{path} holds values from {low} to {high}, so no {storage.dtype}")
        storage = wide_enough
    return _unpacked(bytes_of(values.astype(storage.dtype, copy=False)), shape, storage)


def _holds(dtype: np.dtype[Any], low: int, high: int) -> bool:
    if dtype.kind not in "iu":
        return dtype.kind == "b" and low >= 0 and high <= 1
    return np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max


def last_place(path: Path) -> float:
    """What the last decimal of a text's numbers is worth: 1 for integers."""
    with path.open("rb") as file:
        fractions = re.findall(rb"\.\d*", file.read(4096))
    return 0.1 ** max(1, *(len(each) - 1 for each in fractions)) if fractions else 1


def _unpacked(contents: Array, shape: tuple[int, ...], storage: Storage) -> Array:
    dtype, layout = storage
    order = layout.unpadded().order if layout.strides else layout.order
    if contents.size == math.prod(shape) * dtype.itemsize and order == layout.axes:
        return contents.view(dtype).reshape(shape)
    return unpack(contents, layout, shape, dtype)


def _fitting(
    path: Path, found: int, shape: tuple[int, ...], storages: Sequence[Storage], is_text: bool
) -> Storage:
    for storage in storages:
        if storage.size(shape, is_text) == found:
            return storage
    first = storages[0]
    needed, dense = first.size(shape, is_text), math.prod(shape)
    dense *= 1 if is_text else first.dtype.itemsize
    sizes = f"{needed}" if needed == dense else f"{needed}, or {dense} without padding"
    hints = (
        f" {found} fits {what}."
        for what, storage in _guesses(first, is_text)
        if storage.size(shape, is_text) == found
    )
    raise ValueError(
        f"{path} holds {found} {'values' if is_text else 'bytes'}, but {first.dtype} {shape} needs "
        f"{sizes}.{next(hints, ' It may be cut short.' if found < dense else '')}"
    )


def _guesses(described: Storage, is_text: bool) -> Iterator[tuple[str, Storage]]:
    """The likeliest first."""
    dtype, order = described.dtype, described.layout.unpadded()
    inner_first = (order.order or "")[::-1]

    def padded(axes: str) -> Iterator[tuple[str, Storage]]:
        for axis, multiple in itertools.product(axes, _MULTIPLES):
            layout = dataclasses.replace(order, align={axis: multiple})
            yield f"{axis} padded to a multiple of {multiple}", Storage(dtype, layout)

    yield "it without padding", Storage(dtype, order)
    yield from padded(inner_first[:1])
    if inner_first:
        yield "a J5's rows", Storage(dtype, dataclasses.replace(order, row_bytes=ROW_BYTES))
    for size in () if is_text else {1, 2, 4} - {dtype.itemsize}:
        yield f"values of {8 * size} bits without padding", Storage(np.dtype(f"i{size}"), order)
    yield from padded(inner_first[1:])
