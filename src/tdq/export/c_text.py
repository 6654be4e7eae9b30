"""Any name or number as C99."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import xxhash

from tdq.arrays.convert import Array
from tdq.store.raw import RawFile
from tdq.store.scan import pieces

_LONGEST_LABEL = 100
_LONGEST_STRING = 4095  # that C99 promises
_PLAIN = re.compile(r"[A-Za-z0-9_.:/#-]{0,255}")
_PUNCTUATION = re.compile("[^A-Za-z0-9]+")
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
        tensor: _PUNCTUATION.sub("_", tensor.entry.name)[:_LONGEST_LABEL].strip("_")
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
    if _PLAIN.fullmatch(text):
        return f'"{text}"'
    encoded = text.encode().replace(b"\0", b"\xc0\x80")
    if len(encoded) > _LONGEST_STRING:
        lines = (f"\n{byte}" for byte in (*encoded, 0))
        return f"(const char*){array('unsigned char', lines)}"
    return '"' + _ESCAPED.sub(lambda match: b"\\%03o" % match[0][0], encoded).decode() + '"'


def comment(text: str) -> str:
    return string(text[:_LONGEST_LABEL])[1:-1]


def array(element_type: str, values: Iterable[object] | None) -> str | None:
    """An array without a name. C has no empty ones."""
    items = list(map(str, values or ()))
    return f"(const {element_type}[]){{{', '.join(items)}}}" if items else None


def fields(values: Mapping[str, object], indent: int = 4) -> str:
    """The lines of a struct's initializer. What is None stays 0 or NULL."""
    return "".join(
        f"{' ' * indent}.{name} = {value},\n" for name, value in values.items() if value is not None
    )


def as_literals(tensor: RawFile, contents: Array) -> tuple[str, Array]:
    """A type of C, and the bytes as that. What no literal spells goes by its bits."""
    dtype, name = tensor.dtype, tensor.dtype_name
    if dtype.kind in "iu" and not tensor.packed:
        return f"{name}_t", contents.view(dtype)
    if name in _FLOATS and all(np.isfinite(piece).all() for piece in pieces(contents.view(dtype))):
        return _FLOATS[name], contents.view(dtype)
    size = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    return f"uint{8 * size}_t", contents.view(f"u{size}")
