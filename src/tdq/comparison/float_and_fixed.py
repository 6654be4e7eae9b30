"""Compares a float model's dump with that of the integer model made from it.

Errors pile up from layer to layer, so each layer is also run alone, on the float model's input.
That own error decides for a layer, and the accumulated one for the model's outputs.
"""

import dataclasses
from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np

from tdq.arrays.convert import Array, is_kernel_float
from tdq.arrays.metrics import Error, measure_error
from tdq.comparison.judge import Judge
from tdq.comparison.results import Result
from tdq.comparison.tolerances import DEFAULT_SQNR
from tdq.comparison.verdict import missing_outputs
from tdq.fixed.ops import execute
from tdq.fixed.ops.job import Encoding, reals_of
from tdq.fixed.replay import integers_of, job_for
from tdq.store.entry import Entry
from tdq.store.reader import Dump


def is_float_and_fixed(golden: Dump, actual: Dump) -> bool:
    """In either order."""
    producers = [dump.manifest.producer for dump in (golden, actual)]
    is_onnx = all("onnxruntime" in producer for producer in producers)
    floats = [dump for dump in (golden, actual) if "arithmetic" not in dump.manifest.producer]
    if not is_onnx or len(floats) != 1:
        return False
    # A QDQ model that ran as it stands has the integers themselves, to be compared exactly.
    return not _is_qdq(floats[0])


def blame_quantization(golden: Dump, actual: Dump, failures: list[Result]) -> None:
    """For a QDQ model against a float one, in dumps that `FloatAndFixed` cannot use."""
    for qdq, floats in ((golden, actual), (actual, golden)):
        if not _is_qdq(qdq) or _may_be_quantized(floats):
            continue
        for result in failures:
            if result.status == "FAIL" and _is_computed(golden, result.name) and result.error:
                result.cause = "quantization"
                result.evidence = (
                    f"{qdq.path} is of a quantized model and {floats.path} of a float one, so they "
                    f"agree only to {result.error.sqnr:.1f} dB. To judge each layer, dump the "
                    "float ONNX model that was converted, and the quantized one with arithmetic=."
                )


def _is_computed(dump: Dump, name: str) -> bool:
    return name in dump.activations and dump.activations[name].role == "output"


def _is_qdq(dump: Dump) -> bool:
    ops = (record.op for record in dump.manifest.activations)
    return "arithmetic" in dump.manifest.producer or "QuantizeLinear" in ops


def _may_be_quantized(dump: Dump) -> bool:
    """A torch model may have been trained with fake quantizers, whose export has to match it."""
    ops = (record.op.lower() for record in dump.manifest.activations)
    is_framework = bool({"torch", "onnxruntime"} & dump.manifest.producer.keys())
    return not is_framework or _is_qdq(dump) or any("quant" in op for op in ops)


