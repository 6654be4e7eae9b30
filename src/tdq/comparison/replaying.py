"""Tells a layer's own fault from an inherited one, by running it on the board's own input."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
from msgspec.structs import replace

from tdq.arrays.convert import Array
from tdq.arrays.metrics import measure_error
from tdq.comparison.diagnosis import diagnose
from tdq.comparison.diagnosis.arithmetic import rounding_that_gives, says_of
from tdq.comparison.diagnosis.case import Case
from tdq.comparison.results import Cause, Finding, Result
from tdq.comparison.sides import Side
from tdq.fixed.ops import PRODUCTS, execute
from tdq.fixed.ops.job import Job
from tdq.fixed.replay import job_for
from tdq.store.entry import Entry
from tdq.store.layer import ARITHMETICS
from tdq.store.reader import Dump
from tdq.store.tensor import Integers


def replay_failures(
    golden: Dump, results: Mapping[str, Result], tainted: Mapping[str, str]
) -> None:
    """`tainted` are the tensors that are wrong, or were made from wrong ones."""
    for record in golden.manifest.activations:
        if (layer := record.layer) is None:
            continue
        own = (results.get(name or "") for name in (layer.accumulator, record.name))
        failures = [result for result in own if result and not result.ok and result.arrays]
        if not failures or (inputs := _board_inputs(layer.operands, results, tainted)) is None:
            continue
        for result in failures:
            if layer.op == "QuantizeLinear" and not inputs and result.diagnose is not None:
                result.diagnose = partial(_quantizer_fault, golden, result, result.diagnose)
            elif job := job_for(golden, golden.activations[record.name], inputs):
                _Replay(job, golden.activations[result.name], result).explain(list(inputs), results)


def faulty_runs(golden: Dump, name: str) -> Iterator[tuple[Array, Cause | None, str]]:
    """What a layer's output or accumulators hold with each common fault, on the golden's inputs."""
    for record in golden.manifest.activations:
        if record.layer is not None and name in (record.name, record.layer.accumulator):
            if (job := job_for(golden, golden.activations[record.name], {})) is None:
                continue
            for arithmetic in _other_arithmetics(job):
                if (values := _values_of(_changed(job, arithmetic=arithmetic), name)) is not None:
                    yield values, "rounding", _says_of_arithmetics(job, [arithmetic])
            for cause, change, variant in _variants(job):
                if (values := _values_of(variant, name)) is not None:
                    yield values, cause, change


def _values_of(job: Job, name: str) -> Array | None:
    outcome = execute(job)
    if name != job.layer.accumulator:
        return outcome.output
    return outcome.accumulators.array if outcome.accumulators else None


def _quantizer_fault(golden: Dump, result: Result, plainly: Callable[[], Finding]) -> Finding:
    entry = golden.activations[result.name]
    reals, meaning = golden.activations.get(entry.sources[0]), entry.quantized
    if reals is None or reals.path is None or meaning is None or result.arrays is None:
        return plainly()
    if (how := rounding_that_gives(result.arrays()[1], reals.array, meaning)) is None:
        return plainly()
    return Finding("rounding", f"{says_of(how)}, where QuantizeLinear rounds half_even.")


def _board_inputs(
    names: tuple[str, ...], results: Mapping[str, Result], tainted: Mapping[str, str]
) -> dict[str, Array] | None:
    """Those that differ from the golden's, or None if one of them is not at hand."""
    inputs = {}
    for name in names:
        result = results.get(name)
        if result is not None and result.arrays is not None:
            inputs[name] = result.arrays()[1]
        elif name in tainted:
            return None
    return inputs


