"""File names that are safe on Linux, macOS and Windows."""

import re

import xxhash

from tdq.store.tensor import Tensor

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]")
# A slot that no other slot of its call, nor one of its own files, can be confused with.
_PLAIN_SLOT = re.compile(r"[a-z0-9_.]{0,60}(?<!\.[qsz])")
_LONGEST_LABEL = 150


def stem_of(tensor: Tensor, number: int) -> str:
    """The path of a tensor's files, without a suffix.

    It depends on this tensor alone, so that it is the same whatever else is dumped. The number
    keeps weights and calls apart, and a hash keeps unusual slots of one call apart.
    """
    if tensor.is_weight:
        return f"weights/{number}-{_safe(tensor.name, 230)}"
    slot = _safe(tensor.slot.replace(".", "-"), 60)
    if not _PLAIN_SLOT.fullmatch(tensor.slot):
        slot += "~" + xxhash.xxh3_64_hexdigest(tensor.slot.encode())
    op = _safe(tensor.op, 50)
    parts = (str(number), _safe(tensor.owner, _LONGEST_LABEL - len(op)), op, slot)
    return "activations/" + "-".join(filter(None, parts))


def _safe(text: str, length: int) -> str:
    return _UNSAFE.sub("_", text[:length])
