"""From a layer's accumulators to the next layer's integers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, as_array, as_output, dtype_named
from tdq.arrays.value import small, whole

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

KernelArithmetic = Literal["double_round", "single_round", "float32"]

_INT32 = np.iinfo(np.int32)


class Factor(NamedTuple):
    """`multiplier * 2 ** (shift - 31)`, as int32 values or arrays."""

    multiplier: Any
    shift: Any


def split_factor(factor: Any) -> Factor:
    """A real factor, or an array of them, for `requantize`. One below 2^-32 becomes 0."""
    factors = as_array(factor).astype(np.float64)
    multiplier, shift = _core.split_factors(factors.ravel())
    return Factor(multiplier.reshape(factors.shape)[()], shift.reshape(factors.shape)[()])


def requantize(
    accumulators: Any,
    multiplier: Any,
    shift: Any,
    zero_point: int = 0,
    *,
    arithmetic: KernelArithmetic = "double_round",
    axis: int | None = None,
    dtype: DTypeLike = "int8",
    clamp: tuple[int, int] = (_INT32.min, _INT32.max),
    out: Any = None,
) -> Array:
    """Rescale int32 or int64 accumulators, add the zero point, and saturate to `clamp` and `dtype`.

    There is one multiplier and one shift, or one of each for each index of `axis`.
    """
    lowest, highest = clamp
    return _core.requantize(
        as_array(accumulators),
        arithmetic,
        _int32("multiplier", multiplier),
        _int32("shift", shift),
        small("axis", axis),
        int(_int32("zero_point", whole("zero_point", zero_point))[0]),
        max(whole("clamp", lowest), _INT32.min),
        min(whole("clamp", highest), _INT32.max),
        dtype_named(dtype),
        as_output(out),
    )


def _int32(name: str, given: Any) -> Array:
    values = as_array(given).ravel()
    if values.dtype.kind not in "iu" or (values.astype(np.int32) != values).any():
        raise ValueError(f"{name} is {given!r}, but must be integers that fit int32")
    return values.astype(np.int32)
