"""How one tensor differs from another."""

from typing import Any, NamedTuple

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, as_array, complex_parts, is_kernel_float, is_narrow
from tdq.arrays.layout import Layout, stored
from tdq.arrays.quantize import Quantized
from tdq.arrays.scales import given_scales


class LaidOut(NamedTuple):
    """A tensor as it lies in a buffer, to be measured without unpacking it."""

    buffer: Array
    layout: Layout | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    packed: bool = False


type _Side = Array | LaidOut | Quantized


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
    golden, actual = _as_side(golden), _as_side(actual)
    if isinstance(golden, Quantized) and not _is_floats(actual):
        golden = golden.dequantize()
    if isinstance(actual, Quantized) and not _is_floats(golden):
        actual = actual.dequantize()
    job = (_native(golden), _native(actual), atol, rtol)
    quantized = golden if isinstance(golden, Quantized) else actual
    if isinstance(quantized, Quantized):
        scheme = quantized.scheme
        scales = given_scales(quantized.scale, quantized.zero_point, scheme, quantized.shape)
        found = _core.measure_quantized_error(*job, scheme._native, *scales)
    else:
        found = _core.measure_error(*job)
    first = None
    if found.mismatches:
        shape = golden.shape
        first = tuple(map(int, np.unravel_index(found.first_mismatch, shape))) if shape else ()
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


def _as_side(given: Any) -> _Side:
    if isinstance(given, (Quantized, LaidOut)):
        return given
    array = as_array(given)
    if array.dtype.kind == "c":
        return complex_parts(array)
    return array.astype(np.float32) if is_narrow(array.dtype) else array


def _is_floats(side: _Side) -> bool:
    return not isinstance(side, Quantized) and is_kernel_float(side.dtype)


def _native(side: _Side) -> _core.Stored:
    if isinstance(side, Quantized):
        return stored(*integers_of(side))
    return stored(*side) if isinstance(side, LaidOut) else _core.Stored(side)
