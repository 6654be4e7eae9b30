"""Opens the files of a dump, if their places and sizes are as the manifest says."""

import os
import stat
from pathlib import Path

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array
from tdq.errors import DumpError
from tdq.store import manifest
from tdq.store.manifest import File

# Smaller files are read, since a process may only have some 65,000 mappings.
_MAPPED_BYTES = 64 << 10
_BYTE = np.dtype(np.uint8)


class Directory:
    """Paths are text here, since pathlib would take longer than reading a small file does."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._start = f"{path}/"
        self._linked = tuple(
            f"{name}/" for name in ("weights", "activations") if os.path.islink(path / name)
        )

    def read(self, file: File) -> Array:
        """Its bytes, read-only."""
        self.check(file)
        return self.read_checked(file)

    def check(self, file: File) -> os.stat_result:
        path = self._start + file.path
        try:
            facts = os.lstat(path)
            if stat.S_ISLNK(facts.st_mode) or file.path.startswith(self._linked):
                if self.path.resolve() not in Path(os.path.realpath(path)).parents:
                    raise DumpError(
                        f"{path} is a link that leaves the dump: copy the dump with its files."
                    )
                facts = os.stat(path)
        except OSError:
            raise DumpError(f"{path} is missing. Copy or make the dump again.") from None
        if not stat.S_ISREG(facts.st_mode):
            raise DumpError(f"{path} is a folder or a pipe. Copy or make the dump again.")
        if facts.st_size != file.size:
            raise self.damaged(file, f"it holds {facts.st_size} bytes, but should hold {file.size}")
        return facts

    def read_checked(self, file: File) -> Array:
        return read_bytes(self._start + file.path, file.size)

    def damaged(self, file: File, cause: str) -> DumpError:
        return manifest.damaged(self.path / file.path, cause)


def read_bytes(path: str | Path, size: int) -> Array:
    """A plain file whose size is known, read-only."""
    if size < _MAPPED_BYTES:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            contents = os.read(descriptor, size)
        finally:
            os.close(descriptor)
        if len(contents) == size:
            return np.frombuffer(contents, _BYTE)
    return _core.map_file(path, True)
