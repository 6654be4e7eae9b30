"""The folder of an export, whose index tells it from one that must not be replaced."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from tdq import _core
from tdq.arrays.convert import Array
from tdq.errors import check_no_strangers, check_overwrite
from tdq.reading import Limit, read_utf8
from tdq.store.ownership import EXPORT_INDEX, is_litter
from tdq.store.staging import new_folder

_LIMIT = Limit("an export's index", 1024)

# Of a file: a text, or a dense array and how it is to be formatted.
type Part = str | bytes | tuple[Array, _core.Spelling | _core.WordFormat]


class _Index(msgspec.Struct):
    files: list[str]


class Folder:
    """`facts` go into the index."""

    def __init__(self, root: Path, texts: _core.TextQueue) -> None:
        self._root = root
        self._texts = texts
        self._folders = {""}
        self.files: list[str] = []
        self.facts: dict[str, Any] = {}

    def write(self, name: str, *parts: Part) -> None:
        """The file is formatted and written in the background."""
        if (inner := name.rpartition("/")[0]) not in self._folders:
            (self._root / inner).mkdir(exist_ok=True)
            self._folders.add(inner)
        self.files.append(name)
        self._texts.add(f"{self._root}/{name}", parts)


@contextmanager
def new_export(out: str | os.PathLike[str], overwrite: bool) -> Iterator[Folder]:
    check = partial(_check_replaceable, overwrite=overwrite)
    with new_folder(out, check) as root, closing(_core.TextQueue()) as texts:
        folder = Folder(root, texts)
        yield folder
        folder.files.sort()
        index = msgspec.json.encode({**folder.facts, "files": folder.files})
        folder.write(EXPORT_INDEX, index.replace(b'{"name":', b'\n{"name":'), "\n")
        texts.finish()


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    try:
        index = msgspec.json.decode(read_utf8(folder / EXPORT_INDEX, _LIMIT), type=_Index)
    except (OSError, ValueError, RecursionError) as error:
        refusal = FileExistsError(
            f"{folder} holds files that are not an export: name a new folder."
        )
        if not isinstance(error, OSError):
            refusal.add_note(f"Its {EXPORT_INDEX} cannot be read: {error}")
        raise refusal from None
    check_overwrite(folder, overwrite)
    own = {EXPORT_INDEX, *index.files, *(name.partition("/")[0] for name in index.files)}
    names = (path.relative_to(folder) for path in folder.rglob("*") if not is_litter(path.name))
    check_no_strangers(folder, (name for name in names if name.as_posix() not in own))
