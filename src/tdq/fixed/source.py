"""A QDQ model as a source of tensors, with its layers run in integers."""

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from onnx import NodeProto

from tdq.arrays.convert import Array
from tdq.capture.inputs import by_name
from tdq.capture.onnx.runner import Runner, Value
from tdq.capture.onnx.source import OnnxSource
from tdq.capture.source import Source
from tdq.fixed.handover import as_quantized, taken_over
from tdq.fixed.lowering import has_quantizers, lower
from tdq.fixed.ops.job import Job, Outcome
from tdq.fixed.overrides import Overrides
from tdq.fixed.running import StepRunner
from tdq.graphs.graph import Graph
from tdq.store.layer import ARITHMETICS, Arithmetic, Arithmetics, Layer
from tdq.store.tensor import Integers, Sink, Tensor, array_of


def in_integers(stages: Mapping[str, Source], arithmetic: Arithmetics) -> dict[str, Source]:
    """Stages that are not quantized stay as they are, like those that a board leaves to its CPU."""
    choices = Overrides("arithmetic", arithmetic, ARITHMETICS)
    quantized = {
        name: IntegerSource(source.path, choices)
        for name, source in stages.items()
        if isinstance(source, OnnxSource) and has_quantizers(source.graph)
    }
    if not quantized:
        raise ValueError(
            "arithmetic= is for ONNX models with QuantizeLinear and DequantizeLinear nodes: "
            "calibrate the model as ONNX, and convert it with that calibration"
        )
    choices.check_used()
    return {**stages, **quantized}


class IntegerSource(OnnxSource):
    def __init__(self, path: Path, arithmetic: Overrides[Arithmetic]) -> None:
        self._arithmetic = arithmetic
        self.lowered = lower(Graph.load(path), arithmetic)
        super().__init__(path, self.lowered.graph)
        steps = self.lowered.steps
        self._runs = {name: StepRunner(step, self.lowered.original) for name, step in steps.items()}
        self._known: dict[str, Array | Integers] = {}
        for step in steps.values():
            self._known |= dict(zip(step.layer.operands, step.operands, strict=True))
            self._known |= {step.output: step.target.applied_to(np.empty(0)), **step.constants}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path.absolute(), self._arithmetic), {"depth": self.depth}

    def producer(self) -> dict[str, str | int]:
        used = sorted({step.layer.arithmetic for step in self.lowered.steps.values()})
        return {**super().producer(), "arithmetic": ", ".join(used)}

    def structure(self) -> str:
        layers = [(step.layer, step.target, step.settings) for step in self.lowered.steps.values()]
        return f"{super().structure()} {layers}"

    def run(self, inputs: Any, sink: Sink) -> dict[str, Any]:
        """A `Quantized` may stand for any input, and each integer output is one."""
        given = taken_over(self.lowered, by_name(self.input_specs(), inputs))
        outputs = super().run(given, sink)
        meanings = {name: self._meaning_of(name, outputs) for name in outputs}
        return {
            name: as_quantized(x) if isinstance(x, Integers) else x for name, x in meanings.items()
        }

    def observe(self, observer: Callable[[Job, Outcome], None]) -> None:
        """Have it called after each integer layer."""
        for run in self._runs.values():
            run.observer = observer

    def _new_runner(self) -> Runner:
        own = {
            self.graph.producers[name]: partial(self._run_step, run)
            for name, run in self._runs.items()
            if name in self.graph.producers
        }
        return Runner(self.graph, self.threads, self.depth.memory_bytes, own)

    def _run_step(self, run: StepRunner, values: dict[str, Value]) -> None:
        values.setdefault(run.step.output, run(partial(self._value_of, values=values)))

    def _described(self, tensor: Tensor, node: NodeProto) -> Iterator[Tensor]:
        if tensor.name not in self._runs:
            yield copy.replace(tensor, layer=self._float_layer(tensor, node))
            return
        layer, accumulators = self._runs[tensor.name].take_result()
        if accumulators is not None:
            assert layer.accumulator is not None
            yield Tensor(
                layer.accumulator,
                "output",
                lambda: accumulators,
                tensor.owner,
                tensor.op,
                "accumulator",
                layer.operands,
                is_lasting=True,
            )
            tensor.sources += (layer.accumulator,)
        yield copy.replace(tensor, layer=layer)

    def _float_layer(self, tensor: Tensor, node: NodeProto) -> Layer:
        """With zero points and a clamp, since a quantizer or dequantizer is such a layer."""
        output, clamp = tensor.read(), None
        if isinstance(output, Integers):
            limits = ml_dtypes.iinfo(output.array.dtype)  # type: ignore[no-untyped-call]
            clamp = int(limits.min), int(limits.max)
        return Layer(
            node.op_type,
            tensor.owner,
            "float",
            tensor.sources,
            self.lowered.stands_for.get(tensor.name),
            input_zero_points=tuple(map(self._zero_point_of, tensor.sources)),
            output_zero_point=self._zero_point_of(tensor.name),
            clamp=clamp,
        )

    def _zero_point_of(self, name: str) -> int:
        """0 unless the tensor has just one, and it is a constant."""
        found = self._known.get(name)
        if found is None and (meaning := self._meanings.get(name)):
            found = meaning.apply(np.empty(0, np.int32), partial(self._value_of, values={}))
        return int(found.zero_point) if isinstance(found, Integers) and found.axis is None else 0

    def _value_of(self, name: str, values: Mapping[str, Value]) -> Any:
        if name in self.graph.weights and name in self._known:
            return array_of(self._known[name])
        return super()._value_of(name, values)

    def _meaning_of(self, name: str, values: Mapping[str, Value]) -> Array | Integers:
        if isinstance(known := self._known.get(name), Integers):
            return known._replace(array=self._value_of(name, values))
        return super()._meaning_of(name, values)
