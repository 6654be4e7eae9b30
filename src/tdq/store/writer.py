"""The one writer of dumps."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import tdq
from tdq import _core
from tdq.arrays.convert import Array, is_narrow
from tdq.arrays.layout import contiguous
from tdq.store import manifest, scan
from tdq.store.encoder import Encoded, Encoder
from tdq.store.files import Files, naming
from tdq.store.ledger import Ledger
from tdq.store.locks import uninterrupted
from tdq.store.manifest import Batch, Manifest, Omission, Record, Sample
from tdq.store.options import Policy
from tdq.store.ownership import check_replaceable
from tdq.store.staging import new_folder
from tdq.store.tensor import Integers, Tensor

_HELD = "held-"  # begins the names of files whose own are not known yet
# Between two layers of a model the cache is cold, and one record costs as much as four in a row.
_RECORDS_AT_ONCE = 32

# A record that names the files that first had its contents, and their stem.
type _Stored = tuple[Record, str]


class Writer:
    """A `Sink` that fills a folder."""

    def __init__(self, root: Path, policy: Policy) -> None:
        self.producer: dict[str, str | int] = {"tdq": tdq.__version__}
        if policy.target.name:
            self.producer["target"] = policy.target.name
        self.step: Callable[[], None] = lambda: None  # called after each tensor
        self.batch: Batch | None = None
        self.sample: Sample | None = None
        self.counts = {"weights": 0, "activations": 0}
        self.omissions: dict[str, str] = {}
        self.root = root
        self._policy = policy

        for folder in ("weights", "activations"):
            (root / folder).mkdir()
        self._queue = _core.WriteQueue(policy.queue_bytes)
        self._files = Files(root, self._queue)
        self._encoded: dict[tuple[object, ...], Encoded] = {}
        self._ledger = Ledger(root)
        self._unentered: list[tuple[_Stored, str, str]] = []

        self._port_owners: dict[str, str] = {}
        self._count = 0
        self._lock = threading.RLock()
        self._failure: BaseException | None = None

    def add(self, tensor: Tensor, number: int) -> None:
        if self._policy.wants(tensor):
            stem = self._stem_of(tensor, number)
            self._record(tensor, self._store(tensor, stem), stem)

    def hold(self, tensor: Tensor) -> Callable[[int], None]:
        if not self._policy.wants(tensor):
            return lambda number: None
        stored = self._store(tensor, None)
        return lambda number: self._record(tensor, stored, self._stem_of(tensor, number))

    def omit(self, name: str, reason: str) -> None:
        self.omissions.setdefault(name, reason)

    def between_ops[T](self, task: Callable[[], T]) -> T:
        with self._lock:
            return self._queue.run_beside(task)

    def flush(self) -> None:
        with self._lock:
            self._queue.give_back()

    def close(self) -> None:
        with self._lock:
            self._queue.close()
            self._ledger.close()

    def finish(self) -> None:
        with self._lock:
            if self._queue.has_team():
                self._queue.run_beside(self._write_rest)
            else:
                self._write_rest()
        for path in list(self.root.glob(f"{_HELD}*")):
            path.unlink()

    def _write_rest(self) -> None:
        omissions = [Omission(*omission) for omission in self.omissions.items()]
        frame = Manifest(
            manifest.FORMAT,
            manifest.VERSION,
            self.producer,
            [],
            [],
            omissions,
            self.batch,
            self.sample,
        )
        self._enter_records()
        if self._failure is not None:  # the model's own code may have caught it
            raise self._failure
        self._ledger.write(frame)
        self._queue.wait()

    def _stem_of(self, tensor: Tensor, number: int) -> str:
        """A target may name a file by its port alone, which a later call or stage has too."""
        stem = self._policy.stem_of(tensor, number)
        if tensor.port is None or self._port_owners.setdefault(stem, tensor.name) == tensor.name:
            return stem
        return f"{stem}~{number}"

    def _store(self, tensor: Tensor, stem: str | None) -> _Stored:
        with self._lock:
            try:
                return self._encode(tensor, tensor.read(), stem or f"{_HELD}{self._count}")
            except BaseException as error:
                error.add_note(f"This happened while dumping {tensor.name}.")
                self._failure = error
                raise

    def _encode(self, tensor: Tensor, values: Array | Integers, stem: str) -> _Stored:
        born, array = (
            (values, _widened(values.array)) if isinstance(values, Integers) else (None, values)
        )
        dtype_name, form, scheme, static = self._policy.treatment_of(tensor, array)
        digest = None
        # Most activations repeat another, so it pays to read them once more before writing.
        if array.nbytes <= scan.PIECE_BYTES or (array.flags.c_contiguous and not tensor.is_weight):
            array = contiguous(array)
            digest = scan.hash_of(array)
        shape = array.shape
        # The policy keeps its schemes alive, so their addresses tell them apart.
        key = (digest, dtype_name, shape, id(scheme), form, static)
        encoded = self._encoded.get(key) if born is None else None
        if encoded is None:
            encoder = Encoder(self._files, self._policy.keep, stem, array, form, static)
            try:
                encoded = encoder.encode(born or scheme, digest, tensor.is_fleeting)
            finally:
                self._queue.repay()
            if digest is not None and born is None:
                self._encoded[key] = encoded
        record = Record(
            tensor.name,
            tensor.role,
            self._count,
            dtype_name,
            shape,
            encoded.hash,
            encoded.statistics,
            encoded.files,
            tensor.op,
            tensor.sources,
            encoded.quantization,
            tensor.is_final,
            tensor.module,
            tensor.layer,
        )
        self._count += 1
        return record, encoded.stem

    def _record(self, tensor: Tensor, stored: _Stored, stem: str) -> None:
        group = "weights" if tensor.is_weight else "activations"
        with self._lock:
            self.counts[group] += 1
            self._unentered.append((stored, group, stem))
            if len(self._unentered) >= _RECORDS_AT_ONCE:
                self._enter_records()
            self.step()

    def _enter_records(self) -> None:
        """Give each tensor files of its own name, and its line in the manifest."""
        with uninterrupted():
            batch, self._unentered = self._unentered, []
            if self._failure is not None:  # `finish` will raise it
                return
            try:
                with naming(self.root / manifest.FILE_NAME):
                    for (record, first_stem), group, stem in batch:
                        if stem != first_stem:
                            record = replace(record, files=self._files.under(stem, record.files))
                        self._ledger.add(record, group)
                self._files.make_links()
            except BaseException as error:
                self._failure = error
                raise


@contextmanager
def writing(out: str | os.PathLike[str], policy: Policy, overwrite: bool) -> Iterator[Writer]:
    """Yield a writer whose dump appears at `out`, whole, if the block succeeds."""
    with new_folder(out, partial(check_replaceable, overwrite=overwrite)) as root:
        writer = Writer(root, policy)
        try:
            yield writer
            writer.finish()
        finally:
            writer.close()


def _widened(integers: Array) -> Array:
    """4-bit integers are stored one to a byte."""
    if not is_narrow(integers.dtype):
        return integers
    return integers.astype(np.uint8 if integers.dtype.name[0] == "u" else np.int8)
