"""The folder of an export, whose index tells it from one that must not be replaced."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from tdq import _core
from tdq.arrays.convert import Array
from tdq.errors import add_note, check_overwrite, listed
from tdq.progress import progress
from tdq.reading import Limit, read_utf8
from tdq.store.files import naming
from tdq.store.ownership import is_litter
from tdq.store.staging import new_folder

INDEX = "tdq-export.json"
_LIMIT = Limit("an export's index", 1024)
# Each piece costs two turns at the GIL, and its text should stay in the cache.
PIECE_BYTES = 512 << 10

Write: TypeAlias = Callable[[Any], object]


class _Index(msgspec.Struct):
    files: list[str]


class Folder:
    """`facts` go into the index."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders = {""}
        self.files: list[str] = []
        self.facts: dict[str, Any] = {}

    @contextmanager
    def create(self, name: str) -> Iterator[Write]:
        if (inner := name.rpartition("/")[0]) not in self._folders:
            (self._root / inner).mkdir(exist_ok=True)
            self._folders.add(inner)
        self.files.append(name)
        path = f"{self._root}/{name}"
        with naming(path), open(path, "xb") as file:
            yield file.write

    def write_text(self, name: str, text: str) -> None:
        with self.create(name) as write:
            write(text.encode())


@contextmanager
def new_export(out: str | os.PathLike[str], overwrite: bool) -> Iterator[Folder]:
    with new_folder(out, partial(_check_replaceable, overwrite=overwrite)) as root:
        folder = Folder(root)
        yield folder
        folder.files.sort()
        index = msgspec.json.encode({**folder.facts, "files": folder.files})
        with folder.create(INDEX) as write:
            write(index.replace(b'{"name":', b'\n{"name":') + b"\n")


def run_all(jobs: Iterable[Callable[[], None]]) -> None:
    """The jobs come smallest first. Small ones are mostly Python and large ones let go of the GIL,
    so this thread starts at one end and the others at the other."""
    waiting, lock = deque(jobs), threading.Lock()

    def work(take: Callable[[], Callable[[], None]], step: Callable[[], None]) -> None:
        try:
            while job := _next(take):
                job()
                with lock:
                    step()
        finally:
            waiting.clear()

    with progress("files", len(waiting)) as step, ThreadPoolExecutor() as pool:
        others = [pool.submit(work, waiting.pop, step) for _ in range(_core.num_threads() - 1)]
        work(waiting.popleft, step)
        for other in others:
            other.result()


def _next(take: Callable[[], Callable[[], None]]) -> Callable[[], None] | None:
    try:
        return take()
    except IndexError:
        return None


def pieces(flat: Array, multiple: int = 1) -> Iterator[Array]:
    """Runs of a multiple of this many elements. Pages of the file are given back as they go by."""
    step = max(PIECE_BYTES // flat.itemsize // multiple, 1) * multiple
    for start in range(0, flat.size, step):
        yield flat[start : start + step]
        _core.note_streamed(step)


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    try:
        own = {INDEX, *msgspec.json.decode(read_utf8(folder / INDEX, _LIMIT), type=_Index).files}
    except (OSError, ValueError, RecursionError) as error:
        refusal = FileExistsError(
            f"{folder} holds files that are not an export: name a new folder."
        )
        if not isinstance(error, OSError):
            add_note(refusal, f"Its {INDEX} cannot be read: {error}")
        raise refusal from None
    check_overwrite(folder, overwrite)
    own.update([name.partition("/")[0] for name in own])
    names = (path.relative_to(folder) for path in folder.rglob("*") if not is_litter(path.name))
    if strangers := sorted(name for name in names if name.as_posix() not in own):
        raise FileExistsError(
            f"{folder} also holds {listed(strangers)}, which overwriting would delete: move that "
            "away, or name a new folder."
        )
