"""What every reader asks of a file first. docs/limits.md states the limits."""

import codecs
import os
from typing import NamedTuple

from tdq.errors import check_real_file, size_of

type _Path = str | os.PathLike[str]


class Limit(NamedTuple):
    """The most that a kind of file may hold, since it is read whole."""

    kind: str
    mebibytes: int

    def check(self, path: _Path) -> None:
        if size_of(path) > self.mebibytes << 20:
            raise ValueError(
                f"{path} is larger than {self.mebibytes} MiB, the limit for {self.kind}."
            )


def check_text(path: _Path, head: bytes) -> None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{path} is UTF-16, as PowerShell's > writes: save it as UTF-8.")
    if 0 in head[:16]:
        raise ValueError(f"{path} is binary or UTF-16, but must be text in ASCII or UTF-8.")


def read_utf8(path: _Path, limit: Limit | None, errors: str = "strict") -> str:
    """Without any byte order mark, and with every line end as a line feed."""
    if limit:
        limit.check(path)
    check_text(path, check_real_file(path))
    try:
        with open(path, encoding="utf-8-sig", errors=errors) as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 at byte {error.start}: save it as that.") from None
