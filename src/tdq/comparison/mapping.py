"""The user's own pairs of names."""

import csv
import os
from collections.abc import Mapping
from pathlib import Path

from tdq.reading import Limit, read_utf8

_LIMIT = Limit("a mapping", 64)


def read_mapping(source: Mapping[str, str] | str | os.PathLike[str] | None) -> dict[str, str]:
    """From golden name to actual name. A file is CSV with those two columns."""
    if source is None or isinstance(source, Mapping):
        return dict(source or {})
    path = Path(source)
    try:
        pairs = _pairs_in(read_utf8(path, _LIMIT).splitlines(), path)
    except csv.Error as error:
        raise ValueError(f"{path} must be CSV: {error}") from None
    if not pairs:
        raise ValueError(f"{path} has no row with a golden name and an actual name")
    return pairs


def _pairs_in(lines: list[str], path: Path) -> dict[str, str]:
    first = next((line for line in lines if line.strip()), "")
    delimiter = max(",;\t", key=first.count)
    pairs: dict[str, str] = {}
    columns = None
    for number, raw in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
        if not raw or (number == 1 and raw == ["sep=", ""]):  # Excel's line for the delimiter
            continue
        row = [cell.strip() for cell in raw]
        titles = [cell.lower() for cell in row]
        if {"golden", "actual"} <= set(titles):
            columns = (titles.index("golden"), titles.index("actual"))
            continue
        chosen = row if columns is None else [row[i] for i in columns if i < len(row)]
        cells = [cell for cell in chosen if cell]
        if not cells:
            continue
        if len(cells) != 2:
            raise ValueError(
                f"{path}: row {number} is {delimiter.join(row)[:80]!r}, but must be a golden name "
                "and an actual name"
            )
        if pairs.setdefault(cells[0], cells[1]) != cells[1]:
            raise ValueError(f"{path}: row {number} pairs {cells[0]} a second time")
    return pairs
