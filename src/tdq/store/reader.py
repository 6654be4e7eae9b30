"""The one reader of dumps."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import overload

from tdq.errors import DumpError, as_path, close_names, listed
from tdq.store import manifest
from tdq.store.batch import identity_of
from tdq.store.directory import Directory
from tdq.store.entry import Entry
from tdq.store.manifest import File, Kind, Manifest, Record
from tdq.store.ownership import sample_folder, sample_folders
from tdq.store.scan import hash_of


class Entries(Mapping[str, Entry]):
    """Tensors by name, in order."""

    def __init__(self, directory: Directory, records: list[Record]) -> None:
        self._directory = directory
        self.records = records
        self._records = {record.name: record for record in records}

    def __getitem__(self, name: str) -> Entry:
        if name not in self._records:
            raise _not_found(self._directory.path, name, self._records)
        return Entry(self._directory, self._records[name])

    def __contains__(self, name: object) -> bool:
        return name in self._records

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return f"<{len(self)} tensors: {listed(self)}>"


class Dump:
    """A dump on disk. A batch has `samples`, each a dump with the batch's weights."""

    def __init__(
        self, path: Path, contents: Manifest | None = None, weights: Entries | None = None
    ) -> None:
        self.path = path.absolute()
        self._directory = Directory(self.path)
        self._contents = contents
        self._weights = weights

    @cached_property
    def manifest(self) -> Manifest:
        return self._contents or manifest.read(self.path)

    @cached_property
    def weights(self) -> Entries:
        if self._weights is not None:
            return self._weights
        sample, root = self.manifest.sample, self.path.resolve().parent.parent
        if sample is not None and (root / manifest.FILE_NAME).exists():
            batch = load(root)
            if (
                batch.manifest.batch
                and identity_of(batch.manifest.batch.fingerprint) == sample.batch
            ):
                return batch.weights
        return Entries(self._directory, self.manifest.weights)

    @cached_property
    def activations(self) -> Entries:
        return Entries(self._directory, self.manifest.activations)

    @cached_property
    def not_captured(self) -> dict[str, str]:
        return {omission.name: omission.reason for omission in self.manifest.not_captured}

    @property
    def finished(self) -> bool:
        """False only for a batch that has samples still to come."""
        return self.manifest.batch is None or self.manifest.batch.finished

    @cached_property
    def samples(self) -> Sequence[Dump]:
        batch = self.manifest.batch
        if batch is None:
            return ()
        if batch.samples is None:
            return _Samples(self, [int(folder.name) for folder in sample_folders(self.path)])
        return _Samples(self, range(batch.samples))

    def find(self, name: str) -> tuple[Entry, Kind]:
        """A tensor by its name or that of one of its files, and which file that is."""
        for entries in (self.activations, self.weights):
            if name in entries:
                return entries[name], "values"
        if found := self._by_file_name.get(Path(name).name):
            return Entry(self._directory, found[0]), found[1]
        records = (*self.manifest.activations, *self.manifest.weights)
        raise _not_found(self.path, name, [record.name for record in records])

    @cached_property
    def _by_file_name(self) -> dict[str, tuple[Record, Kind]]:
        return {
            file.path.partition("/")[2]: (record, kind)
            for record in (*self.manifest.weights, *self.manifest.activations)
            for kind, file in record.files.items()
        }

    def verify(self, step: Callable[[], None] = lambda: None) -> list[str]:
        """What is wrong with the files, by their sizes and hashes. Empty for a whole dump."""
        problems = [] if self.finished else [f"{self.path} is a batch that is not finished."]
        hashes: dict[tuple[int, int], str] = {}
        for record in (*self.manifest.weights, *self.manifest.activations):
            entry = Entry(self._directory, record)
            try:
                for kind, file in record.files.items():
                    if not kind.endswith("text"):
                        entry.check_size(file, entry.format_of(kind))
                        entry.listed(kind)
            except DumpError as error:
                problems.append(str(error))
        for file in self.manifest.files():
            step()
            try:
                self._check_hash(file, hashes)
            except DumpError as error:
                problems.append(str(error))
        for index in range(len(self.samples)):
            try:
                problems += self.samples[index].verify(step)
            except DumpError as error:
                return [*problems, str(error)]
        return problems

    def _check_hash(self, file: File, hashes: dict[tuple[int, int], str]) -> None:
        """A file with several names is read once, and its hash is kept in `hashes`."""
        facts = self._directory.check(file)
        identity = (facts.st_dev, facts.st_ino)
        found = hashes.get(identity) or hash_of(self._directory.read_checked(file))
        if facts.st_nlink > 1:
            hashes[identity] = found
        if found != file.hash:
            raise self._directory.damaged(file, "its hash differs")

    def __repr__(self) -> str:
        rest = (
            f"{len(self.samples)} samples"
            if self.manifest.batch
            else f"{len(self.activations)} activations"
        )
        return f"<Dump {self.path.name}: {len(self.weights)} weights, {rest}>"


class _Samples(Sequence[Dump]):
    """Opens each sample when it is asked for."""

    def __init__(self, batch: Dump, indices: Sequence[int]) -> None:
        self._batch = batch
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Dump: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Dump]: ...
    def __getitem__(self, index: int | slice) -> Dump | Sequence[Dump]:
        if isinstance(index, slice):
            return _Samples(self._batch, self._indices[index])
        folder = sample_folder(self._batch.path, self._indices[index])
        return Dump(folder, manifest.read(folder), self._batch.weights)


def _not_found(root: Path, name: str, names: Iterable[str]) -> KeyError:
    return KeyError(f"{root} has no tensor {name!r}{close_names(name, names)}")


def load(path: str | os.PathLike[str]) -> Dump:
    """Open a dump. Its tensors are read when they are used."""
    folder = as_path("the dump", path)
    return Dump(folder, manifest.read(folder))
