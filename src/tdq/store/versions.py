"""What tdq's JSON files share: a format's name and its version, which are read first."""

from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


def decode(path: Path, kind: type[T], format: str, newest: int, error: type[Exception]) -> T | None:
    """None for JSON of another format. Raises `error` for a version past `newest`."""
    text = path.read_text(encoding="utf-8-sig")
    header = msgspec.json.decode(text, type=_Header)
    if header.format != format or header.version < 1:
        return None
    if header.version > newest:
        raise error(
            f"{path} has format version {header.version}, but this tdq reads up to {newest}: "
            "upgrade tdq."
        )
    return msgspec.json.decode(text, type=kind)
