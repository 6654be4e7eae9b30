"""Picks how the actual side is read: as a dump, as plain files or as a serial log."""

import functools
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tdq.arrays.layout import Layout
from tdq.comparison import checks, dumps, files
from tdq.comparison.diagnosis.case import Origin
from tdq.comparison.float_and_fixed import FloatAndFixed, blame_quantization, is_float_and_fixed
from tdq.comparison.frameworks import spans_frameworks
from tdq.comparison.judge import Judge
from tdq.comparison.mapping import read_mapping
from tdq.comparison.results import Comparison
from tdq.comparison.serial_log import read_log
from tdq.comparison.tolerances import Tolerance, Tolerances
from tdq.comparison.turning import turned
from tdq.comparison.verdict import conclude, gathered
from tdq.errors import DumpError, as_path, flag, listed
from tdq.store import manifest
from tdq.store.axes import axes_of
from tdq.store.entry import Entry
from tdq.store.options import Layouts, layouts_by_rank
from tdq.store.reader import Dump, load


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
    reference = _single(golden)
    place = actual.path if isinstance(actual, Dump) else as_path("actual", actual)
    place.stat()
    limits = Tolerances(Tolerance(atol, rtol, lsb, sqnr), tolerances or {})
    tensors = (*reference.weights.values(), *reference.activations.values()) if tolerances else ()
    if unused := limits.unused(tensors):
        warnings.warn(f"no tensor or op type matches the tolerance {listed(unused)}", stacklevel=2)
    pairs = read_mapping(mapping)
    if tensor is not None:
        if pairs:
            raise ValueError("tensor= and a mapping both say what the file holds: give one")
        if place.is_dir():
            raise ValueError(f"tensor= says what one file holds, but {place} is a folder")
        pairs = {tensor: place.name}
    layouts = layouts_by_rank(layout), layouts_by_rank(weight_layout)
    request = _Request(reference, limits, pairs, *layouts, flag("partial", partial))
    if (place / manifest.FILE_NAME).exists():
        return request.with_dump(_single(actual))
    return request.with_files(place)


@dataclass
class _Request:
    golden: Dump
    limits: Tolerances
    mapping: dict[str, str]
    layouts: dict[int, Layout]
    weight_layouts: dict[int, Layout]
    partial: bool

    def with_dump(self, actual: Dump) -> Comparison:
        golden = self.golden
        self._refuse_layouts(
            f"{actual.path} is a dump, whose manifest already says how it is laid out"
        )
        if not self.mapping and is_float_and_fixed(golden, actual):
            sides = FloatAndFixed(golden, actual)
            results = gathered(sides.results(self._judge_for), len(sides.pairs))
            ordered = [results[name] for name in golden.activations if name in results]
            missing = [name for name in golden.activations if name not in results]
            return Comparison(ordered, missing, [], sides.problems(self.partial))
        matched, unmatched = dumps.match_dumps(golden, actual, self.mapping)
        origin: Origin = "board" if "board" in actual.manifest.producer else "dump"
        if origin == "board":
            matched = [turned(pair, golden) for pair in matched]
        judge_for = functools.partial(self._judge_for, origin=origin)
        judged = dumps.judge_dumps(matched, judge_for, dumps.approximates(golden, actual))
        comparison = conclude(
            golden,
            gathered(judged, len(matched)),
            unmatched,
            partial=self.partial,
            strays_fail=not (self.partial or spans_frameworks(golden, actual)),
        )
        blame_quantization(golden, actual, comparison.failures)
        return comparison

    def with_files(self, place: Path) -> Comparison:
        paths = files.files_in(place) if place.is_dir() else [place]
        supplied, strays = files.match_files(self.golden, paths, self.mapping)
        if strays == [place]:
            return self._with_log(place)
        judged = files.judge_files(supplied, self._layout_of, self._judge_for)
        comparison = conclude(
            self.golden,
            gathered(judged, len(supplied)),
            [os.path.relpath(path, place) for path in strays],
            partial=self.partial or not place.is_dir(),
        )
        first = comparison.first_failure
        if first and first.cause is None and "target" in self.golden.manifest.producer:
            first.evidence += " If the board has types or scales of its own, run tdq import first."
        return comparison

    def _with_log(self, path: Path) -> Comparison:
        log = read_log(path)
        self._refuse_layouts(f"{path} is a log, whose checks were made in the golden's layout")
        checked, unmatched = checks.match_checks(self.golden, log.checks)
        results = gathered(checks.judge_checks(self.golden, checked, self._judge_for), len(checked))
        comparison = conclude(self.golden, results, unmatched, partial=self.partial)
        comparison.problems[:0] = log.problems
        return comparison

    def _refuse_layouts(self, reason: str) -> None:
        if self.layouts or self.weight_layouts:
            raise ValueError(reason)

    def _layout_of(self, entry: Entry) -> Layout | None:
        layouts = self.weight_layouts if entry.role in ("weight", "buffer") else self.layouts
        return layouts.get(len(entry.shape))

    def _judge_for(
        self, entry: Entry, actual_name: str, matched_by: str, origin: Origin = "files"
    ) -> Judge:
        given = self._layout_of(entry)
        axes = given.axes if given else axes_of(self.golden, entry)
        return Judge(entry, actual_name, matched_by, self.limits.of(entry), axes, origin)


def _single(given: Dump | str | os.PathLike[str]) -> Dump:
    dump = given if isinstance(given, Dump) else load(given)
    if dump.manifest.batch is not None:
        raise DumpError(
            f"{dump.path} is a batch: compare one of its samples, such as "
            f"{dump.path}/samples/000000."
        )
    return dump