class FloatAndFixed:
    def __init__(self, golden: Dump, actual: Dump) -> None:
        self._is_swapped = "arithmetic" in golden.manifest.producer
        self._floats, self._fixed = (actual, golden) if self._is_swapped else (golden, actual)
        # By the float tensor's name. Of two for one, the earlier is the one that a layer made.
        self.pairs: dict[str, Entry] = {}
        for entry in self._fixed.activations.values():
            twin = self._twin_of(entry.name)
            if twin is not None and entry.role != "input" and "values" in entry.record.files:
                self.pairs.setdefault(twin.name, entry)
        self._ends = _last_floats(self._floats)

    def results(self, judge_for: Callable[[Entry, str, str], Judge]) -> Iterator[Result]:
        for name, entry in self.pairs.items():
            twin = self._floats.activations[name]
            golden, actual = (entry, twin) if self._is_swapped else (twin, entry)
            yield self._judge(
                twin, entry, judge_for(golden, actual.name, "the layer's float tensor")
            )

    def problems(self, partial: bool) -> list[str]:
        """Only the outputs are held to the accumulated error, so they have to be there."""
        problems = ["The two dumps were made from different inputs."] * self._inputs_differ()
        absent = [name for name in self._ends if name not in self.pairs]
        if not self.pairs:
            problems.append(
                "Nothing was compared: dump the float model that the other was made from, and keep "
                "the values of both."
            )
        elif absent and not partial:
            problems.append(missing_outputs(absent))
        return problems

    def _inputs_differ(self) -> bool:
        """Those of a later stage carry the errors of the stages before it."""
        ours = self._floats.activations
        first = takewhile(lambda record: record.role == "input", self._fixed.manifest.activations)
        return any(
            record.dtype == ours[record.name].record.dtype
            and record.hash != ours[record.name].record.hash
            for record in first
            if record.name in ours
        )

    def _judge(self, twin: Entry, entry: Entry, judge: Judge) -> Result:
        least = DEFAULT_SQNR if judge.tolerance.sqnr is None else judge.tolerance.sqnr
        if twin.shape != entry.shape:
            return judge.refusal("SQNR", f"The shapes are {twin.shape} and {entry.shape}.")
        reals, meaning = twin.array, entry.quantized if entry.dtype.kind in "iu" else None
        error = measure_error(reals, entry.array if meaning is None else meaning)
        own = self._own_error(entry, reals)
        is_end = twin.name in self._ends
        deciding = error if is_end else own
        rule = "nothing" if deciding is None else f"{'own ' * (not is_end)}SQNR from {least:.3g} dB"
        result = judge.acceptance(rule)
        result.error, result.own_error = error, own
        if meaning is not None and not np.ndim(meaning.scale):
            result.max_lsb = error.max_error / float(meaning.scale)
        if deciding is None:  # it only passes errors on
            return result
        masks = 0 if meaning is None else twin.statistics.nonfinite  # which integers cannot hold
        if deciding.nonfinite_mismatches > masks:
            evidence = (
                f"{deciding.nonfinite_mismatches} values are NaN or infinite on one side alone: "
                "leave the layers before it in float."
            )
        elif deciding.sqnr >= least:
            return result
        elif own is not None and own.sqnr < least:
            evidence = (
                f"Alone, the layer leaves {own.sqnr:.1f} dB: give it 16 bits, or calibrate it by "
                "another method or on more data."
            )
        else:
            evidence = (
                f"The errors of all layers add up to {error.sqnr:.1f} dB: give 16 bits to those "
                "whose own SQNR is lowest."
            )
        return dataclasses.replace(result, ok=False, cause="quantization", evidence=evidence)

    def _own_error(self, entry: Entry, reals: Array) -> Error | None:
        layer, output = entry.record.layer, integers_of(self._fixed, entry.name)
        if layer is None or output is None or output.axis is not None:
            return None
        if layer.op == "QuantizeLinear":
            alone = Encoding.of(output).quantize(reals)
        else:
            inputs = {}
            for name in layer.inputs:
                if name in self._fixed.weights:
                    continue
                twin, given = self._twin_of(name), integers_of(self._fixed, name)
                if twin is None or given is None:
                    return None
                inputs[name] = Encoding.of(given).quantize(twin.array)
            if (job := job_for(self._fixed, entry, inputs)) is None:
                return None
            alone = execute(job).output
        return measure_error(reals, reals_of(output._replace(array=alone)))

    def _twin_of(self, name: str) -> Entry | None:
        """The float tensor that one of the integer model stands for."""
        entry, floats = self._fixed.activations.get(name), self._floats.activations
        while entry is not None:
            layer = entry.record.layer
            twin = floats.get(layer.stands_for or entry.name if layer else entry.name)
            if twin is not None:
                is_usable = is_kernel_float(twin.dtype) and "values" in twin.record.files
                return twin if is_usable else None
            if layer is None or layer.op != "Requantize":
                break
            entry = self._fixed.activations.get(layer.inputs[0])  # the same values, in other bits
        return None


def _last_floats(dump: Dump) -> list[str]:
    """The model's float outputs, and the floats that any others, such as classes, are made from."""
    entries, ends = dump.activations, []
    wanted = {entry.name for entry in entries.values() if entry.record.final}
    for entry in reversed(list(entries.values())):
        if entry.name not in wanted or not entry.sources:
            continue
        if is_kernel_float(entry.dtype):
            ends.append(entry.name)
        elif entry.op not in ("Shape", "Size"):
            wanted.update(entry.sources)
    return ends[::-1]
