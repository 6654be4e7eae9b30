"""Locks on folders, which the system drops when their process dies."""

import fcntl
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tdq.errors import DumpError

_held: set[int] = set()


@contextmanager
def lock(folder: Path) -> Iterator[None]:
    """Waits for whoever holds the folder."""
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def claim(folder: Path, place: Path) -> Iterator[None]:
    """Locks a folder that is, or is to become, the output `place`. It does not wait."""
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DumpError(
                f"{place} is being written by another run: wait, or name another."
            ) from None
        yield


def check_unclaimed(folder: Path, place: Path) -> None:
    with claim(folder, place):
        pass


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C waits for the block's end. Inside, it could leak a lock, or make rmtree fail."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    waiting: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: waiting.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if waiting:
            before(signal.SIGINT, None)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """Unlike a class's `__exit__`, a generator's clean-up cannot be skipped by a Ctrl-C."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _held.add(descriptor)
        yield descriptor
    finally:
        if descriptor in _held:
            try:
                _held.remove(descriptor)
            finally:
                os.close(descriptor)


def _forget_in_child() -> None:
    """A forked worker that outlives its parent must not keep the parent's folders locked."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_forget_in_child)
