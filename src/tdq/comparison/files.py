"""Compares a golden dump with plain files, which its manifest says how to read."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tdq.arrays.convert import Array, bytes_of
from tdq.arrays.layout import Layout
from tdq.comparison.judge import Judge
from tdq.comparison.results import Result
from tdq.comparison.sides import Side
from tdq.errors import listed, size_of
from tdq.store.directory import read_bytes
from tdq.store.entry import Entry
from tdq.store.manifest import SUFFIXES, Kind
from tdq.store.ownership import EXPORT_INDEX, is_litter
from tdq.store.reader import Dump
from tdq.store.text import check_text_size, read_text

_RAW_KINDS: tuple[Kind, ...] = ("values", "quantized", "scale", "zero_point")


@dataclasses.dataclass(frozen=True)
class Supplied:
    path: Path
    entry: Entry
    kind: Kind | None  # None where the file's name does not say
    matched_by: str


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Links are followed. One that leads nowhere is listed, so that it is not passed over."""
    paths: list[Path] = []
    if (place := folder.resolve()) in above:
        return paths
    with os.scandir(folder) as listing:
        for item in sorted(listing, key=lambda item: item.name):
            if item.name.startswith(".") or is_litter(item.name) or item.name == EXPORT_INDEX:
                continue
            if item.is_dir():
                paths += files_in(folder / item.name, above | {place})
            else:
                paths.append(folder / item.name)
    return paths


def match_files(
    golden: Dump, paths: list[Path], mapping: Mapping[str, str]
) -> tuple[list[Supplied], list[Path]]:
    """By the user's mapping, or by the whole of a file's name, in any letter case."""
    known: dict[str, tuple[Entry, Kind]] = {}
    for entry in (*golden.weights.values(), *golden.activations.values()):
        files = entry.record.files.items()
        for stem in {file.path.removesuffix(SUFFIXES[kind]) for kind, file in files}:
            for other in _RAW_KINDS if entry.record.quantization else _RAW_KINDS[:1]:
                key = (stem + SUFFIXES[other]).removesuffix(".bin").lower()
                known[key] = known[key.partition("/")[2]] = (entry, other)
    endings = ["/".join(path.parts[-2:]) for path in paths]  # a file's name, with its folder's
    mapped = _names_by_file(mapping, {*endings, *(path.name for path in paths)})
    supplied, unmatched = [], []
    for path, ending in zip(paths, endings, strict=True):
        stem = path.stem.lower() if path.suffix.lower() in (".bin", ".txt") else ""
        if names := mapped.get(ending, mapped.get(path.name)):
            for name in names:
                entry, kind = golden.find(name)
                supplied.append(
                    Supplied(path, entry, None if name == entry.name else kind, "mapping")
                )
        elif found := known.get(f"{ending.partition('/')[0].lower()}/{stem}", known.get(stem)):
            supplied.append(Supplied(path, *found, "file name"))
        else:
            unmatched.append(path)
    return supplied, unmatched


def _names_by_file(mapping: Mapping[str, str], files: set[str]) -> dict[str, list[str]]:
    """A file of just that spelling comes before one in another letter case."""
    spellings = {file.lower(): file for file in sorted(files)} if mapping else {}
    mapped: dict[str, list[str]] = {}
    for name, actual in mapping.items():
        file = actual.replace("\\", "/")
        if file not in files:
            file = spellings.get(file.lower(), file)
        mapped.setdefault(file, []).append(name)
    if absent := [file for file in mapped if file not in files]:
        raise ValueError(
            f"the mapping names {listed(absent)}, but there is no such file to compare"
        )
    return mapped


def judge_files(
    supplied: list[Supplied],
    layouts: Callable[[Entry], Layout | None],
    judge_for: Callable[[Entry, str, str], Judge],
) -> Iterator[Result]:
    for file in supplied:
        judge = judge_for(file.entry, file.path.name, file.matched_by)
        try:
            yield _judge(file, layouts(file.entry), judge)
        except _Unreadable as error:
            yield judge.refusal("readable", str(error))


class _Unreadable(Exception):
    pass


def _judge(file: Supplied, layout: Layout | None, judge: Judge) -> Result:
    entry = file.entry
    kind = _kind_of(file, layout)
    actual = _read(file, kind, layout)
    if kind in ("scale", "zero_point") and (scaling := entry.scaling(kind)) is not None:
        whole = actual.contents[: actual.contents.size // 4 * 4].view(actual.dtype)
        return judge.scales(kind.replace("_", " "), scaling, whole)
    if kind in entry.record.files:
        return judge.values(Side.of_entry(entry, kind), actual)
    if kind == "values" and (meaning := entry.quantized) is not None:
        return judge.mixed(
            actual, Side.of_entry(entry, "quantized"), meaning, floats_are_golden=False
        )
    return judge.refusal("kept", "The golden has no such file to compare it with.")


def _kind_of(file: Supplied, layout: Layout | None) -> Kind:
    """A file that is not named like the golden's holds whichever of floats and integers fits."""
    entry, kind = file.entry, file.kind
    if kind in ("text", "quantized_text"):
        return "values" if kind == "text" else "quantized"
    if kind == "quantized" and entry.dtype.kind in "iu":
        return "values"
    if kind is not None or "quantized" not in entry.record.files:
        return kind or "values"
    if file.path.suffix.lower() == ".txt":
        values = _parsed(file, np.dtype(np.float64))
        return "quantized" if (values == np.rint(values)).all() else "values"
    size = file.path.stat().st_size
    floats, integers = (
        Side.like(entry, kind, np.empty(0, np.uint8)).size_in(layout or entry.layout)
        for kind in _RAW_KINDS[:2]
    )
    if floats == integers:
        raise ValueError(
            f"{file.path} may hold floats or integers: name the golden's file, not its tensor"
        )
    return "values" if size >= floats else "quantized"


def _read(file: Supplied, kind: Kind, layout: Layout | None) -> Side:
    size = size_of(file.path)
    is_text = file.path.suffix.lower() == ".txt"
    contents = np.empty(0, np.uint8) if is_text else read_bytes(file.path, size)
    side = Side.like(file.entry, kind, contents)
    if layout is not None and kind in ("values", "quantized"):
        side = dataclasses.replace(side, layout=layout)
    if not is_text:
        return side
    values = _parsed(file, side.dtype)
    side = dataclasses.replace(side, contents=bytes_of(values), packed=False, is_raw=False)
    if side.layout is not None and not side.fits and values.size == math.prod(side.shape):
        return dataclasses.replace(side, layout=side.layout.unpadded())
    return side


def _parsed(file: Supplied, dtype: np.dtype[Any]) -> Array:
    try:
        check_text_size(file.path, file.entry.shape)
        return read_text(file.path, dtype)
    except ValueError as error:
        raise _Unreadable(str(error)) from None
