"""Finds the tensors inside whatever a model takes or returns."""

import dataclasses
import sys
import types
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tdq.arrays.convert import is_numeric

MAX_DEPTH = 64

_tensor_types: set[type] = set()  # remembered, since isinstance is slow for torch.Tensor

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})


def is_tensor(value: Any) -> bool:
    if type(value) in _tensor_types:
        return True
    if isinstance(value, np.ndarray):
        return is_numeric(
            value.dtype.newbyteorder("=") if not value.dtype.isnative else value.dtype
        )
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return False
    _tensor_types.add(type(value))
    return True


def tensors_in(value: Any, *also: type) -> list[tuple[str, Any]]:
    """Each tensor with its path, such as ".1.0", ".logits", or "" for `value` itself."""
    if is_tensor(value):
        return [("", value)]
    found: dict[str, Any] = {}
    _visit("", value, also, found, set())
    return list(found.items())


def _visit(
    path: str, item: Any, also: tuple[type, ...], found: dict[str, Any], ancestors: set[int]
) -> None:
    if is_tensor(item) or isinstance(item, also):
        while path in found:  # {"a.b": x} and {"a": {"b": y}} have one path
            path += "~"
        found[path] = item
    elif id(item) not in ancestors:
        if len(ancestors) == MAX_DEPTH:
            raise ValueError(f"a value is nested more than {MAX_DEPTH} deep, at {path[:60]}...")
        ancestors.add(id(item))
        for key, member in _members(item):
            if type(member) not in _ATOMS:
                _visit(f"{path}.{key}", member, also, found, ancestors)
        ancestors.remove(id(item))


def _members(item: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(item, Mapping):
        return item.items()
    if isinstance(item, (tuple, list, deque)):
        return zip(item._fields, item, strict=True) if hasattr(item, "_fields") else enumerate(item)
    if isinstance(item, types.ModuleType) or callable(item):  # modules, classes and functions
        return ()
    if dataclasses.is_dataclass(item):
        return ((field.name, getattr(item, field.name, None)) for field in dataclasses.fields(item))
    slots = (slot for kind in type(item).__mro__ for slot in vars(kind).get("__slots__", ()))
    members = {slot: getattr(item, slot, None) for slot in slots if not slot.startswith("__")}
    return {**members, **getattr(item, "__dict__", {})}.items()
