"""Puts contents on disk, each once."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xxhash

from tdq import _core
from tdq.arrays.convert import Array
from tdq.arrays.layout import Layout
from tdq.store.manifest import SUFFIXES, File, Kind
from tdq.store.scan import hash_dense, hash_of

# Below this, a kernel's output is faster written from memory than through a mapping.
_MAPPED_BYTES = 8 << 20


class Files:
    def __init__(self, root: Path, queue: _core.WriteQueue) -> None:
        self._root = f"{root}{os.sep}"
        self._queue = queue
        self._paths: dict[str, str] = {}
        self._links: list[tuple[str, str]] = []

    def put(
        self, path: str, dense: Array, digest: str, is_fleeting: bool, layout: Layout | None = None
    ) -> File:
        """Write an array in the background. One that `is_fleeting` is only lent to the queue."""
        first = self._paths.setdefault(digest, path)
        if first != path:
            self._links.append((first, path))
        else:
            self._queue.write(self._root + path, dense, is_fleeting)
        return File(path, dense.nbytes, digest, layout)

    def reserve(self, path: str, size: int) -> Array:
        """Bytes for a kernel to fill before `finish`: the file itself if they are many."""
        mapped = self.map_if_large(path, size)
        return np.empty(size, np.uint8) if mapped is None else mapped

    def map_if_large(self, path: str, size: int) -> Array | None:
        if size < _MAPPED_BYTES:
            return None
        return _core.create_mapped_file(self._root + path, size, True)

    def finish(self, path: str, contents: Array, layout: Layout | None) -> File:
        if contents.nbytes < _MAPPED_BYTES:
            return self.put(path, contents, hash_dense(contents), False, layout)
        return self._adopt(File(path, contents.nbytes, hash_of(contents), layout))

    def stream(
        self,
        path: str,
        produce: Callable[[Callable[[memoryview], None]], None],
        layout: Layout | None = None,
    ) -> File:
        """Have `produce` write a file of unknown size, piece by piece."""
        hasher = xxhash.xxh3_128()
        with naming(self._root + path), open(self._root + path, "xb", opener=read_only) as file:

            def write(piece: memoryview) -> None:
                hasher.update(piece)
                file.write(piece)

            produce(write)
            size = file.tell()
        return self._adopt(File(path, size, hasher.hexdigest(), layout))

    def under(self, stem: str, files: dict[Kind, File]) -> dict[Kind, File]:
        """Links to a tensor's files, by the names of another stem."""
        named = {}
        for kind, file in files.items():
            path = stem + SUFFIXES[kind]
            self._links.append((file.path, path))
            named[kind] = File(path, file.size, file.hash, file.layout)
        return named

    def make_links(self) -> None:
        """Queue the links that have been asked for, which is cheaper for many at once."""
        links, self._links = self._links, []
        self._queue.link(self._root, links)

    def _adopt(self, file: File) -> File:
        first = self._paths.setdefault(file.hash, file.path)
        if first != file.path:
            os.unlink(self._root + file.path)
            self._links.append((first, file.path))
        return file


def read_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o444)


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """A failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
