"""Slow, obvious NumPy versions of the kernels. They share no code with tdq."""

import re

import ml_dtypes
import numpy as np

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16, np.float64]
RULES = {
    "half_even": np.rint,
    "half_away": lambda v: np.sign(v) * np.floor(np.abs(v) + 0.5),
    "half_up": lambda v: np.where(v - np.floor(v) >= 0.5, np.floor(v) + 1, np.floor(v)),
    "floor": np.floor,
    "trunc": np.trunc,
}


def limits(scheme):
    low = -(2 ** (scheme.bits - 1)) if scheme.signed else 0
    return low, low + 2**scheme.bits - 1


def widened(x, scheme):
    with np.errstate(over="ignore"):
        values = x.astype(np.float32)
    if scheme.nonfinite == "saturate":
        extreme = ml_dtypes.finfo(np.float32 if x.dtype == np.float64 else x.dtype).max
        values = np.where(
            np.abs(values) >= np.float32(extreme), np.copysign(np.inf, values), values
        )
    return values.astype(np.float32)


def largest(values, scheme):
    if scheme.axis is None:
        return values.max(initial=0)
    axis = scheme.axis % values.ndim
    if scheme.group_size is None:
        return values.max(tuple(i for i in range(values.ndim) if i != axis), initial=0)
    starts = np.arange(0, values.shape[axis], scheme.group_size)
    return np.maximum(np.maximum.reduceat(values, starts, axis), np.float32(0))


def derive(x, scheme):
    values = widened(x, scheme)
    values = np.where(np.isfinite(values), values, np.float32(0))
    above, below = largest(values, scheme), largest(-values, scheme)
    low, high = limits(scheme)
    width = np.maximum(above, below) if scheme.symmetric else above + below
    scale = width / np.float32(2 ** (scheme.bits - 1) - 1 if scheme.symmetric else high - low)
    scale = np.where(width == 0, np.float32(1), np.maximum(scale, np.finfo(np.float32).tiny))
    if scheme.power_of_two:
        scale = np.exp2(np.ceil(np.log2(scale.astype(np.float64)))).astype(np.float32)
    if scheme.symmetric:
        return scale, np.full(scale.shape, 0 if scheme.signed else 2 ** (scheme.bits - 1))
    return scale, np.rint(np.clip(np.float32(low) + below / scale, low, high)).astype(int)


def spread(values, shape, scheme):
    """Scales or zero points, broadcastable to the tensor."""
    if scheme.axis is None:
        return values
    axis = scheme.axis % len(shape)
    if scheme.group_size is None:
        return np.reshape(values, [shape[axis] if i == axis else 1 for i in range(len(shape))])
    return np.take(values, np.arange(shape[axis]) // scheme.group_size, axis)


def quantize(x, scheme, scale, zero_point):
    scale = spread(np.asarray(scale, np.float32), x.shape, scheme)
    zero_point = spread(np.asarray(zero_point), x.shape, scheme)
    values = widened(x, scheme)
    values = np.where(np.isnan(values), np.float32(0), values)
    rounding = scheme.rounding
    with np.errstate(over="ignore"):
        scaled = values * (np.float32(1) / scale) if rounding.reciprocal else values / scale
    if rounding.zero_point_first:
        scaled, zero_point = scaled + zero_point.astype(np.float32), 0
    rounded = RULES[rounding.rule](np.clip(scaled.astype(np.float64), -1e9, 1e9)) + zero_point
    dtype = f"{'int' if scheme.signed else 'uint'}{8 if scheme.bits <= 8 else 16}"
    return np.asarray(np.clip(rounded, *limits(scheme))).astype(dtype)


def dequantize(q, scheme, scale, zero_point):
    difference = q.astype(np.int64) - spread(np.asarray(zero_point, np.int64), q.shape, scheme)
    return difference.astype(np.float32) * spread(np.asarray(scale, np.float32), q.shape, scheme)


def pack(x, layout):
    """By padding, reshaping and transposing, or by a strided view for byte strides."""
    if layout is None:
        return x
    fill = np.array(layout.fill).astype(x.dtype)
    if layout.strides:
        size = max(n * stride for n, stride in zip(x.shape, layout.strides, strict=True))
        packed = np.full(size // x.itemsize, fill)
        np.ndarray(x.shape, x.dtype, packed, strides=layout.strides)[...] = x
    else:
        packed = blocked(x, layout, fill)
    if not (layout.strides or layout.size or layout.size_multiple > 1):
        return packed
    size = up(max(packed.nbytes, layout.size or 0), layout.size_multiple)
    tail = np.full((size - packed.nbytes) // x.itemsize, fill)
    return np.concatenate([packed.ravel(), tail]).view(np.uint8)


def blocked(x, layout, fill):
    blocks = {a.upper(): int(n) for n, a in re.findall(r"(\d+)([a-z])", layout.order)}
    names, split, padded = [], [], []
    for axis, extent in zip(layout.axes, x.shape, strict=True):
        block = blocks.get(axis, 1)
        padded.append(up(up(extent, (layout.align or {}).get(axis, 1)), block))
        names += [axis, axis.lower()] if axis in blocks else [axis]
        split += [padded[-1] // block, block] if axis in blocks else [padded[-1]]
    order = [names.index(letter) for letter in layout.order if letter.isalpha()]
    packed = grown(x, padded, fill).reshape(split).transpose(order)
    if layout.row_bytes:
        row, period = packed.shape[-1] * x.itemsize, layout.row_bytes[-1]
        fits = [row // period * period + step for step in (0, *layout.row_bytes)]
        row = min(size for size in fits if size >= row)
        packed = grown(packed, (*packed.shape[:-1], row // x.itemsize), fill)
    return packed.copy()


def grown(x, shape, fill):
    result = np.full(shape, fill)
    result[tuple(slice(n) for n in x.shape)] = x
    return result


def up(value, multiple):
    return -(-value // multiple) * multiple


def nibbles(values):
    flat = np.append(values.ravel(), np.zeros(values.size % 2, values.dtype)).view(np.uint8) & 15
    return flat[0::2] | flat[1::2] << 4


def assert_same(actual, expected):
    """The same dtype, shape and bits."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError("equal values with different bits")
