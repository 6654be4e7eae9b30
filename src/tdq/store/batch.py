"""The folder of a batch: the weights once, and a dump for each sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import xxhash

from tdq.errors import DumpError, listed
from tdq.store import manifest
from tdq.store.locks import claim
from tdq.store.manifest import Batch, Manifest, Sample
from tdq.store.ownership import SAMPLES, sample_folder, sample_folders
from tdq.store.staging import new_file, recover

_JOB = ".job.tdq-pickle"


class BatchFolder:
    def __init__(self, root: Path, fingerprint: dict[str, str]) -> None:
        self.root = root
        self.job_path = root / _JOB  # where workers find the model
        self.manifest = _read_matching(root, fingerprint)
        (root / SAMPLES).mkdir(exist_ok=True)
        self._clear_leftovers()

    def has(self, sample: Sample) -> bool:
        """Whether this sample is done. If it is not, the batch counts as unfinished from now on."""
        folder = sample_folder(self.root, sample.index)
        if not folder.exists():
            self._set_progress(None)
            return False
        if manifest.read(folder).sample != sample:
            raise _different_run(self.root, f"other inputs for sample {sample.index}")
        return True

    def finish(self, count: int) -> None:
        if (present := len(sample_folders(self.root))) != count:
            raise _different_run(self.root, f"{present} samples, not {count}")
        self._set_progress(count)

    def _set_progress(self, count: int | None) -> None:
        batch = self.manifest.batch
        assert batch is not None
        if batch.samples != count:
            self.manifest = msgspec.structs.replace(
                self.manifest, batch=Batch(batch.fingerprint, count is not None, count)
            )
            with new_file(self.root / manifest.FILE_NAME, overwrite=True) as temporary:
                temporary.write_bytes(manifest.encode(self.manifest))
                temporary.chmod(0o444)

    def _clear_leftovers(self) -> None:
        for leftover in list(self.root.glob(f"{SAMPLES}/.*.tdq-new")):
            recover(leftover.with_name(leftover.name.split(".")[1]))
        for leftover in self.root.glob(".*.tdq-*"):
            leftover.unlink()


@contextmanager
def holding(root: Path, fingerprint: dict[str, str]) -> Iterator[BatchFolder]:
    """Yield a batch that no other run may write to."""
    with claim(root, root):
        batch = BatchFolder(root, fingerprint)
        try:
            yield batch
        finally:
            batch.job_path.unlink(missing_ok=True)


def identity_of(fingerprint: dict[str, str]) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(fingerprint, order="sorted"))


def is_batch(root: Path) -> bool:
    recover(root)
    return (root / manifest.FILE_NAME).exists() and manifest.read(root).batch is not None


def _read_matching(root: Path, fingerprint: dict[str, str]) -> Manifest:
    contents = manifest.read(root)
    known = contents.batch.fingerprint if contents.batch else {}
    if differing := [part for part in fingerprint if known.get(part) != fingerprint[part]]:
        raise _different_run(root, f"other {listed(differing)}")
    return contents


def _different_run(root: Path, difference: str) -> DumpError:
    return DumpError(
        f"{root} holds a batch with {difference}: name a new folder, or pass overwrite=True to "
        "start again."
    )
