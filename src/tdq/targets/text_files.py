"""The small text files that describe a board's tensors."""

from pathlib import Path

_MAX_BYTES = 16 << 20


def read_lines(path: Path) -> list[str]:
    """Comments and log lines may be in any encoding. The caller's messages name the file."""
    with path.open("rb") as file:
        contents = file.read(_MAX_BYTES + 1)
    if len(contents) > _MAX_BYTES:
        raise ValueError("it is larger than 16 MiB, the limit for a description")
    if 0 in contents[:4]:
        raise ValueError("it is binary or UTF-16, but must be text in ASCII or UTF-8")
    return [line.decode("utf-8-sig", "replace") for line in contents.splitlines()]
