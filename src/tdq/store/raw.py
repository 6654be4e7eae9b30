"""One raw file of a tensor, and the checksums by which firmware knows it."""

import zlib
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import xxhash

from tdq.arrays.convert import Array
from tdq.arrays.quantize import quantize
from tdq.store import scan
from tdq.store.entry import Entry
from tdq.store.manifest import Kind


class RawFile:
    """`scheme` says what its elements mean, and is None unless they are scaled integers."""

    def __init__(self, entry: Entry, kind: Kind) -> None:
        self.entry = entry
        self.kind = kind
        self.file = entry.record.files[kind]
        self.format = entry.format_of(kind)
        self.dtype, self.shape, self.layout, self.packed = self.format
        self.dtype_name = name_of(self.dtype)
        holds_integers = kind in ("values", "quantized") and self.dtype.kind in "iu"
        known = entry.record.quantization
        self.scheme = known.scheme if known and holds_integers else None

    def contents(self) -> Array:
        """Its bytes. A damaged golden would be blamed on the board, so they are verified."""
        if (listed := self.entry.listed(self.kind)) is not None:  # which saves opening a file
            return listed
        self.entry.check_size(self.file, self.format)
        contents = self.entry.directory.read(self.file)
        if scan.hash_of(contents) != self.file.hash:
            raise self.entry.directory.damaged(self.file, "its hash differs")
        return contents

    def logical(self) -> Array:
        return self.format.logical(self.contents())

    def scaling(self) -> list[RawFile]:
        """The files of its scales and of any zero points."""
        kinds: tuple[Kind, ...] = ("scale", "zero_point") if self.scheme else ()
        return [RawFile(self.entry, kind) for kind in kinds if kind in self.entry.record.files]

    def crc32(self, contents: Array) -> int:
        """That of the elements in logical order, so that padding has no say."""
        if self.layout is None:
            return crc32_of(contents)
        logical = self.format.logical(contents)
        if not self.packed:
            return crc32_of(logical)
        reals, signed = logical.astype(np.float32), self.dtype.kind == "i"
        return crc32_of(quantize(reals, 4, signed=signed, packed=True, scale=1, zero_point=0).data)

    @property
    def tag(self) -> int:
        """Changes with the contents or their description, and is found without reading them."""
        facts = (self.file.hash, self.dtype_name, self.shape, self.layout, self.packed)
        return xxhash.xxh32_intdigest(msgspec.json.encode(facts))


@lru_cache
def name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works it out anew each time, which takes as long as formatting a small tensor."""
    return dtype.name


def crc32_of(array: Array) -> int:
    crc = 0
    for piece in scan.pieces(array):
        crc = zlib.crc32(piece, crc)
    return crc
