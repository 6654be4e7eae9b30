"""A file for each tensor: words in hex for a memory, or numbers as text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, bytes_of
from tdq.arrays.layout import native_layout
from tdq.arrays.quantize import Quantized
from tdq.arrays.value import whole
from tdq.export.description import describe
from tdq.export.folder import Folder, Write, pieces, run_all
from tdq.store.raw import RawFile
from tdq.store.text import TextFormat, format_text

_WIDEST_WORD = 1 << 16


@dataclass(frozen=True)
class Words:
    """How elements fill a memory's words. Without `bits`, a word is an element or a packed byte."""

    bits: int | None
    byte_order: str

    def __post_init__(self) -> None:
        if self.byte_order not in ("little", "big"):
            raise ValueError(
                f'the byte order is {self.byte_order!r}, but must be "little" or "big"'
            )
        bits = 8 if self.bits is None else whole("a word's width", self.bits)
        if bits % 8 or not 8 <= bits <= _WIDEST_WORD:
            raise ValueError(
                f"word_bits is {bits}, but must be a multiple of 8, from 8 to {_WIDEST_WORD}"
            )


class _Memory:
    """A tensor's file as words, of which the last is filled up with zero bytes."""

    def __init__(self, contents: Array, dtype: np.dtype[Any], words: Words) -> None:
        self._contents = contents
        self._dtype = dtype
        self._is_big = words.byte_order == "big"
        self.width = words.bits // 8 if words.bits else dtype.itemsize
        self.depth = -(-contents.size // self.width)

    def write(self, write: Write, ending: str, last: str, address_digits: int = 0) -> None:
        address = 0
        for piece in pieces(self._contents, self.width * self._dtype.itemsize):
            words = self._words_of(piece)
            text = _core.format_words(
                words, self.width, self._is_big, address, address_digits, ending
            )
            address += words.size // self.width
            write(text if address < self.depth else text[: -len(ending)])
        write(last.encode())

    def _words_of(self, piece: Array) -> Array:
        # Each element keeps its value, as it would in a big-endian machine's memory.
        size = self._dtype.itemsize // (2 if self._dtype.kind == "c" else 1)
        if self._is_big and size > 1:
            piece = bytes_of(piece.view(f"u{size}").byteswap())
        missing = -piece.size % self.width
        return np.concatenate([piece, np.zeros(missing, np.uint8)]) if missing else piece


def _hex(memory: _Memory, write: Write) -> None:
    memory.write(write, "\n", "\n")


def _coe(memory: _Memory, write: Write) -> None:
    write(b"memory_initialization_radix=16;\nmemory_initialization_vector=\n")
    memory.write(write, ",\n", ";\n")


def _mif(memory: _Memory, write: Write) -> None:
    write(b"DEPTH = %d;\nWIDTH = %d;\n" % (memory.depth, 8 * memory.width))
    write(b"ADDRESS_RADIX = HEX;\nDATA_RADIX = HEX;\nCONTENT BEGIN\n")
    memory.write(write, ";\n", ";\nEND;\n", len(f"{memory.depth - 1:x}"))


WORD_FORMATS: dict[str, Callable[[_Memory, Write], None]] = {"hex": _hex, "coe": _coe, "mif": _mif}


def write_memories(folder: Folder, tensors: list[RawFile], format: str, words: Words) -> None:
    rows: dict[RawFile, dict[str, Any]] = {}

    def put(raw: RawFile, contents: Array, words: Words) -> dict[str, Any]:
        """No memory has a depth of 0, so an empty tensor gets no file."""
        if not raw.file.size:
            return {}
        path = f"{raw.file.path.removesuffix('.bin')}.{format}"
        with folder.create(path) as write:
            if format == "txt":
                format_text(_elements_of(raw, contents), TextFormat(), write)
                return {"path": path}
            memory = _Memory(contents, raw.dtype, words)
            WORD_FORMATS[format](memory, write)
            return {"path": path, "word_bits": 8 * memory.width, "words": memory.depth}

    def export(tensor: RawFile) -> None:
        contents = tensor.contents()
        row = describe(tensor, contents) | put(tensor, contents, words)
        for raw in tensor.scaling():
            if row["group_size"]:  # too many to list, as in the dump
                row[f"{raw.kind}_path"] = put(raw, raw.contents(), Words(None, "little")).get(
                    "path"
                )
            else:
                row[f"{raw.kind}s"] = raw.logical().ravel().tolist()
        rows[tensor] = {key: value for key, value in row.items() if value is not None}

    run_all(partial(export, tensor) for tensor in sorted(tensors, key=lambda raw: raw.file.size))
    if format != "txt":
        folder.facts["byte_order"] = words.byte_order
    folder.facts["tensors"] = [rows[tensor] for tensor in tensors]


def _elements_of(raw: RawFile, contents: Array) -> Array:
    """In the file's order, with its padding."""
    if not raw.packed or raw.quantization is None:
        return contents.view(raw.dtype)
    count = _core.measure(native_layout(raw.layout), raw.shape, raw.dtype)[1]
    return Quantized(contents, 1, 0, raw.quantization.scheme, (count,)).integers()
