"""The user's own pairs of names, and letters for a tensor's axes."""

from __future__ import annotations

import csv
import os
from collections.abc import Mapping
from pathlib import Path

from tdq.arrays.layout import usual_axes
from tdq.reading import Limit, read_utf8
from tdq.store.entry import Entry
from tdq.store.reader import Dump

_LIMIT = Limit("a mapping", 64)
_WEIGHT_LETTERS = {2: "OI", 3: "OIW", 4: "OIHW"}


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


def axes_of(golden: Dump, entry: Entry) -> str:
    """As its layout names them, or else as its framework usually does."""
    if entry.layout is not None:
        return entry.layout.axes
    rank, is_tflite = len(entry.shape), "litert" in golden.manifest.producer
    if entry.role in ("weight", "buffer") and rank in _WEIGHT_LETTERS:
        return "OHWI" if is_tflite and rank == 4 else _WEIGHT_LETTERS[rank]
    return usual_axes(rank, is_tflite)
