"""The options of `tdq.prepare`, checked against each other and against a board."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.value import whole
from tdq.errors import flag, listed, one_of
from tdq.targets import frames, images
from tdq.targets.registry import target_named
from tdq.targets.sigmastar import config as ini

PIXELS = ("rgb", "bgr", "rgba", "bgra", "gray", "yuv444", "rgb_128", "bgr_128", "yuv444_128")
INTEGERS = {"s8": 8, "s16": 16}
TENSORS = ("f32", *INTEGERS)
FORMATS = ("nv12", *PIXELS, "gray_pc", *TENSORS, "png")
_LONGEST_SIDE = 16384


class Options(TypedDict, total=False):
    """docs/boards.md describes each."""

    size: int | Sequence[int] | None
    resize: str | None
    interpolation: str | None
    fill: int | None
    color: str | None
    axes: str | None
    mean: float | Sequence[float] | None
    std: float | Sequence[float] | None
    config: str | os.PathLike[str] | None
    input: str | None
    target: str | None
    format: str | None
    planar: bool | None
    yuv: str | None
    scale: float | None
    zero_point: int | None
    align: Mapping[str, int] | None
    frame: int | Sequence[int] | None
    stride: int | None
    rows: int | None


class Recipe:
    """`given` holds the options that the user or the config set."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(
                f"there is no option {listed(unknown)}: an input takes "
                f"{listed(Options.__annotations__, 20)}"
            )
        self.given = given = {name: value for name, value in options.items() if value is not None}
        if str(given.get("format")).upper() in ini.FORMATS:
            given["format"] = ini.FORMATS[given["format"].upper()]
        if "config" in given:
            _apply_config(given)
        elif "input" in given:
            raise ValueError("input= picks one of the inputs of config=, which is not given")
        self.target = target_named(given.get("target"))
        self.format = self._choice("format", FORMATS, "f32")
        own_color = self.format[:4].removesuffix("a").rstrip("_")
        usual_color = own_color if own_color in ("bgr", "gray") else "rgb"
        self.color = self._choice("color", ("rgb", "bgr", "gray", "yuv444"), usual_color)
        self.axes = self._choice("axes", ("NCHW", "NHWC"))
        self.resize = self._choice("resize", images.RESIZES)
        self.interpolation = self._choice("interpolation", images.INTERPOLATIONS)
        self.yuv = self._choice("yuv", frames.RANGES)
        self.planar = flag("planar", given.get("planar"))
        self.size, self.frame = (_sides(name, given.get(name)) for name in ("size", "frame"))
        self.fill = whole("fill", given.get("fill", 114), 0, bits=8)
        channels = 1 if self.color == "gray" else 3
        self.mean = _numbers("mean", given.get("mean", 0), channels)
        self.std = _numbers("std", given.get("std", 1), channels)
        self.align: dict[str, int] = {
            str(axis).upper(): whole("an alignment", multiple, 1, bits=16)
            for axis, multiple in given.get("align", {}).items()
        }
        self._check()

    @property
    def is_nv12(self) -> bool:
        """Whether the board gets a frame."""
        return self.format == "nv12" or (self.format == "gray" and self.target.gray_is_nv12)

    @property
    def is_yuv(self) -> bool:
        """Whether the pixels pass through NV12."""
        return self.is_nv12 or self.format.startswith("yuv444") or self.color == "yuv444"

    @property
    def image_align(self) -> dict[str, int]:
        return {**self.target.images.get(self.format, {}), **self.align}

    @cached_property
    def tables(self) -> Array:
        """The float of each value of each channel, computed in float64 and rounded once."""
        mean, std = (np.array(numbers)[:, None] for numbers in (self.mean, self.std))
        return np.asarray((np.arange(256) - mean) / std, np.float32)

    def _choice(self, name: str, choices: Sequence[str], default: str | None = None) -> str:
        if name not in self.given:
            return default or choices[0]
        return one_of(f"{name}=", self.given[name], choices)

    def _check(self) -> None:
        format, target = self.format, self.target
        if 0 in self.std:
            raise ValueError("std= holds 0, which nothing can be divided by")
        if "config" not in self.given and all(0 < x < 1 for x in self.mean) and max(self.std) <= 1:
            warnings.warn(
                "mean= and std= are for pixels of 0 to 255: multiply torchvision's by 255",
                stacklevel=5,
            )
        if target.name and format in ("nv12", *PIXELS) and format not in target.images:
            raise ValueError(f"{target.name} takes {listed(target.images)} images, not {format}")
        if format not in (*TENSORS, "png") and format.startswith("gray") != (self.color == "gray"):
            raise ValueError(f"the format {format} contradicts the color {self.color}")
        if format not in INTEGERS and (unused := self.given.keys() & {"scale", "zero_point"}):
            raise ValueError(f"{min(unused)}= is for the formats s8 and s16, not for {format}")
        if self.planar and (format not in PIXELS or target.order_for(4)):
            raise ValueError(f"{target.name} {format} cannot be planar".lstrip())
        if "fill" in self.given and self.resize != "letterbox":
            raise ValueError("fill= is the border of a letterbox, which resize= does not ask for")
        if self.is_nv12 and any(
            axis not in "HW" or (multiple > 1 and multiple % 2)
            for axis, multiple in self.align.items()
        ):
            raise ValueError("align= can pad H and W of NV12, to even multiples")


