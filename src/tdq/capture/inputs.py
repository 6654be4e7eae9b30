"""Fits the user's inputs to those that a graph declares."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tdq.arrays.convert import Array, as_array, is_kernel_float
from tdq.errors import listed


class InputSpec(NamedTuple):
    """An extent that may vary is a label. What is None is not known."""

    name: str
    shape: tuple[int | str, ...] | None = None
    dtype: np.dtype[Any] | None = None

    def __str__(self) -> str:
        dtype = [] if self.dtype is None else [self.dtype.name]
        shape = [] if self.shape is None else [str(self.shape).replace("'", "")]
        return " ".join([self.name, *dtype, *shape])


def by_name(specs: Sequence[InputSpec], inputs: Any) -> dict[str, Any]:
    """One tensor, a tuple (positional) or a dict, as a dict."""
    if isinstance(inputs, Mapping):
        return dict(inputs)
    values = inputs if isinstance(inputs, tuple) else (inputs,)
    if len(values) != len(specs):
        raise mismatch(specs, f"{len(values)} inputs were given")
    return {spec.name: value for spec, value in zip(specs, values, strict=True)}


def fit(specs: Sequence[InputSpec], given: Mapping[str, Any]) -> dict[str, Array]:
    names = [spec.name for spec in specs]
    if unknown := [name for name in given if name not in names]:
        raise mismatch(specs, f"there is no use for the input {listed(unknown)}")
    if missing := [name for name in names if name not in given]:
        raise mismatch(specs, f"the input {listed(missing)} is missing")
    arrays = {}
    for spec in specs:
        if isinstance(given[spec.name], (str, os.PathLike)):
            raise TypeError(f"the input {spec.name} is a path: give tdq.prepare(path, ...).floats")
        array = as_array(given[spec.name])
        fitted = _converted(array, spec.dtype)
        if fitted is None or not _fits(array.shape, spec.shape):
            raise mismatch(
                specs, f"the input {InputSpec(spec.name, array.shape, array.dtype)} does not fit"
            )
        arrays[spec.name] = fitted
    return arrays


def mismatch(specs: Sequence[InputSpec], cause: str) -> ValueError:
    return ValueError(f"{cause}. The model expects: {'; '.join(map(str, specs)) or 'no input'}.")


def _fits(shape: tuple[int, ...], wanted: tuple[int | str, ...] | None) -> bool:
    if wanted is None:
        return True
    return len(shape) == len(wanted) and all(
        isinstance(b, str) or a == b for a, b in zip(shape, wanted, strict=True)
    )


def _converted(array: Array, dtype: np.dtype[Any] | None) -> Array | None:
    """Floats are rounded to the model's floats, and integers converted if they keep their values.

    Anything else, such as a float for a quantized input, would be a guess.
    """
    if dtype is None or array.dtype == dtype:
        return array
    if is_kernel_float(array.dtype) and is_kernel_float(dtype):
        return array.astype(dtype)
    if array.dtype.kind in "biu" and dtype.kind in "biu" and (array.astype(dtype) == array).all():
        return array.astype(dtype)
    return None
