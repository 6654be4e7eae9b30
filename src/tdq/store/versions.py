"""What tdq's JSON files share: a format's name and its version, which are read first."""

from pathlib import Path

import msgspec

from tdq.reading import Limit, read_utf8

UNREADABLE = (msgspec.DecodeError, RecursionError)


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


def decode[T](
    path: Path,
    kind: type[T],
    format: str,
    newest: int,
    error: type[Exception],
    limit: Limit | None = None,
) -> T | None:
    """None for JSON of another format. Raises `error` for what is no text, or is past `newest`."""
    try:
        text = read_utf8(path, limit)
    except ValueError as cause:
        raise error(str(cause)) from None
    header = msgspec.json.decode(text, type=_Header)
    if header.format != format or header.version < 1:
        return None
    if header.version > newest:
        raise error(
            f"{path} has format version {header.version}, but this tdq reads up to {newest}: "
            "upgrade tdq."
        )
    return msgspec.json.decode(text, type=kind)
