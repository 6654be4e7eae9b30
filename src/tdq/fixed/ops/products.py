"""Conv, Gemm and MatMul. Sums of whole numbers are exact in floats, so BLAS does the work."""

import math
from typing import Any

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.requantize import Factor, split_factor
from tdq.fixed.ops.job import Job, Outcome, along, centred
from tdq.fixed.ops.windows import slide
from tdq.store.tensor import Integers

_PATCH_BYTES = 8 << 20  # of windows that are laid out as columns at once
_INT32 = np.iinfo(np.int32)


def convolve(job: Job) -> Outcome:
    x, weight = job.operands[:2]
    window = job.layer.window
    assert window is not None
    groups, rank = window.groups, len(window.kernel)
    if x.array.shape[1:2] != (weight.array.shape[1] * groups,):
        raise ValueError(f"the input {x.array.shape} does not fit the weight {weight.array.shape}")
    depth = math.prod(weight.array.shape[1:])
    real, bound = _exact_dtype(x, weight, depth)
    rows = centred(weight, real).reshape(groups, -1, depth)
    windows = slide(centred(x, real), window, (job.layer.pad_value or 0) - int(x.zero_point))
    extents = windows.shape[2 : 2 + rank]
    sums = np.empty((len(windows), len(weight.array), *extents), _dtype_for(job, bound))
    line_bytes = groups * depth * math.prod(extents[1:]) * rows.itemsize
    lines = max(_PATCH_BYTES // max(line_bytes, 1), 1)
    kernel_first = (0, *range(1 + rank, 1 + 2 * rank), *range(1, 1 + rank))
    for sample, out in zip(windows, sums, strict=True):
        for first in range(0, extents[0], lines):
            part = out[:, first : first + lines]
            patches = sample[:, first : first + lines].transpose(kernel_first)
            columns = np.ascontiguousarray(patches).reshape(groups, depth, -1)
            part[...] = (rows @ columns).reshape(part.shape)
    return _finish(job, sums, axis=1)


def multiply_matrices(job: Job) -> Outcome:
    a, b = job.operands[:2]
    real, bound = _exact_dtype(a, b, a.array.shape[-1])
    right = centred(b, real)
    product = centred(a, real) @ (right.T if job.layer.transposed else right)
    return _finish(job, np.asarray(product, _dtype_for(job, bound)), axis=-1)


def product_factor(job: Job) -> Factor:
    """One factor, or one for each output channel."""
    return split_factor(_real_factor(job))


def rescaled(job: Job, sums: Integers) -> Array:
    """The output, from the accumulators."""
    if job.layer.arithmetic != "float64":
        return job.requantize(sums.array, product_factor(job), sums.axis)
    reals = sums.array * along(_real_factor(job), sums)
    whole = np.trunc(reals)
    return job.clamped(whole + np.trunc(2 * (reals - whole)) + job.target.zero_point)


def _real_factor(job: Job) -> Any:
    a, b = job.operands[:2]
    return job.real(a.scale) * job.real(b.scale) / job.real(job.target.scale)


def _exact_dtype(a: Integers, b: Integers, depth: int) -> tuple[type[np.floating[Any]], int]:
    """The float type that holds every partial sum, and a bound on those sums."""
    bound = depth * _reach(a) * _reach(b)
    if bound > 1 << 53:
        raise ValueError(f"its sums of {depth} products could pass 2^53, which is the limit")
    return np.float32 if bound <= 1 << 24 else np.float64, bound


def _reach(integers: Integers) -> int:
    limits, zero_points = np.iinfo(integers.array.dtype), np.asarray(integers.zero_point, np.int64)
    return int(max(limits.max - zero_points.min(), zero_points.max() - limits.min))


def _is_wide(job: Job) -> bool:
    return any(operand.array.itemsize > 1 for operand in job.operands[:2])


def _dtype_for(job: Job, bound: int) -> type[np.signedinteger[Any]]:
    biases = (int(np.abs(bias.array, dtype=np.int64).max(initial=0)) for bias in job.operands[2:])
    return np.int64 if _is_wide(job) or bound + sum(biases) > _INT32.max else np.int32


def _finish(job: Job, sums: Array, axis: int) -> Outcome:
    a, b, *bias = job.operands
    if bias:
        sums += bias[0].array.reshape(-1, *[1] * (sums.ndim - 1 - axis % sums.ndim))
    overflows = 0
    if sums.dtype == np.int64 and not _is_wide(job):
        saturated = np.clip(sums, _INT32.min, _INT32.max).astype(np.int32)
        sums, overflows = saturated, int(np.count_nonzero(saturated != sums))
    channels = axis % sums.ndim if np.ndim(b.scale) else None
    meaning = Integers(sums, np.float32(a.scale) * b.scale, np.int32(0), channels)
    return Outcome(rescaled(job, meaning), (product_factor(job),), meaning, overflows=overflows)
