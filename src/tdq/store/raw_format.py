"""How the bytes of a raw file are read as a tensor."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array
from tdq.arrays.layout import Layout, native_layout, unpack
from tdq.arrays.quantize import Quantized
from tdq.arrays.scheme import Scheme


class RawFormat(NamedTuple):
    """`shape` is the logical one. If `packed`, two elements share a byte."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    layout: Layout | None = None
    packed: bool = False

    @property
    def size(self) -> int:
        """In bytes, with any padding."""
        return _size_of(self)

    @property
    def element_bits(self) -> int:
        return 4 if self.packed else 8 * self.dtype.itemsize

    def logical(self, contents: Array) -> Array:
        """The elements in the logical shape. Packed ones get a byte each."""
        if self.packed:
            nibbles = _nibbles(self.dtype)
            return Quantized(contents, 1, 0, nibbles, self.shape, self.layout).integers()
        if self.layout is None:
            return contents.view(self.dtype).reshape(self.shape)
        return unpack(contents, self.layout, self.shape, self.dtype)

    def padded(self, contents: Array) -> Array:
        """The bytes as an array in the file's own order, if they make one."""
        if self.packed:
            return contents
        shape: tuple[int, ...] | None = self.shape
        if self.layout is not None:
            shape = _core.measure(native_layout(self.layout), self.shape, self.dtype)[0]
        return contents if shape is None else contents.view(self.dtype).reshape(shape)


@lru_cache(maxsize=1024)
def _size_of(format: RawFormat) -> int:
    dtype, shape, layout, packed = format
    if packed:
        return _core.measure(native_layout(layout), shape, _nibbles(dtype)._native)[1]
    if layout is not None:
        return layout.nbytes(shape, dtype)
    return _core.measure(None, shape, np.dtype(np.uint8) if dtype.itemsize == 1 else dtype)[1]


@lru_cache
def _nibbles(dtype: np.dtype[Any]) -> Scheme:
    return Scheme(4, signed=dtype.kind == "i", packed=True)
