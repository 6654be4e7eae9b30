"""Scales and zero points as a caller gives them, made into the arrays that the core takes."""

from typing import Any

import numpy as np

from tdq.arrays.convert import Array, as_array
from tdq.arrays.layout import contiguous
from tdq.arrays.scheme import Scheme

_FLOAT32, _INT32 = np.dtype(np.float32), np.dtype(np.int32)
# Converting with care takes longer than a small tensor does, and these numbers need none.
_PLAIN_SCALES, _PLAIN_ZERO_POINTS = (float, np.float32, np.float64), (int, np.int32)
_MOST_PLAIN = 1 << 30


def given_scales(
    scale: Any, zero_point: Any, scheme: Scheme, tensor_shape: tuple[int, ...]
) -> tuple[Array, Array | None]:
    shape = () if scheme.axis is None else scheme._native.scale_shape(tensor_shape)
    scales = _fitted("scale", _as_scales(scale), shape)
    if zero_point is None:
        return scales, None
    return scales, _fitted("zero_point", _as_zero_points(zero_point), shape)


def _as_scales(scale: Any) -> Array:
    if type(scale) in _PLAIN_SCALES and abs(float(scale)) < _MOST_PLAIN:
        return np.array(scale, _FLOAT32)
    given = as_array(scale)
    if given.dtype == _FLOAT32:
        return given
    if given.dtype.kind in "OUSc":
        raise TypeError(f"scale is {scale!r}, but must be real numbers")
    with np.errstate(over="ignore"):  # the core refuses what overflows
        return given.astype(_FLOAT32)


def _as_zero_points(zero_point: Any) -> Array:
    if type(zero_point) in _PLAIN_ZERO_POINTS and abs(int(zero_point)) < _MOST_PLAIN:
        return np.array(zero_point, _INT32)
    given = as_array(zero_point)
    if given.dtype == _INT32:
        return given
    with np.errstate(invalid="ignore"):
        integers = given.astype(_INT32)
    if not (integers == given).all():
        raise ValueError(f"zero_point is {zero_point!r}, but must be integers that fit the data")
    return integers


def _fitted(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    """One value for all, or one for each scale."""
    if values.shape == shape:
        return contiguous(values) if shape else values
    if values.size == 1:
        return np.full(shape, values.reshape(()), values.dtype)
    needed = f"this axis needs {shape}" if shape else "there is no axis= for them to follow"
    raise ValueError(f"{name} has the shape {values.shape}, but {needed}")
