"""Hashes that tell one run from another."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import Any

import xxhash

from tdq.arrays.convert import Array
from tdq.capture.nesting import is_tensor
from tdq.capture.source import Source
from tdq.capture.values import values_of
from tdq.store.scan import hash_of
from tdq.store.tensor import Discard, Integers, Tensor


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


def of_inputs(inputs: Any) -> str:
    return xxhash.xxh3_128_hexdigest(repr(_outline(inputs)).encode())


def _summary(values: Array | Integers) -> object:
    if isinstance(values, Integers):
        return _summary(values.array), _outline(values[1:])
    return values.dtype.name, values.shape, hash_of(values)


def _outline(value: Any) -> object:
    """The value with hashes for its tensors, and without anything that depends on addresses."""
    if is_tensor(value):
        return _summary(values_of(value))
    if isinstance(value, Mapping):
        return {str(key): _outline(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, (tuple, list)):
        return [_outline(item) for item in value]
    if isinstance(value, (bool, int, float, str, bytes, type(None))):
        return value
    if hasattr(value, "__dict__") and not callable(value):
        return type(value).__name__, _outline(vars(value))
    return pickle.dumps(value)
