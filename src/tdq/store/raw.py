"""One raw file of a tensor, and the checksums by which firmware knows it."""

from __future__ import annotations

import zlib
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import xxhash

from tdq.arrays.convert import Array, bytes_of
from tdq.arrays.layout import unpack
from tdq.arrays.quantize import Quantized, quantize
from tdq.arrays.scheme import Scheme
from tdq.store import manifest, scan
from tdq.store.entry import Entry
from tdq.store.manifest import Kind


class RawFile:
    """`quantization` says what its elements mean, and is None unless they are scaled integers."""

    def __init__(self, entry: Entry, kind: Kind) -> None:
        self.entry = entry
        self.kind = kind
        self.file = entry.record.files[kind]
        self.layout = self.file.layout
        self.shape = entry.shape
        self.packed = False
        known = entry.record.quantization
        if known is None or kind == "values":
            self.dtype: np.dtype[Any] = entry.dtype
        elif kind == "quantized":
            self.dtype, self.packed = known.scheme._native.dtype, known.scheme.packed
        else:
            self.dtype = np.dtype(np.float32 if kind == "scale" else np.int32)
            self.shape = known.scheme._native.scale_shape(entry.shape)
        self.dtype_name = _name_of(self.dtype)
        holds_integers = kind in ("values", "quantized") and self.dtype.kind in "iu"
        self.quantization = known if holds_integers else None

    @property
    def element_bits(self) -> int:
        return 4 if self.packed else 8 * self.dtype.itemsize

    def contents(self) -> Array:
        """Its bytes. A damaged golden would be blamed on the board, so they are verified."""
        known = self.entry.record.quantization
        if self.kind in ("scale", "zero_point") and (listed := getattr(known, self.kind)):
            contents = bytes_of(np.array(listed, self.dtype))  # which saves opening a file
        else:
            contents = self.entry.contents(self.kind)
        if scan.hash_of(contents) != self.file.hash:
            path = self.entry.path_of(self.kind)
            assert path is not None
            raise manifest.damaged(path, "its hash differs")
        return contents

    def logical(self) -> Array:
        """The elements in the logical shape. Packed ones get a byte each."""
        return self._logical(self.contents())

    def scaling(self) -> list[RawFile]:
        """The files of its scales and of any zero points."""
        kinds: tuple[Kind, ...] = ("scale", "zero_point") if self.quantization else ()
        return [RawFile(self.entry, kind) for kind in kinds if kind in self.entry.record.files]

    def crc32(self, contents: Array) -> int:
        """That of the elements in logical order, so that padding has no say."""
        if self.layout is None:
            return crc32_of(contents)
        if not self.packed:
            return crc32_of(self._logical(contents))
        signed = self.dtype.kind == "i"
        reals = self._nibbles(contents).dequantize()
        return crc32_of(quantize(reals, 4, signed=signed, packed=True, scale=1, zero_point=0).data)

    @property
    def tag(self) -> int:
        """Changes with the contents or their description, and is found without reading them."""
        facts = (self.file.hash, self.dtype_name, self.shape, self.layout, self.packed)
        return xxhash.xxh32_intdigest(msgspec.json.encode(facts))

    def _logical(self, contents: Array) -> Array:
        if self.packed:
            return self._nibbles(contents).integers()
        if self.layout is None:
            return contents.view(self.dtype).reshape(self.shape)
        return unpack(contents, self.layout, self.shape, self.dtype)

    def _nibbles(self, contents: Array) -> Quantized:
        scheme = Scheme(4, packed=True)
        return Quantized(contents, 1, 0, scheme, self.shape, self.layout, self.dtype)


@lru_cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works it out anew each time, which takes as long as formatting a small tensor."""
    return dtype.name


def crc32_of(array: Array) -> int:
    crc = 0
    for piece in scan.pieces(array):
        crc = zlib.crc32(bytes_of(piece).data, crc)
    return crc
