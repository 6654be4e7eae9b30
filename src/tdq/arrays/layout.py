"""Where each element of a tensor lies in a buffer."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, as_array, as_output, dtype_named, is_narrow
from tdq.arrays.value import Value, extents, whole

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@dataclass(frozen=True, repr=False, kw_only=True)
class Layout(Value):
    """The tensor's axes, one capital letter each, then their order in memory, such as "NCHW16c".

    `align` pads axes to multiples of elements. `row_bytes` pads the innermost axis to a multiple of
    its last entry plus one of its entries. `strides` instead gives each of `axes` a byte stride.
    `size` is the whole buffer in bytes, and `size_multiple` rounds that up. Padding holds `fill`.
    """

    axes: str = field(kw_only=False)
    order: str | None = field(default=None, kw_only=False)
    align: Mapping[str, int] | None = None
    row_bytes: Sequence[int] | None = None
    strides: Sequence[int] | None = None
    size: int | None = None
    size_multiple: int = 1
    fill: float = 0

    def __post_init__(self) -> None:
        order = self.axes if self.order is None else self.order
        for letters in (self.axes, order):
            if not isinstance(letters, str) or not re.fullmatch("[A-Za-z0-9]*", letters):
                raise ValueError(f"a layout is spelled as in 'NCHW' or 'NCHW16c', not {letters!r}")
        if not isinstance(self.align or {}, Mapping):
            raise TypeError(f'align is {self.align!r}, but must be such as {{"C": 8}}')
        for axis in self.align or {}:
            if axis not in tuple(self.axes):
                raise ValueError(f"align names {axis!r}, but the axes are {self.axes!r}")
        if not math.isfinite(self.fill):
            raise ValueError(f"fill is {self.fill}, but must be finite")
        align = {axis: whole("an alignment", n, 1) for axis, n in (self.align or {}).items()}
        self._settle(
            order=order,
            align=dict(sorted(align.items())) or None,
            row_bytes=_byte_counts("a step of row_bytes", self.row_bytes),
            strides=_byte_counts("a stride", self.strides),
            size=None if self.size is None else whole("size", self.size, 1),
            size_multiple=whole("size_multiple", self.size_multiple, 1),
            fill=float(self.fill),
        )
        self._native  # noqa: B018 (the core checks the rest)

    def __hash__(self) -> int:
        return hash((self.axes, self.order))

    def nbytes(self, shape: Sequence[int], dtype: DTypeLike) -> int:
        """The size of the buffer that holds a tensor of this shape and dtype."""
        return _core.measure(self._native, extents(shape), _movable(dtype_named(dtype), self))[1]

    def padded_shape(self, shape: Sequence[int], dtype: DTypeLike) -> tuple[int, ...]:
        """The buffer's shape in elements. It is flat with `strides` or a total size."""
        element = _movable(dtype_named(dtype), self)
        padded, size = _core.measure(self._native, extents(shape), element)
        return (size // element.itemsize,) if padded is None else padded

    def unpadded(self) -> Layout:
        """The same order of axes, without blocks or padding."""
        order = [axis for axis in self.order or "" if axis.isupper()]
        if self.strides is not None:
            strides = dict(zip(self.axes, self.strides, strict=True))
            order.sort(key=lambda axis: -strides[axis])
        return Layout(self.axes, "".join(order))

    @cached_property
    def _native(self) -> _core.Layout:
        return _core.Layout(
            self.axes,
            self.order or "",
            dict(self.align or {}),
            self.row_bytes or (),
            self.strides or (),
            self.size or 0,
            self.size_multiple,
            self.fill,
        )


def pack(x: Any, layout: Layout, *, out: Any = None) -> Array:
    """The padded array, or flat bytes for a layout with `strides` or a total size."""
    array = as_array(x)
    native = native_layout(layout)
    if not is_narrow(array.dtype):
        return _core.pack(array, native, as_output(out))
    target = as_output(out)
    if target is not None and target.dtype == array.dtype:
        target = target.view(np.uint8)
    return _core.pack(array.view(_movable(array.dtype, layout)), native, target).view(array.dtype)


def unpack(
    buffer: Any, layout: Layout, shape: Sequence[int], dtype: DTypeLike | None = None
) -> Array:
    """The logical tensor of this shape. `dtype` is needed where the buffer is plain bytes."""
    source = contiguous(as_array(buffer))
    wanted = source.dtype if dtype is None else dtype_named(dtype)
    if source.dtype not in (wanted, np.uint8):
        raise TypeError(f"the buffer is {source.dtype}, but must be {wanted} or plain bytes")
    logical = extents(shape)
    return _core.unpack(source, native_layout(layout), logical, _movable(wanted, layout)).view(
        wanted
    )


def usual_axes(rank: int, channels_last: bool = False) -> str:
    """Letters for the axes of an activation that has none."""
    images = ("HWC", "NHWC", "NDHWC") if channels_last else ("CHW", "NCHW", "NCDHW")
    return ("", "C", "NC", *images)[rank] if rank <= 5 else "ABCDEFGIJKLMNOPQ"[:rank]


def contiguous(array: Array) -> Array:
    """The array itself if it is C-contiguous, or else a copy that is."""
    if array.flags.c_contiguous:
        return array
    return _core.pack(array.view(_movable(array.dtype, None)), None, None).view(array.dtype)


def stored(
    data: Array, layout: Layout | None, shape: tuple[int, ...], dtype: np.dtype[Any], packed: bool
) -> _core.Stored:
    """A tensor for the core to read where it lies."""
    if layout is None and not packed and (data.dtype, data.shape) == (dtype, shape):
        return _core.Stored(data)
    return _core.Stored(contiguous(data), native_layout(layout), shape, dtype, packed)


def native_layout(layout: Layout | None) -> _core.Layout | None:
    if layout is None:
        return None
    if not isinstance(layout, Layout):
        raise TypeError(f'layout is {layout!r}, but must be such as tdq.Layout("NCHW", "NHWC")')
    return layout._native


def _movable(dtype: np.dtype[Any], layout: Layout | None) -> np.dtype[Any]:
    """The core moves 8-bit floats as bytes."""
    if not is_narrow(dtype):
        return dtype
    if layout is not None and layout.fill != 0:
        raise ValueError(f"the layout's fill is {layout.fill:g}, but {dtype} is padded with 0 only")
    return np.dtype(np.uint8)


def _byte_counts(name: str, values: Sequence[int] | None) -> tuple[int, ...] | None:
    return None if values is None else tuple(whole(name, value, 1) for value in values)
