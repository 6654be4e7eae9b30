"""Any name or number as C99."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import xxhash

from tdq import _core
from tdq.arrays.convert import Array
from tdq.export.folder import Write, pieces
from tdq.store.raw import RawFile

_LONGEST_LABEL = 100
_LONGEST_STRING = 4095  # that C99 promises
_TABLES = ("tensors", "tensor_count", "layers", "layer_count")
_FLOATS = {"float32": "float", "float64": "double"}
_ENDINGS = ("", "_data", "_size")
# Besides the usual, what could make a trigraph, or open or close a comment.
_ESCAPED = re.compile(rb'[^ -~]|["\\?*]')


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(r"(?!tdq(_|$))[a-z](_?[a-z0-9]){0,30}", prefix, re.IGNORECASE | re.ASCII):
        raise ValueError(
            f"the prefix is {prefix!r}, but must be a C identifier of your own, such as golden"
        )


def identifiers(tensors: list[RawFile], prefix: str) -> dict[RawFile, str]:
    """Where names differ only in punctuation, each gets a hash, so that none passes for another."""
    labels = {
        tensor: re.sub("[^A-Za-z0-9]+", "_", tensor.entry.name)[:_LONGEST_LABEL].strip("_")
        for tensor in tensors
    }
    while True:
        uses = Counter(label + ending for label in labels.values() for ending in _ENDINGS)
        uses.update(("", *_TABLES))
        clashing = [tensor for tensor, label in labels.items() if uses[label] > 1]
        if not clashing:
            return {tensor: f"{prefix}_{label}" for tensor, label in labels.items()}
        for tensor in clashing:
            identity = f"{tensor.entry.role} {tensor.entry.name}".encode()
            labels[tensor] = f"{labels[tensor]}_{xxhash.xxh32_hexdigest(identity)}".lstrip("_")


def string(text: str) -> str:
    """UTF-8, in which a NUL takes two bytes so as not to end it."""
    encoded = text.encode().replace(b"\0", b"\xc0\x80")
    if len(encoded) > _LONGEST_STRING:
        return f"(const char*){array('unsigned char', [*encoded, 0])}"
    return '"' + _ESCAPED.sub(lambda match: b"\\%03o" % match[0][0], encoded).decode() + '"'


def comment(text: str) -> str:
    return string(text[:_LONGEST_LABEL])[1:-1]


def array(element_type: str, values: Iterable[object] | None) -> str | None:
    """An array without a name. C has no empty ones."""
    items = list(map(str, values or ()))
    rows = (", ".join(items[start : start + 16]) for start in range(0, len(items), 16))
    return f"(const {element_type}[]){{" + ",\n      ".join(rows) + "}" if items else None


def fields(values: Mapping[str, object], indent: int = 4) -> str:
    """The lines of a struct's initializer. What is None stays 0 or NULL."""
    return "".join(
        f"{' ' * indent}.{name} = {value},\n" for name, value in values.items() if value is not None
    )


def as_literals(tensor: RawFile, contents: Array) -> Array:
    """Its bytes as a type that C has. What no literal spells goes by its bits."""
    dtype, statistics = tensor.dtype, tensor.entry.statistics
    is_finite = tensor.kind != "values" or not statistics.nonfinite
    if dtype.name == "float64":  # whose statistics are those of float32
        is_finite = all(np.isfinite(piece).all() for piece in pieces(contents.view(dtype)))
    if not tensor.packed and (dtype.kind in "iu" or (dtype.name in _FLOATS and is_finite)):
        return contents.view(dtype)
    return contents.view(f"u{dtype.itemsize // (2 if dtype.kind == 'c' else 1)}")


def type_of(values: Array) -> str:
    return _FLOATS.get(values.dtype.name, f"{values.dtype.name}_t")


def write_literals(values: Array, write: Write) -> None:
    for piece in pieces(values):
        write(_core.format_literals(piece))
