"""What tdq's error messages share."""

import difflib
import os
import stat
from collections.abc import Iterable
from pathlib import Path


class DumpError(ValueError):
    """A folder is not the dump that it should be: foreign, damaged, newer or in use."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """A list that stays readable in a message."""
    items = [str(name) for name in names]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def close_names(name: str, names: Iterable[str]) -> str:
    """The end of a message about a name that was not found."""
    name, names = str(name), list(names)
    close = difflib.get_close_matches(name, names) or [each for each in names if name in each]
    return f"; close names: {listed(close)}" if close else ""


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    """The choice that a user spelled, in any letter case."""
    for choice in (allowed := list(choices)):
        if choice.lower() == str(value).strip().lower():
            return choice
    raise ValueError(f"{name} is {value!r}, but must be one of {listed(allowed, 20)}")


def flag(name: str, value: object) -> bool:
    """The text "False", as from a file of settings, would count as true."""
    if getattr(value, "ndim", 0) or value not in (True, False, None):
        raise TypeError(f"{name} is {value!r}, but must be True or False")
    return bool(value)


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f"{name} is {type(value).__name__}, but must be a path")
    return Path(value)


def printable(text: str) -> str:
    """A name from a file must not be able to drive a terminal, or break XML."""
    return text if text.isprintable() else repr(text)[1:-1]


def size_of(path: str | os.PathLike[str]) -> int:
    """Refuses all but a plain file, without opening it: a pipe would wait for ever."""
    facts = os.stat(path)
    if stat.S_ISDIR(facts.st_mode):
        raise ValueError(f"{path} is a folder, but must be a file.")
    if not stat.S_ISREG(facts.st_mode):
        raise ValueError(f"{path} is a pipe or a device: save what it gives to a file.")
    return facts.st_size


def check_real_file(path: str | os.PathLike[str]) -> bytes:
    """Refuse what a failed download leaves behind. Returns the file's first bytes."""
    if not size_of(path):
        raise ValueError(f"{path} is empty: copy or download it again.")
    with open(path, "rb") as file:
        head = file.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise ValueError(f"{path} is a Git LFS pointer, not the file itself: run git lfs pull.")
    return head


def check_overwrite(place: str | os.PathLike[str], overwrite: bool) -> None:
    """For an output that exists."""
    if not flag("overwrite", overwrite):
        raise FileExistsError(f"{place} already exists: pass overwrite=True to replace it.")


def check_no_strangers(folder: str | os.PathLike[str], strangers: Iterable[object]) -> None:
    """For a folder that is to be replaced, with the names in it that tdq did not write."""
    if names := sorted(map(str, strangers)):
        raise FileExistsError(
            f"{folder} also holds {listed(names)}, which overwriting would delete: move that "
            "away, or name a new folder."
        )


def check_free_for_file(place: str | os.PathLike[str], overwrite: bool) -> None:
    if os.path.isfile(place):
        check_overwrite(place, overwrite)
    elif os.path.exists(place):
        raise FileExistsError(f"{place} already exists: name a file.")
