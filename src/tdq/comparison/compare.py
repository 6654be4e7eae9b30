"""From two sets of tensors to a verdict."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tdq.arrays.layout import Layout
from tdq.comparison import checks, dumps, files
from tdq.comparison.float_and_fixed import FloatAndFixed, is_float_and_fixed
from tdq.comparison.frameworks import spans_frameworks
from tdq.comparison.judge import Judge
from tdq.comparison.mapping import read_mapping
from tdq.comparison.replaying import replay_failures
from tdq.comparison.results import Comparison, Result
from tdq.comparison.serial_log import read_log
from tdq.comparison.tolerances import Tolerance, Tolerances
from tdq.errors import DumpError, listed
from tdq.progress import progress
from tdq.store import manifest
from tdq.store.axes import axes_of
from tdq.store.entry import Entry
from tdq.store.options import Layouts, layouts_by_rank
from tdq.store.reader import Dump, load

# Failures are diagnosed in order, and after this many the rest add nothing but time.
_MOST_DIAGNOSES = 20


def compare(
    golden: Dump | str | os.PathLike[str],
    actual: Dump | str | os.PathLike[str],
    *,
    atol: float | None = None,
    rtol: float | None = None,
    lsb: int | None = None,
    sqnr: float | None = None,
    tolerances: Mapping[str, Tolerance] | None = None,
    mapping: Mapping[str, str] | str | os.PathLike[str] | None = None,
    tensor: str | None = None,
    layout: Layouts = None,
    weight_layout: Layouts = None,
    partial: bool = False,
) -> Comparison:
    """Compare a dump with another, with a folder of files named like its own, or with one file.

    A single file that is named like none of the golden's may be a serial log of the C checker.
    `tolerances` override the overall ones by name pattern. `mapping` pairs golden names with actual
    ones, and `tensor` says what a single file holds. `layout` and `weight_layout` say how plain
    files are laid out, if not like the golden's. `partial` allows the final outputs to be missing.
    """
    reference = _single(golden if isinstance(golden, Dump) else load(golden))
    place = actual.path if isinstance(actual, Dump) else Path(actual)
    place.stat()
    limits = Tolerances(Tolerance(atol, rtol, lsb, sqnr), tolerances or {})
    pairs = read_mapping(mapping)
    if tensor is not None:
        if place.is_dir():
            raise ValueError(f"tensor= says what one file holds, but {place} is a folder")
        pairs = {tensor: place.name}
    layouts = {False: layouts_by_rank(layout), True: layouts_by_rank(weight_layout)}

    def layout_of(entry: Entry) -> Layout | None:
        return layouts[entry.role in ("weight", "buffer")].get(len(entry.shape))

    def judge_for(entry: Entry, actual_name: str, matched_by: str) -> Judge:
        given = layout_of(entry)
        return Judge(
            entry,
            actual_name,
            matched_by,
            limits.of(entry),
            given.axes if given else axes_of(reference, entry),
        )

    if (place / manifest.FILE_NAME).exists():
        if layout or weight_layout:
            raise ValueError(f"{place} is a dump, whose manifest already says how it is laid out")
        other = _single(actual if isinstance(actual, Dump) else load(place))
        if not pairs and is_float_and_fixed(reference, other):
            return _float_and_fixed(reference, other, judge_for, partial)
        matched, unmatched = dumps.match_dumps(reference, other, pairs)
        judged = dumps.judge_dumps(matched, judge_for, dumps.approximates(reference, other))
        results = _gathered(judged, len(matched))
        strays_fail = not (partial or spans_frameworks(reference, other))
    else:
        supplied, strays = files.match_files(
            reference, files.files_in(place) if place.is_dir() else [place], pairs
        )
        if strays == [place]:
            log = read_log(place)
            if layout or weight_layout:
                raise ValueError(f"{place} is a log, whose checks were made in the golden's layout")
            checked, unmatched = checks.match_checks(reference, log.checks)
            results = _gathered(checks.judge_checks(reference, checked, judge_for), len(checked))
            comparison = _conclude(reference, results, unmatched, True, partial)
            comparison.problems[:0] = log.problems
            return comparison
        unmatched = [
            os.path.relpath(path, place) if place.is_dir() else path.name for path in strays
        ]
        results = _gathered(files.judge_files(supplied, layout_of, judge_for), len(supplied))
        strays_fail, partial = True, partial or not place.is_dir()
    return _conclude(reference, results, unmatched, strays_fail, partial)


def _float_and_fixed(
    golden: Dump, actual: Dump, judge_for: Callable[[Entry, str, str], Judge], partial: bool
) -> Comparison:
    sides = FloatAndFixed(golden, actual)
    results = _gathered(sides.results(judge_for), len(sides.pairs))
    ordered = [results[name] for name in golden.activations if name in results]
    return Comparison(ordered, [], [], sides.problems(partial))


def _single(dump: Dump) -> Dump:
    if dump.manifest.batch is not None:
        raise DumpError(
            f"{dump.path} is a batch: compare one of its samples, such as "
            f"{dump.path}/samples/000000."
        )
    return dump


def _gathered(results: Iterable[Result], count: int) -> dict[str, Result]:
    """One result a tensor: the first of its files that fails, or else the first with values."""
    by_name: dict[str, Result] = {}
    with progress("tensors", count) as step:
        for result in results:
            rivals = (by_name.get(result.name, result), result)
            by_name[result.name] = min(rivals, key=lambda rival: (rival.ok, not rival.has_values))
            step()
    return by_name


def _conclude(
    golden: Dump, results: dict[str, Result], unmatched: list[str], strays_fail: bool, partial: bool
) -> Comparison:
    records = [*golden.weights.records, *golden.activations.records]
    ordered = [
        results[name]
        for name in dict.fromkeys(record.name for record in records)
        if name in results
    ]
    replay_failures(golden, results, _mark_inherited(records, results))
    own_faults = [result for result in ordered if not result.ok and not result.inherited_from]
    for result in own_faults[:_MOST_DIAGNOSES]:
        if result.diagnose is not None:
            result.cause, result.evidence = result.diagnose()
    measured = {name for name, result in results.items() if result.has_values or not result.ok}
    problems = (
        []
        if measured
        else [
            "Nothing was compared: name files like the golden's, give a mapping, or give a "
            "log with lines of the checker."
        ]
    )
    if unmatched and strays_fail:
        problems.append(f"No golden tensor matches {listed(unmatched)}.")
    if results and not partial and (absent := _absent_outputs(records, measured)):
        problems.append(
            f"The model's outputs are missing: {listed(absent)}. If that is intended, pass "
            "partial=True."
        )
    return Comparison(
        ordered,
        [record.name for record in records if record.name not in results],
        unmatched,
        problems,
    )


def _mark_inherited(records: list[manifest.Record], results: dict[str, Result]) -> dict[str, str]:
    """An error flows along edges, also through what was not compared, until a tensor passes."""
    origins: dict[str, str] = {}
    for record in records:
        result = results.get(record.name)
        origin = next((origins[source] for source in record.sources if source in origins), None)
        if result is not None and not result.ok:
            result.inherited_from = origin
            origins[record.name] = origin or record.name
        elif result is None and origin:
            origins[record.name] = origin
    return origins


def _absent_outputs(records: list[manifest.Record], measured: set[str]) -> list[str]:
    """An output counts under any of its names: those of the tensors that it was passed on from.

    The model's inputs and weights are none of them, even where they happen to be equal.
    """
    by_name = {record.name: record for record in records}

    def is_present(record: manifest.Record) -> bool:
        waiting, seen = [record], {record.name}
        while waiting:
            twin = waiting.pop()
            if twin.name in measured:
                return True
            fresh = [by_name[name] for name in twin.sources if name in by_name and name not in seen]
            seen.update(source.name for source in fresh)
            waiting += [source for source in fresh if source.hash == record.hash and source.sources]
        return False

    return [record.name for record in records if record.final and not is_present(record)]
