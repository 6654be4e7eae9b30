"""Searches for inputs on which each layer of an integer model meets ties and saturates.

Ordinary data leaves a wrong rounding unseen in any layer with few outputs. Candidates come from a
seed, and those are kept that together reach the most.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from tdq.arrays.convert import Array, is_kernel_float
from tdq.arrays.quantize import quantize
from tdq.capture.inputs import InputSpec, by_name, fit
from tdq.fixed.handover import integers_for
from tdq.fixed.ops import PRODUCTS, execute
from tdq.fixed.ops.job import Encoding, Job, Outcome
from tdq.fixed.ops.products import rescaled
from tdq.fixed.source import IntegerSource
from tdq.store.tensor import Discard

# The search is bounded by work and not by time, so that a seed gives the same inputs everywhere.
_VALUES_TO_TRY = 200_000_000
_FEWEST_TRIES, _MOST_TRIES = 16, 1000
_PATIENCE = 50  # tries that reach nothing new
_VALUES_FOR_A_TIE = 100_000  # at some scales, an Add or a Mul has none at all


class Coverage(NamedTuple):
    """How many of a layer's outputs depend on the arithmetic, and lie at each end of its clamp.

    `ties` is None for a layer that rounds nothing.
    """

    ties: int | None
    lowest: int
    highest: int


@dataclasses.dataclass(frozen=True)
class Stress:
    """`samples` are for `dump_batch`. `coverage` is by layer, summed over them."""

    samples: list[dict[str, Array]]
    coverage: dict[str, Coverage]

    def __str__(self) -> str:
        layers = self.coverage.values()
        ties = [layer.ties for layer in layers if layer.ties is not None]
        saturating = sum(bool(layer.lowest and layer.highest) for layer in layers)
        return (
            f"{len(self.samples)} samples have ties in {np.count_nonzero(ties)} of {len(ties)} "
            f"layers that round, and reach both ends of the clamp in {saturating} of {len(layers)}"
        )


def search(
    source: IntegerSource, like: Any, count: int, seed: int, step: Callable[[], None]
) -> Stress:
    examples = _examples(source, like)
    encodings = {name: _encoding_of(source, name, x) for name, x in examples.items()}

    def candidate(index: int) -> dict[str, Array]:
        rng = np.random.default_rng([seed, index])
        return {
            name: _drawn(rng, x, encoding) if (encoding := encodings[name]) else x
            for name, x in examples.items()
        }

    tried: list[dict[str, Coverage]] = []
    reached: set[tuple[str, int]] = set()
    seen: Counter[str] = Counter()
    last_gain = 0

    def observe(job: Job, outcome: Outcome) -> None:
        seen[job.layer.name] += outcome.output.size
        tried[-1][job.layer.name] = _coverage_of(job, outcome)

    source.observe(observe)
    while len(tried) < _FEWEST_TRIES or (
        len(tried) < _MOST_TRIES and seen.total() < _VALUES_TO_TRY
    ):
        tried.append({})
        source.run(candidate(len(tried) - 1), Discard())
        if fresh := _goals(tried[-1]) - reached:
            reached, last_gain = reached | fresh, len(tried)
        step()
        is_hopeful = any(
            own.ties is not None and (name, 0) not in reached and seen[name] < _VALUES_FOR_A_TIE
            for name, own in tried[-1].items()
        )
        if not is_hopeful and len(tried) - last_gain > _PATIENCE:
            break
    chosen = _best(tried, count)
    coverage = {name: _total([tried[i][name] for i in chosen]) for name in tried[0]}
    return Stress(list(map(candidate, chosen)), coverage)


def _examples(source: IntegerSource, like: Any) -> dict[str, Array]:
    specs = source.input_specs()
    if like is not None:
        return fit(specs, by_name(specs, like))
    return {spec.name: _blank(source, spec) for spec in specs}


def _blank(source: IntegerSource, spec: InputSpec) -> Array:
    """An axis that may vary is taken for the batch if it is the first."""
    shape = spec.shape and tuple(
        1 if axis == 0 and isinstance(extent, str) else extent
        for axis, extent in enumerate(spec.shape)
    )
    is_known = shape is not None and all(isinstance(extent, int) for extent in shape)
    if not is_known or not any(integers_for(source.lowered, spec.name).values()):
        raise ValueError(
            f"the model does not say enough of its input {spec}: give an example of its inputs"
        )
    return np.zeros(shape, spec.dtype)  # type: ignore[arg-type]


def _encoding_of(source: IntegerSource, name: str, example: Array) -> Encoding | None:
    """Floats that no integer layer reads take the example's range. Token ids and such stay."""
    for encoding in filter(None, integers_for(source.lowered, name).values()):
        return encoding
    if not is_kernel_float(example.dtype):
        return None
    derived = quantize(example, symmetric=False, nonfinite="saturate")
    return Encoding(derived.data.dtype, derived.scale, int(derived.zero_point))


