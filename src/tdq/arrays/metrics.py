"""How one tensor differs from another."""

from typing import Any, NamedTuple

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, as_array, complex_parts, is_kernel_float, is_narrow
from tdq.arrays.layout import Layout, stored
from tdq.arrays.quantize import Quantized, given_scales


class LaidOut(NamedTuple):
    """A tensor as it lies in a buffer, to be measured without unpacking it."""

    buffer: Array
    layout: Layout | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    packed: bool = False


class Error(NamedTuple):
    """`first_mismatch` is an index of the logical tensor. `sqnr` is in dB."""

    count: int  # type: ignore[assignment]
    mismatches: int
    nonfinite_mismatches: int
    first_mismatch: tuple[int, ...] | None
    max_error: float
    mean_error: float
    rmse: float
    cosine: float
    sqnr: float


def measure_error(golden: Any, actual: Any, *, atol: float = 0.0, rtol: float = 0.0) -> Error:
    """Compare two tensors of one shape in one pass. Either may be a `Quantized`.

    Finite values match if they differ by at most `atol + rtol * abs(golden)`, and NaN equals only
    NaN. A `Quantized` counts as its dequantized values.
    """
    sides = [
        side if isinstance(side, (Quantized, LaidOut)) else _real(as_array(side))
        for side in (golden, actual)
    ]
    for index, side in enumerate(sides):
        other = sides[1 - index]
        if isinstance(side, Quantized) and (
            isinstance(other, Quantized) or not is_kernel_float(other.dtype)
        ):
            sides[index] = side.dequantize()
    natives = [_native(side) for side in sides]
    quantized = next((side for side in sides if isinstance(side, Quantized)), None)
    if quantized is None:
        found = _core.measure_error(natives[0], natives[1], atol, rtol)
    else:
        scheme = quantized.scheme._native
        scales = given_scales(
            quantized.scale, quantized.zero_point, scheme.scale_shape(quantized.shape)
        )
        found = _core.measure_quantized_error(natives[0], natives[1], atol, rtol, scheme, *scales)
    first = None
    if found.mismatches:
        first = (
            tuple(map(int, np.unravel_index(found.first_mismatch, sides[0].shape)))
            if sides[0].shape
            else ()
        )
    return Error(
        found.count,
        found.mismatches,
        found.nonfinite_mismatches,
        first,
        found.max_error,
        found.mean_error,
        found.rmse,
        found.cosine,
        found.sqnr,
    )


def integers_of(quantized: Quantized) -> LaidOut:
    """The stored integers, without their meaning."""
    return LaidOut(
        quantized.data, quantized.layout, quantized.shape, quantized.dtype, quantized.scheme.packed
    )


def _real(array: Array) -> Array:
    if array.dtype.kind == "c":
        return complex_parts(array)
    return array.astype(np.float32) if is_narrow(array.dtype) else array


def _native(side: Array | LaidOut | Quantized) -> _core.Stored:
    if isinstance(side, Quantized):
        return stored(*integers_of(side))
    return stored(*side) if isinstance(side, LaidOut) else _core.Stored(side)
