"""MaxPool, AveragePool, and means over whole axes."""

import math
from functools import reduce

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.requantize import Factor, split_factor
from tdq.fixed.ops.elementwise import converted
from tdq.fixed.ops.job import Job, Outcome, centred, reals_of
from tdq.fixed.ops.windows import slide, taps
from tdq.store.layer import Window
from tdq.store.tensor import Integers


def max_pool(job: Job) -> Outcome:
    (x,), window = job.operands, _window_of(job)
    windows = slide(x.array, window, np.iinfo(x.array.dtype).min)
    return converted(job, x._replace(array=reduce(np.maximum, taps(windows, window))))


def average_pool(job: Job) -> Outcome:
    """In fixed point, the rounded mean of the integers as they are, and then a change of scale."""
    (x,), window = job.operands, _window_of(job)
    present = np.ones((1, 1, *x.array.shape[2:]), np.int32)
    counts = np.maximum(_sums(present, window, int(window.counts_padding)), 1)
    if job.is_float32 and window.kernel == x.array.shape[2:] and not any(window.padding):
        return _mean(job, tuple(range(2, x.array.ndim)), keeps_axes=True)
    if job.is_float32:
        means = _sums(reals_of(x), window, 0) / counts.astype(np.float32)
        return Outcome(
            job.clamped(np.rint(means / job.target.scale + np.float32(job.target.zero_point)))
        )
    sums = _sums(x.array.astype(np.int32), window, x.zero_point if window.counts_padding else 0)
    means = np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)
    return converted(job, x._replace(array=means.astype(x.array.dtype)))


def mean(job: Job) -> Outcome:
    return _mean(job, job.layer.axes, job.layer.keeps_axes)


def _mean(job: Job, axes: tuple[int, ...], keeps_axes: bool) -> Outcome:
    (x,) = job.operands
    count = max(math.prod(x.array.shape[axis] for axis in axes), 1)
    fits = count << 8 * x.array.itemsize <= 1 << 31
    sums = centred(x).sum(axes, np.int32 if fits else np.int64, keepdims=True)
    sums = sums if keeps_axes else sums.squeeze(axes)
    if job.is_float32:
        factor = split_factor(np.float32(x.scale) / (job.target.scale * np.float32(count)))
    else:  # the multiplier is divided by the count after it was rounded
        multiplier, shift = map(int, split_factor(float(x.scale) / float(job.target.scale)))
        room = min(count.bit_length() - 1, 31 + shift)
        factor = Factor((multiplier << room) // count, shift - room)
    meaning = Integers(sums, np.float32(x.scale), np.int32(0))
    return Outcome(job.requantize(sums, factor), (factor,), meaning)


def _window_of(job: Job) -> Window:
    assert job.layer.window is not None
    return job.layer.window


def _sums(values: Array, window: Window, fill: int) -> Array:
    return reduce(np.add, taps(slide(values, window, fill, 0), window))
