"""Writes a comparison to a file."""

import os
from pathlib import Path

from tdq.comparison.reports import tables
from tdq.comparison.reports.page import as_html
from tdq.comparison.results import Comparison
from tdq.store.staging import new_file

_FORMATS = {"json": tables.as_json, "csv": tables.as_csv, "xml": tables.as_junit, "html": as_html}


def save(
    comparison: Comparison, path: str | os.PathLike[str], format: str | None, overwrite: bool
) -> None:
    name = format or Path(path).suffix.lower().removeprefix(".")
    if name not in _FORMATS:
        raise ValueError(f"a report is {', '.join(_FORMATS)}, not {name!r}")
    with new_file(path, overwrite) as temporary:
        temporary.write_text(
            _FORMATS[name](comparison), encoding="utf-8", errors="backslashreplace"
        )
