"""The small text files that describe a board's tensors."""

from pathlib import Path

from tdq.reading import Limit, read_utf8

_LIMIT = Limit("a description of a board's tensors", 16)


def read_lines(path: Path) -> list[str]:
    """Comments and log lines may be in any encoding, and files that were joined have more marks."""
    return [line.lstrip("\ufeff") for line in read_utf8(path, _LIMIT, "replace").split("\n")]
