"""Compares a golden dump with another dump."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from tdq.arrays.convert import is_integer
from tdq.arrays.quantize import Quantized
from tdq.comparison.frameworks import Pair, pair_across, spans_frameworks
from tdq.comparison.judge import Judge
from tdq.comparison.results import Result
from tdq.comparison.sides import Side
from tdq.errors import DumpError
from tdq.store.entry import Entry
from tdq.store.manifest import PIXELS, Kind
from tdq.store.reader import Dump

_INTEGER_KINDS: tuple[Kind, ...] = ("quantized", "scale", "zero_point")


def match_dumps(
    golden: Dump, actual: Dump, mapping: Mapping[str, str]
) -> tuple[list[Pair], list[str]]:
    """By the user's mapping, by exact name, and between torch and ONNX by scope and value."""
    pairs = [
        Pair(golden.find(name)[0], actual.find(other)[0], "mapping")
        for name, other in mapping.items()
    ]
    if spans_frameworks(golden, actual):
        found = pair_across(golden, actual)
    else:
        sides = ((golden.weights, actual.weights), (golden.activations, actual.activations))
        found = [
            Pair(ours[name], theirs[name], "name")
            for ours, theirs in sides
            for name in ours
            if name in theirs
        ]
    mapped = set(mapping.values())
    pairs += [
        pair for pair in found if pair.golden.name not in mapping and pair.actual.name not in mapped
    ]
    # A board normalizes its images itself, so a float model has nothing to compare them with.
    pixels = {record.name for record in actual.manifest.activations if record.op == PIXELS}
    pairs = [
        pair
        for pair in pairs
        if pair.actual.name not in pixels
        or pair.golden.dtype == pair.actual.dtype
        or pair.matched_by == "mapping"
    ]
    used = {*pixels, *(pair.actual.name for pair in pairs)}
    return pairs, [name for name in (*actual.weights, *actual.activations) if name not in used]


def approximates(golden: Dump, actual: Dump) -> bool:
    """Whether a board ran in integers what the golden ran in floats."""
    if "arithmetic" in golden.manifest.producer:  # even if it kept none of its integers
        return False
    return "board" in actual.manifest.producer and not any(
        entry.record.quantization and is_integer(entry.dtype)
        for entry in golden.activations.values()
    )


def judge_dumps(
    pairs: list[Pair], judge_for: Callable[[Entry, str, str], Judge], is_approximate: bool = False
) -> Iterator[Result]:
    """Most tensors of a dump are links to others, and each pair of files is read once."""
    passed: dict[object, tuple[Entry, Entry, Result]] = {}
    for golden, actual, matched_by in pairs:
        judge = judge_for(golden, actual.name, matched_by)
        key = (golden.record.hash, actual.record.hash, golden.shape, judge.tolerance)
        earlier = passed.get(key)
        if earlier and _are_twins(golden, earlier[0]) and _are_twins(actual, earlier[1]):
            yield dataclasses.replace(
                earlier[2], name=golden.name, actual=actual.name, matched_by=matched_by
            )
            continue
        result = _judge(golden, actual, judge, is_approximate)
        if result.ok:
            passed[key] = (golden, actual, result)
        yield result


def _are_twins(first: Entry, second: Entry) -> bool:
    return _identity(first) == _identity(second)


def _identity(entry: Entry) -> object:
    record = entry.record
    try:
        inodes = [
            entry.directory.check(file).st_ino
            for kind, file in record.files.items()
            if not kind.endswith("text")
        ]
    except DumpError:
        return object()  # which equals nothing, so the files are opened if they are needed
    return record.dtype, record.shape, entry.layout, record.quantization, inodes


def _floats(entry: Entry) -> Side | None:
    has_floats = "values" in entry.record.files and not is_integer(entry.dtype)
    return Side.of_entry(entry, "values") if has_floats else None


def _integers(entry: Entry) -> Side | None:
    kind: Kind = "values" if is_integer(entry.dtype) else "quantized"
    return Side.of_entry(entry, kind) if kind in entry.record.files else None


