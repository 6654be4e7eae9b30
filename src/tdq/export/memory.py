"""A file for each tensor: words in hex for a memory, or numbers as text."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from tdq import _core
from tdq.arrays.convert import Array
from tdq.arrays.value import whole
from tdq.export.description import describe
from tdq.export.folder import Folder
from tdq.progress import progress
from tdq.store.raw import RawFile
from tdq.store.raw_format import RawFormat
from tdq.store.text import as_reals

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


class _Syntax(NamedTuple):
    """`tail` follows the last word in place of `ending`."""

    head: str
    ending: str
    tail: str
    has_addresses: bool = False


WORD_FORMATS = {
    "hex": _Syntax("", "\n", "\n"),
    "coe": _Syntax(
        "memory_initialization_radix=16;\nmemory_initialization_vector=\n", ",\n", ";\n"
    ),
    "mif": _Syntax(
        "DEPTH = {words};\nWIDTH = {word_bits};\n"
        "ADDRESS_RADIX = HEX;\nDATA_RADIX = HEX;\nCONTENT BEGIN\n",
        ";\n",
        ";\nEND;\n",
        has_addresses=True,
    ),
}
_ELEMENTS = Words(None, "little")
_word_format = lru_cache(_core.WordFormat)


def write_memories(folder: Folder, tensors: list[RawFile], format: str, words: Words) -> None:
    rows: dict[RawFile, dict[str, Any]] = {}
    with progress("tensors", len(tensors)) as step:
        # The large ones keep the other threads busy while this one goes through the small ones.
        for tensor in sorted(tensors, key=lambda raw: -raw.file.size):
            rows[tensor] = _export(folder, tensor, format, words)
            step()
    if format != "txt":
        folder.facts["byte_order"] = words.byte_order
    folder.facts["tensors"] = [rows[tensor] for tensor in tensors]


def _export(folder: Folder, tensor: RawFile, format: str, words: Words) -> dict[str, Any]:
    """Returns its row of the index."""
    contents = tensor.contents()
    row = describe(tensor, contents) | _write(folder, tensor, contents, format, words)
    for raw in tensor.scaling():
        if "group_size" not in row:
            row[f"{raw.kind}s"] = raw.contents().view(raw.dtype).tolist()
        elif written := _write(folder, raw, raw.contents(), format, _ELEMENTS):
            row[f"{raw.kind}_path"] = written["path"]  # too many to list, as in the dump
    return row


def _write(
    folder: Folder, raw: RawFile, contents: Array, format: str, words: Words
) -> dict[str, Any]:
    """No memory has a depth of 0, so an empty tensor gets no file."""
    if not contents.size:
        return {}
    path = f"{raw.file.path.removesuffix('.bin')}.{format}"
    if format == "txt":
        numbers = as_reals(_elements_of(raw.format, contents))
        folder.write(path, (numbers, _core.Spelling.numbers))
        return {"path": path}
    head, ending, tail, has_addresses = WORD_FORMATS[format]
    width = words.bits // 8 if words.bits else raw.dtype.itemsize
    depth = -(-contents.size // width)
    facts = {"path": path, "word_bits": 8 * width, "words": depth}
    is_big = words.byte_order == "big"
    # Each element keeps its value, as it would in a big-endian machine's memory.
    swapped = raw.dtype.itemsize // (2 if raw.dtype.kind == "c" else 1) if is_big else 1
    digits = len(f"{depth - 1:x}") if has_addresses else 0
    lines = contents, _word_format(width, is_big, swapped, digits, ending)
    folder.write(path, head.format_map(facts), lines, tail)
    return facts


def _elements_of(format: RawFormat, contents: Array) -> Array:
    """In the file's order, with its padding."""
    if not format.packed:
        return contents.view(format.dtype)
    count = format._replace(packed=False).size
    return format._replace(shape=(count,), layout=None).logical(contents)
