"""Passes integers from one stage to the next, without making floats of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.quantize import Quantized
from tdq.arrays.scheme import Scheme
from tdq.fixed.lowering import Lowered
from tdq.fixed.ops import execute
from tdq.fixed.ops.job import Encoding, Job
from tdq.store.layer import Layer
from tdq.store.tensor import Integers


def as_quantized(x: Integers) -> Quantized:
    dtype = x.array.dtype
    bits, signed = min(8 * dtype.itemsize, 16), dtype.kind == "i"
    scheme = Scheme(bits, axis=x.axis, group_size=x.group_size, signed=signed, symmetric=False)
    return Quantized(x.array, x.scale, x.zero_point, scheme, x.array.shape, dtype=dtype)


def taken_over(lowered: Lowered, given: Mapping[str, Any]) -> dict[str, Any]:
    """Each `Quantized` as the integers that the layers read, in place of a float that they would be
    made from. Where its scale is not theirs, it is requantized in their arithmetic."""
    values = dict(given)
    for name, value in given.items():
        if not isinstance(value, Quantized):
            continue
        del values[name]
        wanted = first_readers(lowered, name)
        if np.ndim(value.scale) or not all(wanted.values()):
            raise ValueError(
                f"{name} is not read by integer layers alone, or has several scales: give its "
                ".dequantize() or its .integers()"
            )
        source = Integers(value.integers(), value.scale, value.zero_point)
        values |= {name: _requantized(source, *how) for name, how in wanted.items() if how}
    return values


def first_readers(lowered: Lowered, name: str) -> dict[str, tuple[Layer, Encoding] | None]:
    """The integers that an input is or becomes, each with a layer that reads it, if one does."""
    if wanted := _wanted(lowered, name):
        return {name: wanted}
    return {
        node.output[0]: _wanted(lowered, node.output[0]) for node in lowered.graph.readers()[name]
    }


def _wanted(lowered: Lowered, name: str) -> tuple[Layer, Encoding] | None:
    for step in lowered.steps.values():
        if name in step.layer.inputs:
            return step.layer, Encoding.of(step.operands[step.layer.inputs.index(name)])
    return None


def _requantized(source: Integers, reader: Layer, target: Encoding) -> Array:
    limits = np.iinfo(target.dtype)
    layer = Layer("Requantize", reader.name, reader.arithmetic, clamp=(limits.min, limits.max))
    return execute(Job(layer, [source], target)).output
