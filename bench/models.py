"""Whole dumps of pretrained ResNet-50, which is downloaded on first use."""

import filecmp
import os
import shutil
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import peers
import torch
import transformers
import xxhash
from bare_dump import bare_dump
from timing import Job, Race

import tdq

RESERVED_BYTES = 128 << 10  # from here ext4 fills a file faster if its space is reserved


def resnet50() -> torch.nn.Module:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()


def check_weights(ours: Path, recipe: Path) -> int:
    names = sorted(path.name for path in recipe.iterdir())
    assert names == sorted(path.name for path in ours.iterdir())
    same, _, _ = filecmp.cmpfiles(ours, recipe, names, shallow=False)
    assert same == names, set(names) - set(same)
    return len(names)


def contents_of(dump: Path) -> set[bytes]:
    return {xxhash.xxh3_128_digest(path.read_bytes()) for path in dump.glob("*/*")}


def on_both_cores[T](work: Callable[[T], object], items: list[T]) -> None:
    """The threads start from the two ends, so that they seldom wait for one folder."""

    def work_through(take: Callable[[], T]) -> None:
        with suppress(IndexError):
            while True:
                work(take())

    waiting = deque(items)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work_through, (waiting.pop, waiting.popleft)))


def file_writer(dump: Path, out: Path) -> Job:
    """Writes a dump's files again from ready bytes, with links for the repeats."""
    twins = defaultdict(list)
    for path in sorted(dump.glob("*/*")):
        twins[path.stat().st_ino].append(path.relative_to(dump))
    files = [
        ((dump / names[0]).read_bytes(), [str(out / name) for name in names])
        for names in twins.values()
    ]

    def write_one(twins: tuple[bytes, list[str]]) -> None:
        contents, (first, *others) = twins
        file = os.open(first, os.O_WRONLY | os.O_CREAT)
        if len(contents) >= RESERVED_BYTES:
            os.posix_fallocate(file, 0, len(contents))
        assert os.write(file, contents) == len(contents)
        os.close(file)
        for path in others:
            os.link(first, path)

    def write() -> None:
        for folder in ("weights", "activations"):
            (out / folder).mkdir(parents=True)
        on_both_cores(write_one, files)

    return write


def arithmetic(dump: tdq.Dump) -> Job:
    """Hashes a dump's tensors and quantizes each distinct one, while it is in the cache."""
    twins = defaultdict(list)
    for entry in (*dump.weights.values(), *dump.activations.values()):
        if entry.quantized_path:
            twins[entry.path.stat().st_ino].append(entry)
    arrays = [(np.array(entries[0].array), len(entries)) for entries in twins.values()]

    def work(repeated: tuple[np.ndarray, int]) -> None:
        array, count = repeated
        for _ in range(count):
            xxhash.xxh3_128_digest(array)
        xxhash.xxh3_128_digest(tdq.quantize(array).data)

    def run() -> None:
        threads = tdq.num_threads()
        tdq.set_num_threads(1)
        on_both_cores(work, arrays)
        tdq.set_num_threads(threads)

    return run


def main() -> None:
    torch.set_num_threads(tdq.num_threads())
    model, x = resnet50(), torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        ours = partial(tdq.dump, model, out, x, bits=8)
        peers.hooks_and_numpy(model, x, Path(folder, "recipe"))
        count = check_weights(ours().path / "weights", Path(folder, "recipe/weights"))
        bare_dump(model, x, Path(folder, "bare"))
        assert contents_of(Path(folder, "bare")) == contents_of(out)
        for other in ("recipe", "bare"):
            shutil.rmtree(Path(folder, other))
        print(f"All {count} weight files equal the recipe's.\n\n{Race.HEADER}")
        clear = partial(shutil.rmtree, out, ignore_errors=True)
        rivals = {"hooks and NumPy": partial(peers.hooks_and_numpy, model, x, out)}
        floor = {
            "only the forward pass": torch.no_grad()(partial(model, x)),
            "only writing the files": file_writer(out, out),
            "only hashing and quantizing": arithmetic(tdq.load(out)),
            "the same files without names or manifest": partial(bare_dump, model, x, out),
        }
        title = "ResNet-50, weights and modules, float and int8"
        print(Race(title, ours, rivals, 3, 5, clear, 15, floor).run())


if __name__ == "__main__":
    main()
