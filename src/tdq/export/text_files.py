"""Formats and writes files on other threads, while the caller checks and describes more tensors."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

from tdq import _core
from tdq.arrays.convert import Array

# Text, an array as C literals, or an array in a format.
Part: TypeAlias = "str | bytes | Array | tuple[Array, _core.WordFormat | _core.TextFormat]"
_File: TypeAlias = "tuple[str, list[Part]]"

# A thread needs the GIL once for each batch, and getting it takes as long as writing a small file.
_BATCH_BYTES = 1 << 20
_FILE_BYTES = 32 << 10  # what creating a file counts as
# With this much waiting, the caller writes too.
_BACKLOG_BYTES = 64 << 20
_NO_CORE = -1


class _Batch(NamedTuple):
    files: list[_File]
    size: int
    future: Future[None]


class TextFiles:
    def __init__(self) -> None:
        self._helpers = _core.num_threads() - 1
        self._pool = ThreadPoolExecutor(max(self._helpers, 1))
        self._waiting: deque[_Batch] = deque()
        self._files: list[_File] = []
        self._size = 0

    def add(self, path: str, parts: list[Part], size: int) -> None:
        """`size` is about the bytes that the parts hold."""
        self._files.append((path, parts))
        self._size += _FILE_BYTES + size
        if self._size < _BATCH_BYTES:
            return
        if self._is_behind():
            _core.write_text_files(self._files, _NO_CORE)
        else:
            future = self._pool.submit(_core.write_text_files, self._files, _core.current_core())
            self._waiting.append(_Batch(self._files, self._size, future))
        self._files, self._size = [], 0

    def finish(self) -> None:
        """Write what no thread has begun, and wait for the rest."""
        _core.write_text_files(self._files, _NO_CORE)
        for batch in reversed(self._waiting):
            if batch.future.cancel():
                _core.write_text_files(batch.files, _NO_CORE)
            else:
                batch.future.result()

    def close(self) -> None:
        """Nothing is written once this returns."""
        self._pool.shutdown(cancel_futures=True)

    def _is_behind(self) -> bool:
        while self._waiting and self._waiting[0].future.done():
            self._waiting.popleft().future.result()
        backlog = sum(batch.size for batch in self._waiting)
        return not self._helpers or (
            backlog > _BACKLOG_BYTES and len(self._waiting) > self._helpers
        )
