"""The numbers on one side of a comparison, as they lie in their file."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, bytes_of, is_integer, is_narrow
from tdq.arrays.layout import Layout, contiguous, native_layout, unpack
from tdq.arrays.metrics import LaidOut
from tdq.arrays.quantize import Quantized
from tdq.arrays.scheme import Scheme
from tdq.store.entry import Entry
from tdq.store.manifest import Kind

_NIBBLES = Scheme(4, packed=True)


@dataclass(frozen=True)
class Side:
    """`contents` are bytes, whose count may not be what the rest calls for."""

    contents: Array
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    layout: Layout | None = None
    packed: bool = False
    is_raw: bool = True  # or else read from text, where an offset means nothing

    @classmethod
    def of_entry(cls, entry: Entry, kind: Kind) -> Side:
        return cls.like(entry, kind, entry.contents(kind))

    @classmethod
    def like(cls, entry: Entry, kind: Kind, contents: Array) -> Side:
        """Other bytes, read as the manifest describes this file of the entry."""
        if kind == "values":
            return cls(contents, entry.dtype, entry.shape, entry.layout)
        assert entry.record.quantization is not None
        scheme = entry.record.quantization.scheme
        if kind == "quantized":
            return cls(
                contents, scheme._native.dtype, entry.shape, entry.layout_of(kind), scheme.packed
            )
        dtype = np.dtype(np.float32 if kind == "scale" else np.int32)
        return cls(contents, dtype, scheme._native.scale_shape(entry.shape))

    @classmethod
    def of_array(cls, array: Array) -> Side:
        return cls(bytes_of(contiguous(array)), array.dtype, array.shape, is_raw=False)

    @property
    def is_integer(self) -> bool:
        return is_integer(self.dtype)

    def size_in(self, layout: Layout | None) -> int:
        if self.packed:
            return _core.measure(native_layout(layout), self.shape, _NIBBLES._native)[1]
        return (
            math.prod(self.shape) * self.dtype.itemsize
            if layout is None
            else layout.nbytes(self.shape, self.dtype)
        )

    @property
    def fits(self) -> bool:
        return self.contents.size == self.size_in(self.layout)

    def in_place(self) -> LaidOut | Array:
        """What `measure_error` reads without a copy, for every dtype that it can."""
        if is_narrow(self.dtype) or self.dtype.kind == "c":
            return self.logical()
        return LaidOut(self.contents, self.layout, self.shape, self.dtype, self.packed)

    def logical(self) -> Array:
        if self.packed:
            return self.meaning(_NIBBLES, 1, 0).integers()
        if self.layout is None:
            return self.contents.view(self.dtype).reshape(self.shape)
        return unpack(self.contents, self.layout, self.shape, self.dtype)

    def meaning(self, scheme: Scheme, scale: Any, zero_point: Any) -> Quantized:
        return Quantized(
            self.contents, scale, zero_point, scheme, self.shape, self.layout, self.dtype
        )

    def offset_of(self, index: tuple[int, ...]) -> int | None:
        if not self.is_raw:
            return None
        element = np.dtype(np.uint8) if is_narrow(self.dtype) else self.dtype
        place = _core.offset_of(native_layout(self.layout), self.shape, element, index)
        return place // 2 if self.packed else place
