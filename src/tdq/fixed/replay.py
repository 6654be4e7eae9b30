"""Runs one layer of an integer dump again, on other inputs or with something changed."""

from collections.abc import Mapping

import numpy as np

from tdq.arrays.convert import Array
from tdq.fixed.ops import MOVES, OPS, RESHAPES
from tdq.fixed.ops.job import Encoding, Job
from tdq.store.entry import Entry
from tdq.store.reader import Dump
from tdq.store.tensor import Integers


def integers_of(dump: Dump, name: str) -> Integers | None:
    """None for a tensor that was left out of the dump, or has no scale."""
    entry = (dump.activations if name in dump.activations else dump.weights).get(name)
    meaning = entry.quantized if entry and entry.dtype.kind in "iu" else None
    if entry is None or meaning is None or meaning.scheme.axis == "output":
        return None
    return Integers(entry.array, meaning.scale, meaning.zero_point, meaning.scheme.axis)


def job_for(dump: Dump, entry: Entry, inputs: Mapping[str, Array]) -> Job | None:
    """What makes the entry, with `inputs` in place of the dump's, if the dump holds all of it."""
    layer, output = entry.record.layer, integers_of(dump, entry.name)
    if layer is None or output is None or layer.arithmetic == "float" or layer.op not in OPS:
        return None
    operands = []
    for name in layer.operands:
        if (operand := integers_of(dump, name)) is None:
            return None
        given = inputs.get(name, operand.array)
        if (given.shape, given.dtype) != (operand.array.shape, operand.array.dtype):
            return None
        if layer.op in RESHAPES:
            given = given.reshape(entry.shape)
        elif layer.op == "Transpose":
            given = np.transpose(given, layer.axes)
        elif layer.op in MOVES:  # a dump does not say where their values go
            return None
        operands.append(operand._replace(array=given))
    return Job(layer, operands, Encoding.of(output))
