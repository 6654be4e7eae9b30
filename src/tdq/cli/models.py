"""The model and the inputs that a command line names."""

import importlib
import importlib.util
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np

import tdq
from tdq.api.samples import (
    ImageReader,
    fitted,
    float_dtype,
    input_spec,
    is_image,
    refuse_image_options,
)
from tdq.api.sources import read_model
from tdq.arrays.convert import Array, dtype_named
from tdq.capture.checkpoints import npz
from tdq.cli import flags, parsing
from tdq.extras import require
from tdq.targets.recipe import Options

_NAMED = re.compile(r"([^=]+)=(.*)", re.DOTALL)


def open_model(text: str, loading: flags.Loading) -> Any:
    """What `tdq.dump` takes, with any checkpoint loaded."""
    weights, key, trust = loading.weights, loading.key, loading.trust
    if loading.no_strict and not weights:
        raise ValueError("--no-strict is for --weights, which is not given")
    home, _, factory = text.rpartition(":")
    _find_modules_in(Path.cwd())  # as python -m does; a pickled model needs its classes too
    if home and factory.isidentifier() and not Path(text).exists():
        if key and not weights:
            raise ValueError("--key says where the weights are in --weights, which is not given")
        model = _build(home, factory, loading.seed)
    elif text.endswith(".py"):
        raise ValueError(
            f"name the function or class in {text} that makes the model, as in {text}:build"
        )
    else:
        model = read_model(Path(text), None if weights else key, trust)
    if weights is None:
        return model
    if not hasattr(model, "load_state_dict"):
        raise ValueError(f"--weights needs a torch module to load into, which {text} is not")
    return tdq.load_weights(model, weights, key=key, strict=not loading.no_strict, trust=trust)


def read_inputs(
    files: list[str] | None,
    shapes: list[str] | None,
    seed: int,
    model: Any,
    images: flags.Images | None = None,
) -> Any:
    """A tuple, a dict if the inputs are named, or None if there are none."""
    rng = np.random.default_rng(seed)
    given = _from_files(files or [], model, image_options(images))
    for place, (name, text) in enumerate(map(_split_name, shapes or [])):
        given.append(
            (name, _random(rng, text, _expected_dtype(model, place if name is None else name)))
        )
    names = {name for name, _ in given}
    if names <= {None}:
        if files and shapes:
            raise ValueError(
                "with both --input and --shape their order is unclear: name them, as in --input "
                "NAME=FILE"
            )
        return tuple(array for _, array in given) or None
    if None in names or len(names) < len(given):
        raise ValueError("name all inputs, each once, or none")
    return dict(given)


def image_options(images: flags.Images | None) -> Options:
    return cast(Options, images.options() if images else {})


def _split_name(text: str) -> tuple[str | None, str]:
    match = _NAMED.fullmatch(text)
    return (match[1], match[2]) if match and not os.path.exists(text) else (None, text)


def _expected_dtype(model: Any, which: int | str) -> np.dtype[Any]:
    stated = input_spec(model, which).dtype
    return float_dtype(model) if stated is None else stated


def _read_input(path: Path) -> Array:
    """An .npy file, or a file of a dump, whose manifest says what it holds."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder, but an input is one file: --samples takes a folder")
    if (
        path.suffix.lower() == ".npy"
        or not (path.absolute().parent.parent / "manifest.json").exists()
    ):
        return npz.read_npy(path)
    entry, kind = tdq.load(path.absolute().parent.parent).find(path.name)
    if kind not in ("values", "text"):
        raise ValueError(f"{path} is not the values of {entry.name}: give {entry.path}")
    return entry.array


def _split_dtype(text: str) -> tuple[Path, str]:
    file, _, dtype = text.rpartition(":")
    return (Path(text), "") if not file or os.path.exists(text) else (Path(file), dtype)


def _from_files(texts: list[str], model: Any, options: Options) -> list[tuple[str | None, Array]]:
    files = [(name, *_split_dtype(text)) for name, text in map(_split_name, texts)]
    if not any(is_image(path, options) for _, path, _ in files):
        refuse_image_options(options)
    given = []
    for place, (name, path, dtype) in enumerate(files):
        if is_image(path, options):
            array = ImageReader(model, place if name is None else name, options)(path)
        else:
            array = _read_input(path) if dtype else fitted(_read_input(path), model)
        given.append((name, _cast(array, dtype_named(dtype.lower()), path) if dtype else array))
    return given


def _cast(array: Array, dtype: np.dtype[Any], path: Path) -> Array:
    with np.errstate(invalid="ignore"):
        result = array.astype(dtype)
    if dtype.kind in "biu" and not np.array_equal(result, array):
        raise ValueError(
            f"{path} has values that {dtype} cannot hold: quantize it with tdq prepare --format s8"
        )
    return result


def _random(rng: np.random.Generator, text: str, default: np.dtype[Any]) -> Array:
    extents, dtype_name, limit, *_ = (*text.split(":", 2), "", "")
    shape = parsing.shape(extents)
    dtype = dtype_named(dtype_name.lower()) if dtype_name else default
    if dtype.kind not in "biu":
        return rng.standard_normal(shape, np.float32).astype(dtype)
    if limit and not (limit.isdecimal() and int(limit) > 0):
        raise ValueError(f"the limit in --shape {text} must be a positive integer")
    return rng.integers(0, 2 if dtype.kind == "b" else int(limit or 100), shape, dtype)


def _find_modules_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _build(home: str, factory: str, seed: int) -> Any:
    torch = require("torch", "torch")
    module = _import_file(Path(home)) if home.endswith(".py") else importlib.import_module(home)
    if not hasattr(module, factory):
        raise ValueError(f"{home} has no {factory}: name a function or class that makes the model")
    torch.manual_seed(seed)
    made = getattr(module, factory)
    return made if isinstance(made, torch.nn.Module) else made()


def _import_file(path: Path) -> ModuleType:
    path.stat()
    sys.path.insert(0, str(path.resolve().parent))  # as python file.py does
    name = path.stem if path.stem not in sys.modules else f"_tdq_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    with suppress(ImportError):  # workers may not be able to import the file
        importlib.import_module("cloudpickle").register_pickle_by_value(module)
    return module
