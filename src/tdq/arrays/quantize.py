"""Reals to integers, and back."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from tdq import _core
from tdq.arrays.convert import Array, as_array, as_floats, as_output, dtype_named
from tdq.arrays.layout import Layout, native_layout, stored, unpack
from tdq.arrays.scales import given_scales
from tdq.arrays.scheme import NonFinite, Rounding, Scheme, saturates
from tdq.arrays.value import extents, small

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_OPTIONS = list(Scheme.__dataclass_fields__)[1:]


class Quantized:
    """Integers with their scales (float32) and zero points (int32).

    `data` is in `layout`, and `shape` is the logical one. `np.asarray(q)` is `q.data`.
    """

    __slots__ = ("_dtype", "data", "layout", "scale", "scheme", "shape", "zero_point")

    def __init__(
        self,
        data: Array,
        scale: Any,
        zero_point: Any,
        scheme: Scheme,
        shape: tuple[int, ...],
        layout: Layout | None = None,
        dtype: np.dtype[Any] | None = None,
    ) -> None:
        self.data = data
        self.scale = scale
        self.zero_point = zero_point
        self.scheme = scheme
        self.shape = shape
        self.layout = layout
        self._dtype = dtype  # of one value, where the scheme does not say

    def dequantize(self, *, out: Any = None) -> Array:
        """float32 in the logical shape, without padding."""
        scheme = self.scheme
        scale, zero_point = given_scales(self.scale, self.zero_point, scheme, self.shape)
        integers = stored(self.data, self.layout, self.shape, self.dtype, scheme.packed)
        return _core.dequantize(integers, scheme._native, scale, zero_point, as_output(out))

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of one value, also where `data` is plain bytes."""
        return self.scheme._native.dtype if self._dtype is None else self._dtype

    def integers(self) -> Array:
        """The integers in the logical shape, one to an element."""
        if self.scheme.packed:
            bare = Scheme(4, packed=True)
            return (
                Quantized(self.data, 1, 0, bare, self.shape, self.layout, self.dtype)
                .dequantize()
                .astype(self.dtype)
            )
        return (
            self.data
            if self.layout is None
            else unpack(self.data, self.layout, self.shape, self.dtype)
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is None:
            return np.asarray(self.data, dtype)
        return np.array(self.data, dtype, copy=copy)

    def __repr__(self) -> str:
        scales = f"scale={self.scale!s}, zero_point={self.zero_point}"
        if np.ndim(self.scale):
            scales = f"scales of shape {self.scale.shape}"
        return f"Quantized({self.data.dtype} {self.data.shape}, {scales})"


def quantize(
    x: Any,
    bits: int | Scheme = 8,
    *,
    axis: int | None = None,
    group_size: int | None = None,
    signed: bool = True,
    symmetric: bool = True,
    power_of_two: bool = False,
    packed: bool = False,
    rounding: Rounding | str = "half_even",
    nonfinite: NonFinite = "raise",
    scale: Any = None,
    zero_point: Any = None,
    layout: Layout | None = None,
    out: Any = None,
) -> Quantized:
    """Round and saturate a float tensor to integers, in one step with any `layout`.

    The options up to `nonfinite` are the fields of a `Scheme`, which may stand in place of `bits`.
    Without `scale`, scales and zero points are derived from the values.
    """
    options = (axis, group_size, signed, symmetric, power_of_two, packed, rounding, nonfinite)
    # Looking a scheme up by all its fields takes a tenth of a small call.
    is_plain = axis is None and options == _DEFAULTS
    if is_plain and type(bits) is int:
        scheme = _plain_scheme(bits)
    else:
        scheme = bits if is_plain and type(bits) is Scheme else _scheme_of(bits, *options)
    array = x if type(x) is ndarray and x.dtype.isnative else as_floats(x)
    native = scheme._native
    where = None if layout is None else native_layout(layout)
    target = None if out is None else as_output(out)
    if scale is not None:
        scale, given = given_scales(scale, zero_point, scheme, array.shape)
        data = _core.quantize_given(array, native, where, target, scale, given)
        zero_point = _zero_points(scheme, scale.shape) if given is None else given
        return Quantized(data, _own(scale), _own(zero_point), scheme, array.shape, layout)
    if zero_point is not None:
        raise ValueError("zero_point is given without a scale: give both, or neither")
    if scheme.axis is None:
        data, scale, zero_point = _core.quantize_per_tensor(array, native, where, target)
    else:
        scale = np.empty(native.scale_shape(array.shape), np.float32)
        zero_point = _zero_points(scheme, scale.shape)
        room = None if scheme.symmetric else zero_point
        data = _core.quantize_deriving(array, native, where, target, scale, room)
    return Quantized(data, scale, zero_point, scheme, array.shape, layout, None)


_DEFAULTS = itemgetter(*_OPTIONS)(quantize.__kwdefaults__ or {})


def dequantize(
    data: Any,
    scale: Any,
    zero_point: Any = 0,
    *,
    axis: int | None = None,
    group_size: int | None = None,
    layout: Layout | None = None,
    shape: Sequence[int] | None = None,
    out: Any = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """`(data - zero_point) * scale` as float32, from int8, uint8, int16, uint16 or int32.

    Data in a `layout` needs the logical `shape`. So do plain bytes, whose `dtype` says what they
    hold: one of those above, or "int4" or "uint4" for packed values.
    """
    array = as_array(data)
    is_packed = isinstance(dtype, str) and dtype in ("int4", "uint4")
    if is_packed:
        element = np.dtype(np.int8 if dtype == "int4" else np.uint8)
    else:
        element = array.dtype if dtype is None else dtype_named(dtype)
    if array.dtype not in (element, np.uint8):
        raise TypeError(f"the data is {array.dtype}, but must be {element} or plain bytes")
    if shape is None and (layout is not None or is_packed or element != array.dtype):
        raise ValueError(
            "data that is laid out, packed or plain bytes needs shape=, the logical one"
        )
    scheme = _scheme_of(4, axis, group_size, True, True, False, is_packed, "half_even", "raise")
    logical = array.shape if shape is None else extents(shape)
    return Quantized(array, scale, zero_point, scheme, logical, layout, element).dequantize(out=out)


def absmax(x: Any, axis: int | None = None, *, nonfinite: NonFinite = "raise") -> Any:
    """The largest magnitude as a float32: of the tensor, or of each index of `axis`."""
    return _core.absmax(as_floats(x), small("axis", axis), saturates(nonfinite))[()]


def _scheme_of(bits: int | Scheme, *values: Any) -> Scheme:
    try:
        return _known_scheme(bits, *values)
    except TypeError:
        pass  # A list is no key, and Scheme says better what is wrong with one.
    return _known_scheme.__wrapped__(bits, *values)


@lru_cache(maxsize=256, typed=True)
def _known_scheme(bits: int | Scheme, *values: Any) -> Scheme:
    fields = dict(zip(_OPTIONS, values, strict=True))
    if not isinstance(bits, Scheme):
        return Scheme(bits, **fields)
    if Scheme(4, **fields) != Scheme(4):
        raise TypeError("a Scheme already has axis, rounding and the like: set them there")
    return bits


@cache
def _plain_scheme(bits: int) -> Scheme:
    return Scheme(bits)


def _zero_points(scheme: Scheme, shape: tuple[int, ...]) -> Array:
    default = scheme._native.default_zero_point
    return np.full(shape, default, np.int32) if default else np.zeros(shape, np.int32)


def _own(values: Array) -> Any:
    """A copy, which is a scalar where there is no axis."""
    return values.copy() if values.ndim else values[()]
