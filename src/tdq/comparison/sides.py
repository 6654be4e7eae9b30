"""The numbers on one side of a comparison, as they lie in their file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, bytes_of, is_integer, is_narrow
from tdq.arrays.layout import Layout, contiguous, native_layout
from tdq.arrays.metrics import LaidOut
from tdq.arrays.quantize import Quantized
from tdq.store.entry import Entry
from tdq.store.manifest import Kind
from tdq.store.raw_format import RawFormat


@dataclass(slots=True)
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
        format, contents = entry.open(kind)
        return cls(contents, *format)

    @classmethod
    def like(cls, entry: Entry, kind: Kind, contents: Array) -> Side:
        """Other bytes, read as the manifest describes this file of the entry."""
        return cls(contents, *entry.format_of(kind))

    @classmethod
    def of_array(cls, array: Array) -> Side:
        return cls(bytes_of(contiguous(array)), array.dtype, array.shape, is_raw=False)

    @property
    def is_integer(self) -> bool:
        return is_integer(self.dtype)

    def size_in(self, layout: Layout | None) -> int:
        return RawFormat(self.dtype, self.shape, layout, self.packed).size

    @property
    def fits(self) -> bool:
        return self.contents.size == self.size_in(self.layout)

    def in_place(self) -> LaidOut | Array:
        """What `measure_error` reads without a copy, for every dtype that it can."""
        if is_narrow(self.dtype) or self.dtype.kind == "c":
            return self.logical()
        return LaidOut(self.contents, self.layout, self.shape, self.dtype, self.packed)

    def scaled_like(self, other: Quantized) -> Quantized:
        """These integers, with the scales of others of their shape."""
        scheme = replace(other.scheme, packed=self.packed)
        return Quantized(
            self.contents,
            other.scale,
            other.zero_point,
            scheme,
            self.shape,
            self.layout,
            self.dtype,
        )

    def logical(self) -> Array:
        return RawFormat(self.dtype, self.shape, self.layout, self.packed).logical(self.contents)

    def offset_of(self, index: tuple[int, ...]) -> int | None:
        if not self.is_raw:
            return None
        element = np.dtype(np.uint8) if is_narrow(self.dtype) else self.dtype
        place = _core.offset_of(native_layout(self.layout), self.shape, element, index)
        return place // 2 if self.packed else place
