"""Runs one step of a lowered graph, and notes what a dump says of it."""

import warnings
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from tdq.arrays.convert import Array
from tdq.capture.onnx.runner import Runner
from tdq.fixed.geometry import layer_for
from tdq.fixed.ops import MOVES, execute
from tdq.fixed.ops.job import Job, Outcome, centred
from tdq.fixed.steps import Step
from tdq.graphs.graph import Graph
from tdq.store.layer import Layer
from tdq.store.tensor import Integers


class StepRunner:
    def __init__(self, step: Step, original: Graph) -> None:
        self.step = step
        self.observer: Callable[[Job, Outcome], None] | None = None
        self._original = original
        self._mover = Runner(original, 1, 0)
        self._result: tuple[Layer, Integers | None] | None = None

    def __call__(self, value_of: Callable[[str], Array]) -> Array:
        step = self.step
        named = zip(step.layer.operands, step.operands, strict=True)
        operands = [x._replace(array=value_of(name)) for name, x in named]
        layer = layer_for(step, operands[0].array.shape)
        if layer.op in MOVES:
            operands = [self._moved(operands[0], value_of)]
        outcome = execute(job := Job(layer, operands, step.target))
        if self.observer is not None:
            self.observer(job, outcome)
        self._result = _completed(layer, outcome), outcome.accumulators
        return outcome.output

    def take_result(self) -> tuple[Layer, Integers | None]:
        """The layer and its accumulators, which are not kept any longer."""
        result, self._result = self._result, None
        assert result is not None
        return result

    def _moved(self, x: Integers, value_of: Callable[[str], Array]) -> Integers:
        """ONNX Runtime has every such op for floats, which hold these integers exactly."""
        node, result = self.step.chain.node, self.step.chain.result
        values = {name: value_of(name) for name in node.input[1:] if name}
        values[node.input[0]] = centred(x, np.float32)
        self._mover.run_piece([self._original.producers[result]], values)
        moved = values[result] + np.float32(x.zero_point)
        return x._replace(array=np.asarray(moved, x.array.dtype))


def _completed(layer: Layer, outcome: Outcome) -> Layer:
    if outcome.overflows:
        warnings.warn(
            f"{outcome.overflows} accumulators of {layer.name} pass int32 and were saturated, "
            "where a board may wrap: raise the scales of its weights",
            stacklevel=2,
        )
    listed = () if layer.multiplier else outcome.factors
    return replace(
        layer,
        accumulator=None if outcome.accumulators is None else f"{layer.name}:accumulator",
        multipliers=tuple(int(factor.multiplier) for factor in listed),
        shifts=tuple(int(factor.shift) for factor in listed),
        left_shift=outcome.left_shift,
        overflows=outcome.overflows,
    )
