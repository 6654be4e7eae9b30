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
    lines = read_utf8(path, _LIMIT).splitlines()
    try:
        first = next((line for line in lines if line.strip()), "")
        delimiter = max(",;\t", key=first.count)
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        ]
    except csv.Error as error:
        raise ValueError(f"{path} must be CSV: {error}") from None
    pairs: dict[str, str] = {}
    columns = None
    for number, row in enumerate(rows, 1):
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
