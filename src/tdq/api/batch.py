"""Many runs of one model, resumable, on any executor."""

from __future__ import annotations

import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import xxhash

from tdq.api import shipping
from tdq.api.dump import Options, check_patterns, set_up
from tdq.api.samples import naming_files, note_sample, samples_of
from tdq.capture import fingerprint
from tdq.capture.source import Source
from tdq.errors import as_path
from tdq.progress import progress
from tdq.store.batch import BatchFolder, holding, identity_of, is_batch
from tdq.store.manifest import Batch, Sample
from tdq.store.options import Policy
from tdq.store.ownership import sample_folder
from tdq.store.reader import Dump
from tdq.store.writer import writing

if TYPE_CHECKING:
    from tdq.targets.recipe import Options as ImageOptions


def dump_batch(
    model: Any,
    out: str | os.PathLike[str],
    samples: Iterable[Any] | str | os.PathLike[str],
    *,
    images: ImageOptions | None = None,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> Dump:
    """Write the weights once, and a dump for each of `samples`, which are `inputs` of `dump`.

    `samples` may be a folder of .npy, .npz or image files, and `images` holds options of `prepare`.
    Calling it again continues an interrupted batch, provided that the model, the options and the
    samples so far are the same. With an `executor`, its workers must see the folder `out`.
    """
    source, policy, overwrite = set_up(model, options)
    samples = samples_of(samples, source, images)
    root = as_path("out", out).absolute()
    producer = source.producer()
    total, remaining = operator.length_hint(samples), iter(samples)
    first = list(itertools.islice(remaining, 1))
    if not first:
        raise ValueError("samples is empty, so there is nothing to dump")
    with source.prepared():
        marks = {
            "model code or settings": source.structure(),
            "weights": fingerprint.of_weights(source),
            "options": xxhash.xxh3_128_hexdigest(policy.describe().encode()),
            "framework version, thread count or autocast": repr(producer),
        }

    def sample_of(index: int, inputs: Any) -> Sample:
        return Sample(index, identity_of(marks), fingerprint.of_value(inputs))

    if is_new := overwrite or not is_batch(root):
        with naming_files(samples), writing(root, policy, overwrite) as writer:
            writer.producer |= producer
            writer.batch = Batch(marks, finished=False)
            with source.prepared():
                source.give_weights(writer)
            if root.exists():  # the old dump goes only once the new run has shown that it works
                trial = _SampleJob(source, policy, writer.root, producer, is_new)
                trial((sample_of(0, first[0]), first[0]))

    with naming_files(samples), holding(root, marks) as batch, progress("samples", total) as step:
        count = 0

        def missing() -> Iterator[tuple[Sample, Any]]:
            nonlocal count
            for count, inputs in enumerate(itertools.chain(first, remaining), 1):
                sample = sample_of(count - 1, inputs)
                if batch.has(sample):
                    step()
                else:
                    yield sample, inputs

        _run(_SampleJob(source, policy, root, producer, is_new), missing(), batch, executor, step)
        batch.finish(count)
    return Dump(root, batch.manifest)


@dataclass
class _SampleJob:
    source: Source
    policy: Policy
    root: Path
    producer: dict[str, str | int]
    is_new: bool  # so the policy has seen the weights, and knows what matches nothing

    def __call__(self, item: tuple[Sample, Any]) -> None:
        sample, inputs = item
        try:
            self.source.adopt(self.producer)
            with writing(
                sample_folder(self.root, sample.index), self.policy, overwrite=False
            ) as writer:
                writer.producer |= self.producer
                writer.sample = sample
                with self.source.prepared():
                    self.source.run(inputs, writer)
                is_empty = not writer.counts["activations"]
                if is_empty or (self.is_new and sample.index == 0):
                    check_patterns(self.policy, is_empty)
        except Exception as error:
            note_sample(error, sample.index, " Finished samples are kept for the next run.")
            raise


def _run(
    job: _SampleJob,
    items: Iterable[tuple[Sample, Any]],
    batch: BatchFolder,
    executor: Executor | None,
    step: Callable[[], None],
) -> None:
    if executor is not None:
        shipping.run_all(executor, job, batch.job_path, items, lambda _: step())
        return
    for item in items:
        job(item)
        step()
