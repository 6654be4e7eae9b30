"""The windows that convolutions and pools slide over a tensor of (N, C, spatial axes)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tdq.arrays.convert import Array
from tdq.store.layer import Window


def spans_of(window: Window) -> list[int]:
    return [(k - 1) * d + 1 for k, d in zip(window.kernel, window.dilation, strict=True)]


def slide(values: Array, window: Window, fill: Any, overhang_fill: Any = None) -> Array:
    """A view of (N, C, output axes, kernel axes). With `ceil_mode`, windows may overhang."""
    rank, spans = len(window.kernel), spans_of(window)
    if values.ndim != rank + 2:
        raise ValueError(f"the input is {values.shape}, but the kernel is {window.kernel}")
    before, after = window.padding[:rank], window.padding[rank:]
    padded = _padded(values, list(zip(before, after, strict=True)), fill)
    if any(extent < span for extent, span in zip(padded.shape[2:], spans, strict=True)):
        raise ValueError(f"the input {values.shape} is smaller than the kernel {window.kernel}")
    if window.ceil_mode:
        overhangs = []
        for extent, span, stride, end in zip(
            padded.shape[2:], spans, window.stride, after, strict=True
        ):
            overhang = -(extent - span) % stride
            starts_inside = extent + overhang - span < extent - end
            overhangs.append((0, overhang if starts_inside else 0))
        padded = _padded(padded, overhangs, fill if overhang_fill is None else overhang_fill)
    every = sliding_window_view(padded, spans, tuple(range(2, 2 + rank)))
    steps = (slice(None, None, step) for step in (1, 1, *window.stride, *window.dilation))
    return np.asarray(every[tuple(steps)])


def taps(windows: Array, window: Window) -> Iterator[Array]:
    """What each place of the kernel sees, in row-major order."""
    return (windows[(..., *place)] for place in np.ndindex(window.kernel))


def _padded(values: Array, widths: list[tuple[int, int]], fill: Any) -> Array:
    if not np.any(widths):
        return values
    return np.pad(values, [(0, 0), (0, 0), *widths], constant_values=fill)