def _sides(name: str, value: Any) -> tuple[int, int] | None:
    if value is None:
        return None
    sides = tuple(value) if hasattr(value, "__len__") else (value, value)
    if len(sides) != 2:
        raise ValueError(f"{name}= is {value!r}, but must be (width, height)")
    width, height = (whole(f"a side of {name}=", side, 1) for side in sides)
    if max(width, height) > _LONGEST_SIDE:
        raise ValueError(f"{name}= is {width}x{height}, but the longest side is {_LONGEST_SIDE}")
    return width, height


def _numbers(name: str, value: Any, channels: int) -> tuple[float, ...]:
    numbers = tuple(map(float, value)) if np.ndim(value) else (float(value),)
    if len(numbers) not in (1, channels) or not all(map(math.isfinite, numbers)):
        raise ValueError(
            f"{name}= is {value}, but must be a finite number, or one for each of the model's "
            f"{channels} channels"
        )
    return numbers * (channels // len(numbers))


def _apply_config(given: dict[str, Any]) -> None:
    """Add what the config says. An option may repeat that, but not differ."""
    config = ini.InputConfig.read(given["config"])
    if unread := config.sections["INPUT_CONFIG"].keys() - set(ini.INPUT_KEYS):
        warnings.warn(f"{config.path}: tdq does not use {listed(sorted(unread))}", stacklevel=4)
    chosen = _chosen_input(config, given.get("input"))
    said: dict[str, Any] = {"target": "sigmastar", "format": ini.FORMATS[chosen.format]}
    if chosen.format == "GRAY" and str(given.get("format")).lower() == "gray_pc":
        said["format"] = "gray_pc"
    if chosen.is_image:
        color = said["color"] = (
            "gray" if chosen.format == "GRAY" else chosen.training_format[:3].lower()
        )
        order = {"gray": [0], "rgb": [0, 1, 2], "bgr": [2, 1, 0]}[color]
        for name, numbers in (("mean", chosen.mean), ("std", chosen.std)):
            if numbers is not None:
                said[name] = tuple(numbers[channel] for channel in order)
    elif not any(other.is_image for other in config.inputs) and (
        any(chosen.mean or ()) or set(chosen.std or ()) - {1}
    ):
        warnings.warn(f"{config.path}: {chosen.format} ignores its mean and std", stacklevel=4)
    for name, value in said.items():
        own = given.get(name, value)
        own = str(own).lower() if isinstance(value, str) else _numbers(name, own, len(value))
        if own != value:
            raise ValueError(f"{name}= is {given[name]}, but {config.path} says {value}")
    given.update(said)


def _chosen_input(config: ini.InputConfig, name: str | None) -> ini.Input:
    inputs = {each.name: each for each in config.inputs}
    if name is None:
        if len(pictures := [each for each in config.inputs if each.is_image]) == 1:
            return pictures[0]
        if len({(x.format, x.training_format, x.mean, x.std) for x in config.inputs}) == 1:
            return config.inputs[0]
    elif name in inputs:
        return inputs[name]
    raise ValueError(f"{config.path} has the inputs {listed(inputs)}: pick one with input=")