def _drawn(rng: np.random.Generator, example: Array, encoding: Encoding) -> Array:
    """Noise in blocks of any size, from faint to far past the range. Floats lie on half steps."""
    limits = np.iinfo(encoding.dtype)
    blocks = [int(rng.choice([1, 1, 2, 4, 16, max(extent, 1)])) for extent in example.shape]
    places = [np.arange(n) // block for n, block in zip(example.shape, blocks, strict=True)]
    coarse = rng.uniform(-1, 1, example.shape)[np.ix_(*places)]
    noise = coarse + rng.choice([0, 0.1, 1]) * rng.uniform(-1, 1, example.shape)
    half = (limits.max - limits.min) / 2
    levels = np.floor(limits.min + half + half * noise * 2.0 ** rng.integers(-2, 5))
    if example.dtype.kind in "iu":
        return np.asarray(np.clip(levels, limits.min, limits.max), example.dtype)
    levels = np.clip(levels, limits.min - 4, limits.max + 4)
    return np.asarray((levels - encoding.zero_point + 0.5) * float(encoding.scale), example.dtype)


def _coverage_of(job: Job, outcome: Outcome) -> Coverage:
    ends = (int(np.count_nonzero(outcome.output == end)) for end in job.clamp)
    is_alike = all(Encoding.of(x) == job.target for x in job.operands if x.axis is None)
    if is_alike and outcome.accumulators is None and job.layer.op not in ("Add", "AveragePool"):
        return Coverage(None, *ends)
    differs = np.zeros(outcome.output.shape, bool)
    for arithmetic in {"double_round", "single_round", "float32"} - {job.layer.arithmetic}:
        other = dataclasses.replace(job, layer=replace(job.layer, arithmetic=arithmetic))
        sums = outcome.accumulators if job.layer.op in PRODUCTS else None
        differs |= (
            execute(other).output if sums is None else rescaled(other, sums)
        ) != outcome.output
    return Coverage(int(np.count_nonzero(differs)), *ends)


def _goals(coverage: Mapping[str, Coverage]) -> set[tuple[str, int]]:
    return {(name, kind) for name, counts in coverage.items() for kind in range(3) if counts[kind]}


def _best(tried: list[dict[str, Coverage]], count: int) -> list[int]:
    """Greedily, those that add the most. Ties come first, being what is rare."""
    left = dict(enumerate(map(_goals, tried)))
    reached: set[tuple[str, int]] = set()
    chosen: list[int] = []

    def gain(index: int) -> tuple[int, int]:
        fresh = left[index] - reached
        return sum(kind == 0 for _, kind in fresh), len(fresh)

    while left and len(chosen) < count:
        best = max(left, key=gain)
        if chosen and not gain(best)[1]:
            break
        chosen.append(best)
        reached |= left.pop(best)
    return chosen


def _total(parts: list[Coverage]) -> Coverage:
    ties, lowest, highest = zip(*parts, strict=True)
    return Coverage(None if None in ties else sum(ties), sum(lowest), sum(highest))
