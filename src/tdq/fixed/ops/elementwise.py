"""Add, Mul, Concat, and changes of scale. Each follows the kernel that its arithmetic is named for,
down to the precision in which that works out a factor."""

from typing import Any

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.requantize import split_factor
from tdq.fixed.ops.job import Encoding, Job, Outcome, centred, reals_of
from tdq.store.tensor import Integers


def add(job: Job) -> Outcome:
    return _add_in_float32(job) if job.is_float32 else _add_in_fixed_point(job)


def multiply(job: Job) -> Outcome:
    a, b = job.operands
    factor = job.real(a.scale) * job.real(b.scale) / job.real(job.target.scale)
    fits = all(
        x.array.itemsize == 1 or (x.array.dtype.kind == "i" and not x.zero_point) for x in (a, b)
    )
    wide = np.int32 if fits else np.int64
    products = np.asarray(centred(a, wide) * centred(b, wide))
    if job.is_float32:
        scaled = products.astype(np.float32) * factor + np.float32(job.target.zero_point)
        output = job.clamped(np.rint(scaled))
    else:
        output = job.requantize(products, split_factor(factor))
    meaning = Integers(products, np.float32(a.scale) * np.float32(b.scale), np.int32(0))
    return Outcome(output, (split_factor(factor),), meaning)


def change_scale(job: Job) -> Outcome:
    return converted(job, job.operands[0])


def concatenate(job: Job) -> Outcome:
    parts = [converted(job, operand) for operand in job.operands]
    joined = np.concatenate([part.output for part in parts], job.layer.axes[0])
    return Outcome(joined, tuple(part.factors[0] for part in parts))


def converted(job: Job, source: Integers) -> Outcome:
    """The same values in the job's own encoding."""
    factor = split_factor(job.real(source.scale) / job.real(job.target.scale))
    if Encoding.of(source) == job.target:
        output = job.clamped(source.array)
    elif job.is_float32:
        output = job.clamped(job.target.quantize(reals_of(source)))
    else:
        output = job.requantize(centred(source), factor)
    return Outcome(output, (factor,))


def _add_in_fixed_point(job: Job) -> Outcome:
    """Both sides gain fraction bits, and are brought to a common scale that leaves room to add."""
    left_shift = 20 if all(operand.array.itemsize == 1 for operand in job.operands) else 15
    common = 2 * max(float(operand.scale) for operand in job.operands)
    factors = [split_factor(float(operand.scale) / common) for operand in job.operands]
    a, b = (
        job.rescale(np.asarray(centred(operand) << left_shift), factor)
        for operand, factor in zip(job.operands, factors, strict=True)
    )
    factors.append(split_factor(common / (2**left_shift * float(job.target.scale))))
    sums = Integers(np.asarray(a + b), np.float32(common / 2**left_shift), np.int32(0))
    return Outcome(job.requantize(sums.array, factors[2]), tuple(factors), sums, left_shift)


def _add_in_float32(job: Job) -> Outcome:
    a, b = job.operands
    factors = tuple(np.float32(operand.scale) / job.target.scale for operand in (a, b))
    order = (1, 0) if _is_repeated(a.array, b.array) else (0, 1)
    (outer, first), (inner, second) = ((job.operands[i], factors[i]) for i in order)
    offsets = _fused(outer.zero_point, first, second * np.float32(inner.zero_point))
    rest = _fused(inner.array, second, np.float32(job.target.zero_point) - offsets)
    return Outcome(
        job.clamped(np.rint(_fused(outer.array, first, rest))), tuple(map(split_factor, factors))
    )


def _is_repeated(a: Array, b: Array) -> bool:
    """Whether `a` is broadcast along the innermost axis. ONNX Runtime then adds it first."""
    shapes = ([*[1] * (max(a.ndim, b.ndim) - x.ndim), *x.shape][::-1] for x in (a, b))
    return next(
        (ours == 1 for ours, theirs in zip(*shapes, strict=True) if ours * theirs > 1), True
    )


def _fused(integers: Any, factor: np.float32, addend: Any) -> Any:
    """A fused multiply-add. The product is exact in float64."""
    return (np.asarray(integers, np.float64) * float(factor) + addend).astype(np.float32)
