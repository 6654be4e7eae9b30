"""File names that are safe on Linux, macOS and Windows."""

import re
from functools import lru_cache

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
        return f"weights/{number}-{safe(tensor.name, 230)}"
    return f"activations/{number}-{_label(tensor.owner, tensor.op, tensor.slot)}"


@lru_cache(maxsize=8192)
def _label(owner: str, op: str, slot: str) -> str:
    op = safe(op, 50)
    return "-".join(filter(None, (safe(owner, _LONGEST_LABEL - len(op)), op, slot_label(slot))))


def slot_label(slot: str) -> str:
    label = safe(slot.replace(".", "-"), 60)
    if _PLAIN_SLOT.fullmatch(slot):
        return label
    return f"{label}~{xxhash.xxh3_64_hexdigest(slot.encode())}"


def safe(text: str, length: int) -> str:
    return _UNSAFE.sub("_", text[:length])
