"""The records of a dump that is being written. They wait on disk, since there may be millions."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from tdq.errors import DumpError
from tdq.store import manifest
from tdq.store.files import naming, read_only
from tdq.store.manifest import Manifest, Record

# Between two layers of a model the cache is cold, and one record costs as much as four in a row.
_WORTH_SPOOLING = 256
_encode = msgspec.json.Encoder().encode


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._counts = {"weights": 0, "activations": 0}
        self._manifest = folder.with_name(manifest.FILE_NAME)
        self._spools = {group: (folder / group).open("w+b") for group in self._counts}
        self._waiting: list[tuple[int, str, Record]] = []

    def add(self, record: Record, group: str) -> None:
        self._waiting.append((record.order, group, record))

    def settle(self) -> None:
        """Call this when no record is still to come that is earlier than those added."""
        if len(self._waiting) >= _WORTH_SPOOLING:
            self._spool()

    def _spool(self) -> None:
        with naming(self._manifest):
            for _, group, record in sorted(self._waiting):
                separator = b",\n" if self._counts[group] else b"\n"
                self._spools[group].write(separator + _encode(record))
                self._counts[group] += 1
        self._waiting.clear()

    def write(self, frame: Manifest, path: Path) -> None:
        """`frame` has all but the tensors. Quotes are escaped in strings, so none is cut."""
        self._spool()
        rest = manifest.encode(frame)
        with naming(path), open(path, "xb", opener=read_only) as file:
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