@dataclasses.dataclass
class _Replay:
    job: Job
    entry: Entry  # the layer's output or its accumulators
    result: Result

    def explain(self, other_inputs: list[str], results: Mapping[str, Result]) -> None:
        result, found = self.result, self._found()
        expected = self._run(self.job)
        if expected is None or expected.dtype != found.dtype:
            return
        result.own_error = measure_error(expected, found, atol=result.allowed_error)
        if not result.own_error.mismatches:
            result.evidence = "Run on the board's own input, the layer gives these very values."
            result.inherited_from = result.inherited_from or next(iter(other_inputs), None)
            return
        sums = results.get(self.job.layer.accumulator or "")
        has_wrong_sums = sums is not None and sums is not result and sums.status == "FAIL"
        result.inherited_from = sums.name if sums is not None and has_wrong_sums else None
        plainly = None if other_inputs else result.diagnose  # which also knows the file's layout
        result.diagnose = partial(self._diagnose, plainly, bool(other_inputs))

    def _diagnose(self, plainly: Callable[[], Finding] | None, has_other_inputs: bool) -> Finding:
        found, expected = self._found(), self._run(self.job)
        assert expected is not None
        lead = "Its input is wrong already, but it has a fault of its own. " * has_other_inputs
        others = _other_arithmetics(self.job)
        if fitting := [a for a in others if self._gives(_changed(self.job, arithmetic=a), found)]:
            return Finding("rounding", lead + _says_of_arithmetics(self.job, fitting))
        for cause, change, job in _variants(self.job):
            if self._gives(job, found):
                return Finding(cause, lead + change)
        sides = Side.of_array(expected), Side.of_array(found)
        case = Case(self.entry, *sides, self.result.allowed_error, 0.0, self.result.axes)
        cause, evidence = plainly() if plainly else diagnose(case)
        return Finding(cause, lead + evidence)

    def _gives(self, job: Job, found: Array) -> bool:
        return (values := self._run(job)) is not None and np.array_equal(values, found)

    def _found(self) -> Array:
        assert self.result.arrays is not None
        return self.result.arrays()[1]

    def _run(self, job: Job) -> Array | None:
        return _values_of(job, self.entry.name)


def _changed(job: Job, operands: list[Integers] | None = None, **fields: object) -> Job:
    return Job(replace(job.layer, **fields), operands or job.operands, job.target)


def _other_arithmetics(job: Job) -> list[str]:
    fitting = (a for a in ARITHMETICS if a != "float64" or job.layer.op in PRODUCTS)
    return [a for a in fitting if a != job.layer.arithmetic]


def _says_of_arithmetics(job: Job, fitting: list[str]) -> str:
    advice = " Stress inputs tell them apart." * (len(fitting) > 1)
    return (
        f"The arithmetic {' or '.join(fitting)} reproduces every value of this {job.layer.op}, "
        f"where the golden has {job.layer.arithmetic}.{advice}"
    )


def _variants(job: Job) -> Iterator[tuple[Cause | None, str, Job]]:
    """The layer as boards often have it."""
    layer, x = job.layer, job.operands[0]
    changed = partial(_changed, job)
    limits = np.iinfo(job.target.dtype)
    if job.clamp != (limits.min, limits.max):
        advice = f"Leaving out the clamp to {list(job.clamp)} reproduces every value."
        yield "clamp", advice, changed(clamp=(limits.min, limits.max))
    if layer.bias:
        yield "bias", "Leaving out the bias reproduces every value.", changed(job.operands[:2])
    if layer.op == "Conv" and layer.pad_value:
        advice = (
            f"Padding with 0 reproduces every value: pad with {layer.pad_value}, the input's zero "
            "point."
        )
        yield "padding", advice, changed(pad_value=0)
    if x.zero_point:
        advice = (
            f"Taking the input's zero point for 0 reproduces every value: it is {x.zero_point}."
        )
        operands = [x._replace(zero_point=np.int32(0)), *job.operands[1:]]
        yield "zero_point", advice, changed(operands, pad_value=0)
    if layer.weight and np.ndim((weight := job.operands[1]).scale):
        advice = (
            "The first channel's multiplier and shift, for all channels, reproduce every value."
        )
        alike = weight._replace(scale=np.full_like(weight.scale, weight.scale[0]))
        yield "scale", advice, changed([x, alike, *job.operands[2:]])