def _judge(golden: Entry, actual: Entry, judge: Judge, is_approximate: bool) -> Result:
    wanted, found = _floats(golden), _floats(actual)
    if wanted and found:
        is_computed = is_approximate and bool(golden.sources)  # an input is only copied
        floats = (judge.dequantized if is_computed else judge.values)(
            wanted, _shaped_like(found, golden)
        )
        if not (floats.ok and _claim_equal_integers(golden, actual)):
            return floats
        pair = Side.of_entry(golden, "quantized"), Side.of_entry(actual, "quantized")
        integers = _judge_integers(*pair, golden, actual, judge)
        return floats if integers.ok else integers
    ours, theirs = _integers(golden), _integers(actual)
    our_meaning, their_meaning = golden.quantized, actual.quantized
    if wanted and theirs and their_meaning is not None:
        # A board with scales of its own cannot have the golden's integers.
        has_own_scales = actual.dtype.kind in "iu" and not (
            our_meaning is not None and np.array_equal(our_meaning.scale, their_meaning.scale)
        )
        if has_own_scales or not ours or ours.dtype != theirs.dtype:
            shaped = _shaped_like(theirs, golden)
            if shaped is not theirs and not their_meaning.scheme.group_size:
                theirs, their_meaning = shaped, _reshaped(their_meaning, golden.shape)
            return judge.mixed(wanted, theirs, their_meaning, floats_are_golden=True)
    if ours and theirs:
        return _judge_integers(ours, theirs, golden, actual, judge)
    if found and ours and our_meaning is not None:
        return judge.mixed(found, ours, our_meaning, floats_are_golden=False)
    if (wanted or ours) and (found or theirs):
        return judge.refusal(
            "dtype",
            f"It is {actual.dtype} without a scale, but the golden is {golden.dtype}."
            if theirs
            else f"It is {actual.dtype}, but the golden is {golden.dtype}.",
        )
    marks = [
        (
            side.record.hash,
            side.shape,
            side.dtype,
            side.record.quantization if side.dtype.kind in "iu" else None,
        )
        for side in (golden, actual)
    ]
    if marks[0] == marks[1]:
        return judge.acceptance("hash")
    return judge.refusal(
        "hash", "The hashes, dtypes or scales differ, and one side kept only statistics."
    )


def _claim_equal_integers(golden: Entry, actual: Entry) -> bool:
    """As the manifests do where a board's files were copied over those of a dump."""
    ours, theirs = (
        [file.hash for kind in _INTEGER_KINDS if (file := entry.record.files.get(kind))]
        for entry in (golden, actual)
    )
    return bool(ours) and ours == theirs and golden.shape == actual.shape


def _judge_integers(ours: Side, theirs: Side, golden: Entry, actual: Entry, judge: Judge) -> Result:
    result = judge.values(ours, _shaped_like(theirs, golden))
    for kind in _INTEGER_KINDS[1:]:
        wanted, found = golden.scaling(kind), actual.scaling(kind)
        if wanted is not None and found is not None:
            part = judge.scales(kind.replace("_", " "), wanted, found)
            if not part.ok:
                return part
    return result


def _shaped_like(side: Side, golden: Entry) -> Side:
    """Axes of extent 1 come and go between tools, and move no value."""
    is_alike = [n for n in side.shape if n != 1] == [n for n in golden.shape if n != 1]
    if side.shape == golden.shape or not is_alike:
        return side
    return (
        dataclasses.replace(side, shape=golden.shape)
        if side.layout is None
        else Side.of_array(side.logical().reshape(golden.shape))
    )


def _reshaped(meaning: Quantized, shape: tuple[int, ...]) -> Quantized:
    """With other axes of extent 1. The scales follow their axis."""
    scale, zero_point, axis = meaning.scale, meaning.zero_point, meaning.scheme.axis
    if np.size(scale) == 1 or not isinstance(axis, int):
        scale, zero_point, axis = np.reshape(scale, ()), np.reshape(zero_point, ()), None
    else:
        place = sum(extent != 1 for extent in meaning.shape[:axis])
        axis = [i for i, extent in enumerate(shape) if extent != 1][place]
    integers = meaning.integers().reshape(shape)
    scheme = dataclasses.replace(meaning.scheme, axis=axis, packed=False)
    return Quantized(integers, scale, zero_point, scheme, shape, dtype=integers.dtype)
