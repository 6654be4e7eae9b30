"""A folder of files as the samples of a batch or a calibration."""

import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tdq.arrays.convert import Array, dtype_named
from tdq.capture.checkpoints import npz
from tdq.capture.inputs import InputSpec
from tdq.capture.source import Source
from tdq.targets import images as image_files
from tdq.targets.inputs import FRAME_SUFFIXES, prepared
from tdq.targets.recipe import Options, Recipe

_SAMPLE = "tdq_sample"


def samples_of(
    samples: Iterable[Any] | str | os.PathLike[str], source: Source, images: Options | None
) -> Iterable[Any]:
    """The samples themselves, or those in a folder."""
    if isinstance(samples, (str, os.PathLike)):
        return Samples(Path(samples), source, images or {})
    if isinstance(samples, Mapping):
        raise TypeError("samples is a dict, but must be an iterable of the model's inputs")
    if images:
        raise ValueError("images= says how to read a folder of images, which samples is not")
    return samples


def note_sample(error: Exception, index: int, advice: str = "") -> None:
    error.add_note(f"This was sample {index}.{advice}")
    vars(error)[_SAMPLE] = index  # which comes back from a worker too


@contextmanager
def naming_files(samples: Iterable[Any]) -> Iterator[None]:
    """Tell which file of a folder a failing sample came from."""
    try:
        yield
    except Exception as error:
        if isinstance(samples, Samples) and _SAMPLE in vars(error):
            error.add_note(f"Its file is {samples.paths[vars(error)[_SAMPLE]]}.")
        raise


class Samples:
    """An image or an .npy file is one input, and an .npz file holds inputs by name."""

    def __init__(self, folder: Path, model: Any, images: Options) -> None:
        self.paths = files_in(folder, (".npy", ".npz", *image_suffixes(images)))
        self._model = model
        self._read_image = None
        if any(is_image(path, images) for path in self.paths):
            self._read_image = ImageReader(model, 0, images)
        else:
            refuse_image_options(images)

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[Any]:
        for path in self.paths:
            if path.suffix.lower() == ".npy":
                yield fitted(npz.read_npy(path), self._model)
            elif path.suffix.lower() == ".npz":
                arrays = {
                    name: fitted(member.read(), self._model)
                    for name, member in npz.read(path).items()
                    if member
                }
                is_positional = all(re.fullmatch(r"arr_\d+", name) for name in arrays)
                yield tuple(arrays.values()) if is_positional else arrays
            elif self._read_image:
                yield self._read_image(path)


class ImageReader:
    """Makes one input of a model from image files. A graph tells their size and axes."""

    def __init__(self, model: Any, which: int | str, options: Options) -> None:
        self._model = model
        spec = input_spec(model, which)
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        self._recipe = Recipe(_implied_by(spec, given) | given)
        is_scaled = self._recipe.given.keys() & {"mean", "std"}
        self._takes_pixels = spec.dtype == np.uint8 and not is_scaled

    def __call__(self, path: Path) -> Array:
        floats = prepared(path, self._recipe).floats
        return floats.astype(
            np.uint8 if self._takes_pixels else float_dtype(self._model), copy=False
        )


def _implied_by(spec: InputSpec, given: Mapping[str, Any]) -> dict[str, Any]:
    implied: dict[str, Any] = {}
    if "config" in given and spec.name:
        from tdq.targets.sigmastar.config import InputConfig

        if any(each.name == spec.name for each in InputConfig.read(given["config"]).inputs):
            implied["input"] = spec.name
    if spec.shape is None or len(spec.shape) != 4:
        return implied
    is_last = spec.shape[3] in (1, 3) and spec.shape[1] not in (1, 3)
    implied["axes"] = "NHWC" if is_last else "NCHW"
    extents = dict(zip(str(given.get("axes", implied["axes"])).upper(), spec.shape, strict=False))
    if all(isinstance(extents.get(side), int) for side in "WH"):
        implied["size"] = extents["W"], extents["H"]
    if extents.get("C") == 1:
        implied["color"] = "gray"
    return implied


def image_suffixes(options: Options) -> tuple[str, ...]:
    """A .bin file may hold anything, so it counts as NV12 only with an option of a frame."""
    is_frame = any(map(options.get, ("frame", "stride", "rows")))
    return (*image_files.SUFFIXES, *FRAME_SUFFIXES, *([".bin"] if is_frame else []))


def is_image(path: Path, options: Options) -> bool:
    return path.suffix.lower() in image_suffixes(options)


def refuse_image_options(options: Options) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(
            f"{given[0]}= is for images, but no input is one: for NV12 in a .bin file, give frame="
        )


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """In natural order, so that 2.jpg comes before 10.jpg."""
    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    ]
    if not paths:
        raise ValueError(f"{folder} holds no images or NumPy files; folders in it are not searched")
    return sorted(paths, key=_natural_order)


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name


def input_spec(model: Any, which: int | str) -> InputSpec:
    """What a graph says of an input, by its place or name."""
    for place, spec in enumerate(model.input_specs() if hasattr(model, "input_specs") else ()):
        if which in (place, spec.name):
            return InputSpec(*spec)
    return InputSpec(which if isinstance(which, str) else "")


def float_dtype(model: Any) -> np.dtype[Any]:
    for parameter in model.parameters() if hasattr(model, "parameters") else ():
        if parameter.is_floating_point():
            return dtype_named(str(parameter.dtype).removeprefix("torch."))
    return np.dtype(np.float32)


def fitted(array: Array, model: Any) -> Array:
    """NumPy makes float64 unasked, and .npy has no bfloat16, so floats take the model's dtype."""
    if array.dtype.kind != "f" or not hasattr(model, "parameters"):
        return array
    result = array.astype(float_dtype(model))
    if result.itemsize < 4 and not np.array_equal(result, array, equal_nan=True):
        warnings.warn(
            f"an input was rounded to {result.dtype}: FILE.npy:float32 keeps it", stacklevel=2
        )
    return result
