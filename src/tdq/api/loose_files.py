"""Quantizes files that are not in a dump."""

import math
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from tdq import _core
from tdq.arrays.convert import Array, dtype_named
from tdq.arrays.layout import Layout, native_layout
from tdq.arrays.quantize import quantize
from tdq.arrays.scheme import Scheme
from tdq.capture.checkpoints.npz import read_npy
from tdq.errors import size_of
from tdq.progress import progress
from tdq.store import manifest
from tdq.store.staging import new_file
from tdq.store.text import read_text
from tdq.targets import images

# What the common hook-and-NumPy scripts quantize: weights, and what enters and leaves a Linear or a
# convolution. Their file names hold str(module).
_PICKED = {
    "weights": re.compile(r".*weight\.bin", re.DOTALL),
    "activations": re.compile(r"(?=.*-(Linear|Conv)).*(-input-\d+|output)\.bin", re.DOTALL),
}
# Read as raw files, their headers would be taken for values.
_MODELS = (".safetensors", ".npz", ".pt", ".pth", ".pt2", ".ckpt", ".onnx", ".tflite", ".params")
_TEXTS = (".txt", ".csv")


class LooseFile(NamedTuple):
    path: Path
    stem: Path  # of its results
    dtype: str | None  # None for .npy
    shape: tuple[int, ...] | None


class Result(Struct):
    source: str
    output: str
    shape: tuple[int, ...]
    scales: int
    scale: float | None
    zero_point: int | None


def find_files(
    paths: list[Path], out: Path | None, dtype: str | None, shape: tuple[int, ...] | None
) -> list[LooseFile]:
    files = []
    for path in paths:
        if path.is_dir():
            files += [
                LooseFile(
                    file,
                    (out or path) / file.relative_to(path).with_suffix(""),
                    dtype or "float32",
                    shape,
                )
                for file in _picked_in(path)
            ]
            continue
        path.stat()
        if path.suffix.lower() in _MODELS:
            raise ValueError(
                f"{path} holds a model's tensors, not one array: use tdq dump with --bits"
            )
        if path.suffix.lower() in images.SUFFIXES:
            raise ValueError(f"{path} is an image, not an array: use tdq prepare")
        is_npy = path.suffix.lower() == ".npy"
        held = dtype or ("float32" if path.suffix.lower() in _TEXTS else None)
        if not is_npy and held is None:
            raise ValueError(
                f"{path} is raw, so it does not say what it holds: give --dtype, such as float32"
            )
        files.append(
            LooseFile(path, (out or path.parent) / path.stem, None if is_npy else held, shape)
        )
    if dtype and not any(file.dtype for file in files):
        raise ValueError("--dtype says what raw files hold: --bits sets the width of the result")
    seen: dict[Path, Path] = {}
    for file in files:
        if seen.setdefault(file.stem.resolve(), file.path) is not file.path:
            raise ValueError(
                f"{seen[file.stem.resolve()]} and {file.path} would both become {file.stem}-q.bin"
            )
        home = file.stem.resolve().parent
        if home.name in _PICKED and home.with_name(manifest.FILE_NAME).exists():
            raise ValueError(
                f"{file.stem.parent} is in a dump, which is never changed: give -o, or dump again "
                "with --bits"
            )
    return files


def quantize_files(
    files: list[LooseFile],
    scheme: Scheme,
    layout: Layout | None,
    scale: float | None,
    zero_point: int | None,
    overwrite: bool,
) -> list[Result]:
    """The results appear together, once all are made."""
    results = []
    with ExitStack() as outputs, progress("files", len(files)) as step:
        for file in files:
            array = _read(file, scheme.axis is not None or layout is not None)

            def new(suffix: str, stem: Path = file.stem) -> Path:
                return outputs.enter_context(new_file(f"{stem}-{suffix}.bin", overwrite))

            try:
                size = _core.measure(native_layout(layout), array.shape, scheme._native)[1]
                data = _core.create_mapped_file(new("q"), size, False)
                q = quantize(
                    array, scheme, scale=scale, zero_point=zero_point, layout=layout, out=data
                )
            except (ValueError, TypeError) as error:
                raise ValueError(f"{file.path}: {error}") from None
            q.scale.tofile(new("s"))
            # A -z.bin from an earlier run must not outlive the integers that it belonged to.
            if (
                not (scheme.symmetric and scheme.signed)
                or zero_point
                or Path(f"{file.stem}-z.bin").exists()
            ):
                q.zero_point.tofile(new("z"))
            only = (
                (float(q.scale.flat[0]), int(q.zero_point.flat[0]))
                if q.scale.size == 1
                else (None, None)
            )
            results.append(
                Result(str(file.path), f"{file.stem}-q.bin", array.shape, q.scale.size, *only)
            )
            step()
    return results


def _picked_in(folder: Path) -> list[Path]:
    if (folder / manifest.FILE_NAME).exists():
        raise ValueError(f"{folder} is a dump, which is never changed: dump again with --bits")
    homes = [folder] if folder.resolve().name in _PICKED else [folder / name for name in _PICKED]
    files = [
        path
        for home in homes
        for path in sorted(home.glob("*.bin"))
        if _PICKED[home.resolve().name].fullmatch(path.name)
    ]
    if not files:
        raise ValueError(
            f"{folder} has no weights/*weight.bin, and no inputs or outputs of a Linear or Conv in "
            "activations/: name the files"
        )
    return files


def _read(file: LooseFile, needs_shape: bool) -> Array:
    if file.dtype is None:
        array = read_npy(file.path)
        if file.shape not in (None, array.shape):
            raise ValueError(f"{file.path} says that its shape is {array.shape}, not {file.shape}")
        return array
    dtype: np.dtype[Any] = dtype_named(file.dtype.lower())
    if file.shape is None and needs_shape:
        raise ValueError(
            f"{file.path} is raw, so an axis or a layout needs its shape: give --shape"
        )
    if file.path.suffix.lower() in _TEXTS:
        return read_text(file.path, dtype, file.shape)
    size_of(file.path)
    contents = _core.map_file(file.path, True)
    if contents[:6].tobytes() == b"\x93NUMPY":
        raise ValueError(f"{file.path} is a .npy file, not a raw one: give it that ending")
    shape = (contents.size // dtype.itemsize,) if file.shape is None else file.shape
    if contents.size != math.prod(shape) * dtype.itemsize or not contents.size:
        needs = (
            f"{dtype} {shape} needs {math.prod(shape) * dtype.itemsize}"
            if file.shape
            else f"each {dtype} takes {dtype.itemsize}"
        )
        raise ValueError(f"{file.path} holds {contents.size} bytes, but {needs}")
    return contents.view(dtype).reshape(shape)
