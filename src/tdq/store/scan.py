"""The first pass over a tensor: its hash and its statistics, in pieces of bounded size."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xxhash

from tdq import _core
from tdq.arrays.convert import Array, bytes_of, is_kernel_float, is_narrow
from tdq.arrays.layout import contiguous
from tdq.store.manifest import Statistics

PIECE_BYTES = 16 << 20

hash_dense: Callable[[Any], str] = xxhash.xxh3_128_hexdigest  # of a C-contiguous array, at once


def pieces(array: Array) -> Iterator[Array]:
    """Dense pieces in logical order. Pages of streamed files are given back as they go by."""
    if array.nbytes <= PIECE_BYTES:
        yield contiguous(array)
        _core.note_streamed(array.size)
    elif array.ndim > 1 and array[0].nbytes > PIECE_BYTES:
        for part in array:
            yield from pieces(part)
    else:
        step = PIECE_BYTES // (array.nbytes // len(array))
        for start in range(0, len(array), step):
            yield from pieces(array[start : start + step])


def hash_of(array: Array) -> str:
    if array.nbytes <= PIECE_BYTES:
        _core.note_streamed(array.size)
        return hash_dense(contiguous(array))
    hasher = xxhash.xxh3_128()
    for piece in pieces(array):
        hasher.update(bytes_of(piece).data)
    return hasher.hexdigest()


def hash_stream(produce: Callable[[Callable[[memoryview], None]], None]) -> str:
    hasher = xxhash.xxh3_128()
    produce(hasher.update)
    return hasher.hexdigest()


class Scanner:
    """Gathers statistics. A float dtype's two extremes count as infinite, as masks hold them."""

    def __init__(self) -> None:
        self.range = _core.Range()
        self._integers: list[int] = []

    def update(self, piece: Array) -> None:
        if is_kernel_float(piece.dtype):
            self.range.update(piece, True)
        elif is_narrow(piece.dtype):
            self.range.update(piece.astype(np.float32), True)
        elif piece.dtype.kind != "c" and piece.size > 0:
            self._integers += (int(piece.min()), int(piece.max()))

    def statistics(self) -> Statistics:
        if self._integers:
            return Statistics(min(self._integers), max(self._integers))
        return Statistics(*self.range.statistics())
