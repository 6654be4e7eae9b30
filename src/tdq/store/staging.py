"""Outputs that are whole or absent: built beside their place, and renamed at the end."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import xxhash

from tdq import _core
from tdq.errors import DumpError, as_path, check_free_for_file
from tdq.store.locks import check_unclaimed, claim, lock, uninterrupted

_CANNOT_EXCHANGE = (errno.ENOTSUP, errno.ENOSYS, errno.EINVAL)


@contextmanager
def new_folder(
    out: str | os.PathLike[str], check_existing: Callable[[Path], None]
) -> Iterator[Path]:
    """Yield an empty folder that becomes `out` if the block succeeds.

    `check_existing` raises unless what is at `out` may be replaced. Every step that changes names
    holds the parent's lock, and a folder being built holds its own, which tells it from a leftover.
    """
    place = as_path("out", out).resolve()
    if place == Path.cwd() or os.path.ismount(place):
        raise DumpError(f"{place} is the current folder or a mount point: name a new folder in it.")
    place.parent.mkdir(parents=True, exist_ok=True)
    building = _beside(place, "new")
    with ExitStack() as cleanup:
        with uninterrupted(), lock(place.parent):
            _recover(place)
            _check(place, check_existing)
            building.mkdir()
            cleanup.enter_context(claim(building, place))
        try:
            yield building
            with uninterrupted(), lock(place.parent):
                _check(place, check_existing)
                _swap(building, place)
                cleanup.close()
                _remove(building)
        except BaseException as error:
            with uninterrupted(), lock(place.parent):
                cleanup.close()
                _recover(place)
            if isinstance(error, OSError) and str(error.filename).startswith(str(building)):
                error.filename = os.fspath(out) + str(error.filename).removeprefix(str(building))
            raise


def recover(out: str | os.PathLike[str]) -> None:
    """Undo what a killed writer left beside `out`."""
    place = as_path("out", out).resolve()
    if place.parent.is_dir():
        with uninterrupted(), lock(place.parent):
            _recover(place)


@contextmanager
def new_file(out: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yield a path whose file becomes `out` if the block succeeds."""
    place = as_path("out", out).resolve()
    check_free_for_file(out, overwrite)
    place.parent.mkdir(parents=True, exist_ok=True)
    temporary = _beside(place, os.urandom(4).hex())
    try:
        yield temporary
        temporary.replace(place)
    finally:
        temporary.unlink(missing_ok=True)


def _beside(place: Path, purpose: str) -> Path:
    name = place.name
    if len(os.fsencode(name)) > 200:
        name = xxhash.xxh3_64_hexdigest(os.fsencode(name))
    return place.with_name(f".{name}.tdq-{purpose}")


def _check(place: Path, check_existing: Callable[[Path], None]) -> None:
    if place.is_dir():
        if any(place.iterdir()):
            check_existing(place)
        check_unclaimed(place, place)
    elif place.exists():
        raise FileExistsError(f"{place} is a file: name a folder for the output.")


def _recover(place: Path) -> None:
    building, old = _beside(place, "new"), _beside(place, "old")
    if building.exists():
        check_unclaimed(building, place)
    if old.exists() and not place.exists():
        old.rename(place)
    _remove(old)
    _remove(building)


def _swap(building: Path, place: Path) -> None:
    """Put the new folder in place, and leave any old one under the new one's name."""
    if not place.exists():
        building.rename(place)
        return
    try:
        _core.exchange_paths(building, place)
    except OSError as error:
        if error.errno not in _CANNOT_EXCHANGE:
            raise
        old = place.rename(_beside(place, "old"))
        building.rename(place)
        old.rename(building)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
