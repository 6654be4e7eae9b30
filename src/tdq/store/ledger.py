"""The records of a dump that is being written. They wait on disk, since there may be millions."""

from array import array
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import msgspec
import numpy as np

from tdq.errors import DumpError
from tdq.store import manifest
from tdq.store.files import naming, read_only
from tdq.store.manifest import Manifest, Record

_encode = msgspec.json.Encoder().encode


class Ledger:
    """Takes records as they come, and lists them by their `order`."""

    def __init__(self, root: Path) -> None:
        self._path = root / manifest.FILE_NAME
        # Not SpooledTemporaryFile: a Ctrl-C that arrives in its finalizer is lost.
        self._spool = TemporaryFile(dir=str(root))  # noqa: SIM115
        # For each record: its order, and its start and size in the spool.
        self._places = {"weights": array("q"), "activations": array("q")}
        self._size = 0

    def add(self, record: Record, group: str) -> None:
        size = self._spool.write(_encode(record))
        self._places[group].extend((record.order, self._size, size))
        self._size += size

    def write(self, frame: Manifest) -> None:
        """`frame` has all but the tensors. Quotes are escaped in strings, so none is cut."""
        rest = manifest.encode(frame)
        with naming(self._path), open(self._path, "xb", opener=read_only) as file:
            for group, places in self._places.items():
                before, opening, rest = rest.partition(f'"{group}":['.encode())
                file.write(before + opening)
                separator = b"\n"
                for at in (3 * np.argsort(places[::3])).data:
                    self._spool.seek(places[at + 1])
                    file.write(separator + self._spool.read(places[at + 2]))
                    separator = b",\n"
            file.write(rest)
            if file.tell() > manifest.MAX_BYTES:
                raise DumpError("the manifest would pass its limit of 1 GiB: dump fewer tensors.")

    def close(self) -> None:
        with suppress(OSError):  # what could not be flushed is not wanted any more
            self._spool.close()
