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


class FolderLock:
    """Raises BlockingIOError if the folder is taken and `wait` is false."""

    def __init__(self, folder: Path, *, wait: bool) -> None:
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        _held.add(self._descriptor)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor in _held:
            _held.remove(descriptor)
            os.close(descriptor)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.release()


def claim(folder: Path, place: Path) -> FolderLock:
    """The lock of a folder that is, or is to become, the output `place`."""
    try:
        return FolderLock(folder, wait=False)
    except BlockingIOError:
        raise DumpError(
            f"{place} is being written by another run: wait, or name another."
        ) from None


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


def _forget_in_child() -> None:
    """A forked worker that outlives its parent must not keep the parent's folders locked."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_forget_in_child)
