"""Passes integers from one stage to the next, without making floats of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.quantize import Quantized
from tdq.arrays.scheme import Scheme
from tdq.fixed.lowering import Lowered
from tdq.fixed.ops import execute
from tdq.fixed.ops.job import Encoding, Job
from tdq.fixed.qdq import QUANTIZE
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
        wanted = integers_for(lowered, name)
        if np.ndim(value.scale) or not wanted or not all(wanted.values()):
            raise ValueError(
                f"{name} is not read by quantizers alone, or has several scales: give its "
                ".dequantize() or its .integers()"
            )
        source = Integers(value.integers(), value.scale, value.zero_point)
        for stored, target in wanted.items():
            assert target is not None
            values[stored] = _requantized(lowered, stored, source, target)
    return values


def integers_for(lowered: Lowered, name: str) -> dict[str, Encoding | None]:
    """The integers that an input is or becomes. None stands for a reader that is no quantizer."""
    if name in lowered.encodings:
        return {name: lowered.encodings[name]}
    return {
        node.output[0]: lowered.encodings.get(node.output[0]) if node.op_type == QUANTIZE else None
        for node in lowered.graph.readers()[name]
    }


def _requantized(lowered: Lowered, name: str, source: Integers, target: Encoding) -> Array:
    """In the arithmetic of the layer that reads it, or else of the first that can rescale."""
    layers = [step.layer for step in lowered.steps.values() if step.layer.arithmetic != "float64"]
    layers.sort(key=lambda layer: name not in layer.inputs)
    arithmetic = layers[0].arithmetic if layers else "double_round"
    limits = np.iinfo(target.dtype)
    layer = Layer("Requantize", name, arithmetic, clamp=(limits.min, limits.max))
    return execute(Job(layer, [source], target)).output
