"""Images and arrays into the inputs of a board."""

import os
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tdq import _core
from tdq.api.samples import files_in, image_suffixes
from tdq.arrays.convert import Array
from tdq.errors import as_path, check_no_strangers, check_overwrite, listed
from tdq.progress import progress
from tdq.store.staging import new_file, new_folder
from tdq.targets import images
from tdq.targets.inputs import Prepared, prepared
from tdq.targets.recipe import TENSORS, Options, Recipe


def prepare(
    source: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    floats: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Prepared | list[Path]:
    """Turn an image, an NV12 file or an array into a board's input, and the model's that matches.

    `out` gets the board's bytes and `floats` the model's input, each raw or as .npy. An array of
    uint8 is an image as OpenCV holds it (BGR). For a folder both are folders, and the result is the
    files in `out`.
    """
    out = None if out is None else as_path("out", out)
    floats = None if floats is None else as_path("floats", floats)
    source = Path(source) if isinstance(source, (str, os.PathLike)) else images.array_of(source)
    _check_apart(source, out, floats)
    if isinstance(source, Path) and source.is_dir():
        if out is None:
            raise ValueError(f"{source} is a folder, so its inputs need a folder: give out")
        paths = files_in(source, (".npy", *image_suffixes(options)))
        return _prepare_all(paths, _recipe(options), out, floats, overwrite)
    suffix = out.suffix.lower() if out else ""
    if suffix == ".png" and not (options.get("format") or options.get("config")):
        options["format"] = "png"
    recipe = _recipe(options)
    if suffix in images.SUFFIXES and suffix != f".{recipe.format}":
        raise ValueError(f"{out} would hold {recipe.format}, not such a picture: name a .bin file")
    result = prepared(source, recipe)
    result.data  # noqa: B018 (made now, so that it fails now)
    with ExitStack() as outputs:
        for place, part in ((out, "data"), (floats, "floats")):
            if place is not None:
                path = outputs.enter_context(new_file(place, overwrite))
                _save(getattr(result, part), path, place.suffix)
    return result


def _recipe(options: Options) -> Recipe:
    recipe = Recipe(options)
    if recipe.target.name and "format" not in recipe.given:
        formats = listed([*recipe.target.images, *TENSORS], 20)
        raise ValueError(f"say what the board takes, with format=: one of {formats}")
    return recipe


def _check_apart(*places: object) -> None:
    paths = [place.resolve() for place in places if isinstance(place, Path)]
    if len(set(paths)) < len(paths):
        raise ValueError("the source, the output and the floats must be different paths")
    out, floats = places[1:]
    if isinstance(out, Path) and isinstance(floats, Path):
        out, floats = paths[-2:]
        if out in floats.parents or floats in out.parents:
            raise ValueError("the output and the floats must not lie one inside the other")


def _save(array: Array, path: Path, suffix: str) -> None:
    with path.open("wb") as file:
        if suffix.lower() == ".npy":
            np.save(file, array)
        else:
            file.write(array.data)


def _prepare_all(
    paths: list[Path], recipe: Recipe, out: Path, floats: Path | None, overwrite: bool
) -> list[Path]:
    counts = Counter(path.stem.lower() for path in paths)
    if twins := [path.name for path in paths if counts[path.stem.lower()] > 1]:
        raise ValueError(f"{listed(twins)} would be written to one name: rename them")
    ending = ".png" if recipe.format == "png" else ".bin"
    with ExitStack() as outputs, progress("files", len(paths)) as step:
        folders = []
        for place, part, suffix in ((out, "data", ending), (floats, "floats", ".npy")):
            if place is not None:
                check = partial(_check_replaceable, {p.stem + suffix for p in paths}, overwrite)
                folders.append((outputs.enter_context(new_folder(place, check)), part, suffix))

        def convert(path: Path) -> None:
            try:
                result = prepared(path, recipe)
                for folder, part, suffix in folders:
                    _save(getattr(result, part), folder / (path.stem + suffix), suffix)
            except Exception as error:
                error.add_note(f"This was {path}. Nothing was written.")
                raise

        pool = ThreadPoolExecutor(_core.num_threads())
        outputs.callback(pool.shutdown, cancel_futures=True)
        for _ in pool.map(convert, paths):
            step()
    return [out / (path.stem + ending) for path in paths]


def _check_replaceable(names: Collection[str], overwrite: bool, folder: Path) -> None:
    check_overwrite(folder, overwrite)
    check_no_strangers(folder, set(os.listdir(folder)).difference(names))
