"""Streams a data set through a model, and keeps the range of each activation."""

import itertools
import operator
import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import tdq
from tdq.api import pickling, shipping
from tdq.api.dump import check_patterns
from tdq.api.samples import naming_files, note_sample, samples_of
from tdq.api.sources import open_source
from tdq.capture.source import Depth, Level, Source
from tdq.capture.stages import Stages
from tdq.errors import as_path
from tdq.fixed.ranges import Chooser
from tdq.fixed.statistics import Statistics
from tdq.patterns import Patterns
from tdq.progress import progress
from tdq.store.calibration import Calibration, Method, check_replaceable
from tdq.store.options import Policy
from tdq.store.staging import new_file
from tdq.targets.recipe import Options as ImageOptions

Forward = Callable[[Any, Any], object]

# A worker's histograms are about as large as a sample, so it sends them after several.
_SAMPLES_A_TASK = 4


def calibrate(
    model: Any,
    out: str | os.PathLike[str] | None,
    samples: Iterable[Any] | str | os.PathLike[str],
    *,
    images: ImageOptions | None = None,
    method: Method = "minmax",
    percentile: float | None = None,
    bits: int | None = None,
    symmetric: bool = False,
    forward: Forward | None = None,
    executor: Executor | None = None,
    level: Level = "modules",
    include: Patterns = None,
    exclude: Patterns = None,
    key: str | None = None,
    trust: bool = False,
    overwrite: bool = False,
) -> Calibration:
    """Find each float activation's range over `samples`, and write them to the file `out`.

    `samples` and `images` are as for `dump_batch`.
    "minmax" keeps every value, "percentile" that share of them, and "mse" gives the least squared
    error at `bits`. `forward(run, sample)` stands in for calling the model, like the block of
    `record`, and joins stages. With an `executor`, its workers must see the folder of `out`.
    """
    if out is None and executor is not None:
        raise ValueError("with an executor, give out: the model goes to the workers beside it")
    if out is not None:
        check_replaceable(as_path("out", out))
    chooser = Chooser.of(method, symmetric, percentile=percentile, bits=bits)
    source = open_source(model, Depth(level), key, trust)
    if isinstance(source, Stages) and forward is None:
        raise ValueError("tdq does not know what lies between stages: give forward=, to run them")
    samples = samples_of(samples, source, images)
    policy = Policy(include=include, exclude=exclude)
    job = _Job(source, source.producer(), policy, method != "minmax", forward)
    with (
        naming_files(samples),
        nullcontext() if out is None else new_file(out, overwrite) as path,
        progress("samples", operator.length_hint(samples)) as step,
    ):
        statistics, count = job.new_statistics(), 0

        def counted() -> None:
            nonlocal count
            count += 1
            step()

        def take(result: tuple[Statistics, int]) -> None:
            part, samples_in_it = result
            statistics.merge(part)
            for _ in range(samples_in_it):
                counted()

        if executor is None or path is None:
            job.feed(enumerate(samples), statistics, counted)
        else:
            shipping.run_all(executor, job, path, _tasks(samples), take)
        if not count:
            raise ValueError("samples is empty, so there is nothing to calibrate with")
        check_patterns(policy, not statistics.found)
        if isinstance(source, Stages) and not policy.patterns():
            _warn_of_idle_stages(source, statistics)
        calibration = Calibration(
            method=method,
            samples=count,
            settings=chooser.settings(),
            producer={"tdq": tdq.__version__, **job.producer},
            ranges={name: chooser.choose(found) for name, found in statistics.found.items()},
        )
        if path is not None:
            path.write_bytes(calibration.encode())
    return calibration


@dataclass
class _Job:
    source: Source
    producer: dict[str, str | int]
    policy: Policy
    wants_histograms: bool
    forward: Forward | None

    def new_statistics(self) -> Statistics:
        return Statistics(self.policy, self.wants_histograms)

    def feed(
        self, samples: Iterable[tuple[int, Any]], sink: Statistics, step: Callable[[], None]
    ) -> None:
        for index, sample in samples:
            try:
                with self.source.prepared():  # so that no sample sees another's state
                    if self.forward is None:
                        self.source.run(sample, sink)
                    else:
                        with self.source.watching(sink) as run:
                            self.forward(run, sample)
            except Exception as error:
                note_sample(error, index)
                raise
            step()

    def __call__(self, samples: tuple[bytes, ...]) -> tuple[Statistics, int]:
        self.source.adopt(self.producer)
        statistics = self.new_statistics()
        self.feed(map(pickle.loads, samples), statistics, lambda: None)
        return statistics, len(samples)


def _warn_of_idle_stages(stages: Stages, statistics: Statistics) -> None:
    for stage in stages.names:
        if not any(name.startswith(f"{stage}/") for name in statistics.found):
            warnings.warn(
                f"the stage {stage} has no ranges: call it on some sample, and not by .forward(x)",
                stacklevel=3,
            )


def _tasks(samples: Iterable[Any]) -> Iterator[tuple[bytes, ...]]:
    """Each is pickled before the next is asked for, which may reuse its memory."""
    numbered = map(pickling.dumps, enumerate(samples))
    return itertools.batched(numbered, _SAMPLES_A_TASK, strict=False)
