"""Hashes that tell one run from another."""

import functools
import inspect
import logging
import re
import types
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import xxhash

from tdq.arrays.convert import Array
from tdq.arrays.nesting import MAX_DEPTH, is_tensor, tensors_in
from tdq.capture.source import Source
from tdq.capture.values import values_of
from tdq.store.scan import hash_of
from tdq.store.tensor import Discard, Integers, Tensor

_PLAIN = (bool, int, float, str, bytes)


class _WeightHasher(Discard):
    """A sink that keeps only a hash."""

    def __init__(self) -> None:
        self.hasher = xxhash.xxh3_128()

    def add(self, tensor: Tensor, number: int) -> None:
        self.hasher.update(repr((tensor.name, _summary(tensor.read()))).encode())


def of_weights(source: Source) -> str:
    """Of all weights, also those that a dump leaves out."""
    sink = _WeightHasher()
    source.give_weights(sink)
    return sink.hasher.hexdigest()


def of_value(value: Any) -> str:
    """Of inputs or settings: tensors, numbers, text and code, inside any containers and objects."""
    return xxhash.xxh3_128_hexdigest(repr(_outline(value, set())).encode())


def _summary(values: Array | Integers) -> object:
    if isinstance(values, Integers):
        return _summary(values.array), _outline(values[1:], set())
    return values.dtype.name, values.shape, hash_of(values)


def _outline(value: Any, ancestors: set[int]) -> object:
    """The value with hashes for its tensors, and without anything that depends on addresses."""
    if is_tensor(value):
        return _summary(values_of(value))
    if value is None or isinstance(value, _PLAIN):
        return value
    if id(value) in ancestors or len(ancestors) > MAX_DEPTH:
        return type(value).__name__
    members = _members(value)
    if members is None:
        text = getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))
        # The repr of a deque or of an object with slots leaves out the middle of each tensor.
        tensors = [] if hasattr(value, "__dict__") else tensors_in(value)
        return text, [_summary(values_of(tensor)) for _, tensor in tensors]
    inside = ancestors | {id(value)}
    return [_outline(member, inside) for member in members]


def _members(value: Any) -> Iterable[Any] | None:
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, (tuple, list, set, frozenset)):
        return value if isinstance(value, (tuple, list)) else sorted(value, key=repr)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, (types.FunctionType, types.MethodType)):
        function = inspect.unwrap(value)
        code = getattr(function, "__code__", None)
        return value.__name__, code, _constants_of(value), _constants_of(function)
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    is_record = hasattr(value, "__dict__") and not (
        callable(value) or isinstance(value, (types.ModuleType, logging.Logger))
    )
    return (type(value).__name__, vars(value)) if is_record else None


def _constants_of(function: Any) -> list[object]:
    """The numbers and text in its defaults and closure. Other objects there may be caches."""
    held = [*(getattr(function, "__defaults__", None) or ())]
    held += (getattr(function, "__kwdefaults__", None) or {}).values()
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # its variable has no value yet
            held.append(cell.cell_contents)
    return [value for value in held if isinstance(value, _PLAIN)]
