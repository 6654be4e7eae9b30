"""The flags that several commands share, so that they are spelled and explained alike.

A command that is decorated with `groups.with_groups` takes each dataclass here as one parameter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tdq
from tdq.cli import parsing

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Key = Annotated[str | None, Option(help="Where the weights are in a training checkpoint.")]
Trust = Annotated[bool, Option("--trust", help="Allow files that run code as they load.")]
DumpFolder = Annotated[Path, Argument(metavar="DUMP", help="A dump's folder.")]
Model = Annotated[
    str,
    Argument(metavar="MODEL", help="A model file or folder, file.py:factory or module:factory."),
]
Inputs = Annotated[
    list[str] | None,
    Option(
        "--input", metavar="[NAME=]FILE[:DTYPE]", help="An .npy file or an image. Repeat for more."
    ),
]
Shapes = Annotated[
    list[str] | None,
    Option(
        "--shape",
        metavar="[NAME=]1,3,8,8[:DTYPE[:LIMIT]]",
        help="A random input. Integers are below LIMIT (100).",
    ),
]
Samples = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="One sample for each .npy, .npz or image file."),
]
Target = Annotated[
    str | None, Option(metavar="horizon-j5|sigmastar", help="Follow this board's conventions.")
]
Level = Annotated[
    str, Option(metavar="modules|ops", help="ops also records what happens inside modules.")
]
Include = Annotated[
    list[str] | None, Option(metavar="PATTERN", help="Only these tensors, modules or op types.")
]
Exclude = Annotated[list[str] | None, Option(metavar="PATTERN", help="None of these.")]
Bits = Annotated[int | None, Option(help="Quantize to this many bits, from 2 to 16.")]
Layout = Annotated[
    str | None,
    Option(
        metavar="AXES[:ORDER]|PRESET",
        help="The layout of tensors of this rank, as in NCHW:NHWC, or a name from tdq layouts.",
    ),
]
Align = Annotated[
    list[str] | None, Option(metavar="AXIS=N", help="Pad an axis to a multiple of N.")
]
WeightLayout = Annotated[
    str | None, Option(metavar="AXES[:ORDER]|PRESET", help="As --layout, for weights.")
]
WeightAlign = Annotated[list[str] | None, Option(metavar="AXIS=N", help="As --align, for weights.")]
Decimals = Annotated[
    int | None, Option(help="Digits after the point. By default, as many as read back exactly.")
]
LineAxis = Annotated[int | None, Option(help="A line of text holds this axis and those after it.")]


@dataclass(frozen=True)
class Loading:
    """How MODEL is opened."""

    weights: Annotated[
        Path | None, Option(metavar="FILE", help="A checkpoint to load into the model.")
    ] = None
    key: Key = None
    trust: Trust = False
    no_strict: Annotated[
        bool, Option("--no-strict", help="Allow missing and unexpected keys in --weights.")
    ] = False
    seed: Annotated[int, Option(help="The seed of random inputs and weights.")] = 0


@dataclass(frozen=True)
class Workers:
    jobs: Annotated[int | None, Option(min=1, help="Run the samples in this many processes.")] = (
        None
    )
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the samples on this Dask cluster.")
    ] = None


@dataclass(frozen=True)
class Quantizing:
    """A Scheme, but for its bits."""

    axis: Annotated[
        list[str] | None,
        Option(
            metavar="[PATTERN=]N|output",
            help="One scale for each index of this axis. In a dump, for weights only, and with "
            "a pattern for some of them.",
        ),
    ] = None
    group_size: Annotated[
        int | None, Option(help="One scale for each run of this many elements along --axis.")
    ] = None
    unsigned: Annotated[bool, Option("--unsigned", help="Unsigned integers.")] = False
    asymmetric: Annotated[bool, Option("--asymmetric", help="Derive a zero point too.")] = False
    power_of_two: Annotated[
        bool, Option("--power-of-two", help="Round scales up to powers of two.")
    ] = False
    packed: Annotated[bool, Option("--packed", help="Two 4-bit values a byte.")] = False
    rounding: Annotated[
        str | None,
        Option(
            help="half_even (the default), half_away, half_up, floor, trunc, or a preset: onnx, "
            "torch, tflite, sigmastar, horizon."
        ),
    ] = None

    def axes(self) -> dict[str, Any]:
        """By pattern, and last "*" for the rest."""
        axes: dict[str, Any] = parsing.by_pattern(self.axis, parsing.axis) or {}
        axes["*"] = axes.pop("*", None)
        return axes

    def scheme(self, bits: int, usual_rounding: str = "half_even", **more: Any) -> tdq.Scheme:
        return tdq.Scheme(
            bits,
            axis=self.axes()["*"],
            group_size=self.group_size,
            signed=not self.unsigned,
            symmetric=not self.asymmetric,
            power_of_two=self.power_of_two,
            packed=self.packed,
            rounding=(self.rounding or usual_rounding).lower(),
            **more,
        )


@dataclass(frozen=True)
class Layouts:
    layout: Layout = None
    align: Align = None
    weight_layout: WeightLayout = None
    weight_align: WeightAlign = None

    def options(self) -> dict[str, Any]:
        return {
            "layout": parsing.layout("--layout", self.layout, self.align),
            "weight_layout": parsing.layout(
                "--weight-layout", self.weight_layout, self.weight_align
            ),
        }


@dataclass(frozen=True)
class Images:
    """How an image file becomes an input: the options of `tdq.prepare` that shape its floats."""

    size: Annotated[str | None, Option(metavar="WxH", help="Resize images to this.")] = None
    resize: Annotated[
        str | None,
        Option(metavar="stretch|letterbox|crop", help="What to do about another aspect ratio."),
    ] = None
    interpolation: Annotated[
        str | None, Option(metavar="linear|nearest|area|cubic", help="OpenCV's, for resizing.")
    ] = None
    fill: Annotated[int | None, Option(help="The gray of a letterbox's border: 114.")] = None
    color: Annotated[
        str | None, Option(metavar="rgb|bgr|gray|yuv444", help="The model's channels.")
    ] = None
    axes: Annotated[str | None, Option(metavar="NCHW|NHWC", help="The model's axes.")] = None
    mean: Annotated[
        str | None,
        Option(metavar="N[,N,N]", help="Subtracted from pixels of 0 to 255, in --color's order."),
    ] = None
    std: Annotated[str | None, Option(metavar="N[,N,N]", help="Then divided by this.")] = None
    config: Annotated[
        Path | None,
        Option(metavar="input_config.ini", help="SigmaStar's file of formats, mean and std."),
    ] = None
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What the board takes: nv12, rgb, bgr, rgba, bgra, gray, gray_pc, yuv444, "
            "rgb_128, bgr_128, yuv444_128, f32, s8, s16 or png.",
        ),
    ] = None
    yuv: Annotated[
        str | None,
        Option(metavar="video|full", help="YUV's range: as OpenCV, or as Horizon's toolchain."),
    ] = None
    frame: Annotated[
        str | None, Option(metavar="WxH", help="The size of an NV12 file, if it is not --size.")
    ] = None
    stride: Annotated[int | None, Option(help="Bytes from row to row of an NV12 file.")] = None
    rows: Annotated[int | None, Option(help="The padded height of an NV12 file.")] = None

    def options(self) -> dict[str, Any]:
        """Those that are given."""
        parsers: dict[str, Callable[[str, str], object]] = {
            "size": parsing.size,
            "frame": parsing.size,
            "mean": parsing.numbers,
            "std": parsing.numbers,
        }
        return {
            name: parsers[name](f"--{name}", value) if name in parsers else value
            for name, value in vars(self).items()
            if value is not None
        }
