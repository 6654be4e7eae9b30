"""The records of a dump that is being written. They wait on disk, since there may be millions."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile

import msgspec

from tdq.errors import DumpError
from tdq.store import manifest
from tdq.store.files import naming, read_only
from tdq.store.manifest import Manifest, Record

_BYTES_IN_MEMORY = 1 << 20
_encode = msgspec.json.Encoder().encode


class Ledger:
    """Takes records as they come, and lists them by their `order`, which counts from 0."""

    def __init__(self, root: Path) -> None:
        self._path = root / manifest.FILE_NAME
        self._spools = {
            group: SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(root))  # noqa: SIM115
            for group in ("weights", "activations")
        }
        self._separators = dict.fromkeys(self._spools, b"\n")
        self._early: dict[int, tuple[str, bytes]] = {}
        self._next = 0

    def add(self, record: Record, group: str) -> None:
        self._early[record.order] = (group, _encode(record))
        while self._next in self._early:
            self._spool(self._next)
            self._next += 1

    def _spool(self, order: int) -> None:
        group, line = self._early.pop(order)
        self._spools[group].write(self._separators[group] + line)
        self._separators[group] = b",\n"

    def write(self, frame: Manifest) -> None:
        """`frame` has all but the tensors. Quotes are escaped in strings, so none is cut."""
        rest = manifest.encode(frame)
        with naming(self._path), open(self._path, "xb", opener=read_only) as file:
            for order in sorted(self._early):  # a call that raised leaves a gap
                self._spool(order)
            for group, spool in self._spools.items():
                before, opening, rest = rest.partition(f'"{group}":['.encode())
                file.write(before + opening)
                spool.seek(0)
                shutil.copyfileobj(spool, file)
            file.write(rest)
            if file.tell() > manifest.MAX_BYTES:
                raise DumpError("the manifest would pass its limit of 1 GiB: dump fewer tensors.")

    def close(self) -> None:
        for spool in self._spools.values():
            with suppress(OSError):  # what could not be flushed is not wanted any more
                spool.close()
