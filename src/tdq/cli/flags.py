"""The flags that several commands share, so that they are spelled and explained alike."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
DumpFolder = Annotated[Path, Argument(metavar="DUMP", help="A dump's folder.")]

Model = Annotated[
    str,
    Argument(metavar="MODEL", help="A model file or folder, file.py:factory or module:factory."),
]
Weights = Annotated[
    Path | None, Option(metavar="FILE", help="A checkpoint to load into the model.")
]
Key = Annotated[str | None, Option(help="Where the weights are in a training checkpoint.")]
Trust = Annotated[bool, Option("--trust", help="Allow files that run code as they load.")]
NoStrict = Annotated[
    bool, Option("--no-strict", help="Allow missing and unexpected keys in --weights.")
]
Inputs = Annotated[
    list[str] | None,
    Option("--input", metavar="[NAME=]FILE.npy[:DTYPE]", help="An input. Repeat for more."),
]
Shapes = Annotated[
    list[str] | None,
    Option(
        "--shape",
        metavar="[NAME=]1,3,8,8[:DTYPE[:LIMIT]]",
        help="A random input. Integers are below LIMIT (100).",
    ),
]
Seed = Annotated[int, Option(help="The seed of random inputs and weights.")]

Bits = Annotated[int | None, Option(help="Quantize to this many bits, from 2 to 16.")]
Axis = Annotated[
    str | None,
    Option(
        metavar="N|output",
        help="One scale for each index of this axis. In a dump, for weights only.",
    ),
]
GroupSize = Annotated[
    int | None, Option(help="One scale for each run of this many elements along --axis.")
]
Unsigned = Annotated[bool, Option("--unsigned", help="Unsigned integers.")]
Asymmetric = Annotated[bool, Option("--asymmetric", help="Derive a zero point too.")]
PowerOfTwo = Annotated[bool, Option("--power-of-two", help="Round scales up to powers of two.")]
Packed = Annotated[bool, Option("--packed", help="Two 4-bit values a byte.")]
Rounding = Annotated[
    str,
    Option(
        help="half_even, half_away, half_up, floor, trunc, or a preset: onnx, torch, tflite, "
        "sigmastar, horizon."
    ),
]
Layout = Annotated[
    str | None,
    Option(metavar="AXES[:ORDER]", help="The layout of tensors of this rank, as in NCHW:NHWC."),
]
Align = Annotated[
    list[str] | None, Option(metavar="AXIS=N", help="Pad an axis of --layout to a multiple of N.")
]
WeightLayout = Annotated[
    str | None, Option(metavar="AXES[:ORDER]", help="As --layout, for weights.")
]
WeightAlign = Annotated[list[str] | None, Option(metavar="AXIS=N", help="As --align, for weights.")]
Decimals = Annotated[
    int | None, Option(help="Digits after the point. By default, as many as read back exactly.")
]
LineAxis = Annotated[int | None, Option(help="A line of text holds this axis and those after it.")]
