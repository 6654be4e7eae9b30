"""tdq convert"""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import tdq
from tdq.cli import flags, parsing
from tdq.cli.groups import with_groups

if TYPE_CHECKING:
    from tdq.api.fixed import FixedModel


@with_groups
def convert(
    model: flags.Model,
    out: Annotated[Path, Option("--out", "-o", help="The ONNX file, or with --split a folder.")],
    *,
    inputs: flags.Inputs = None,
    shapes: flags.Shapes = None,
    loading: flags.Loading,
    input_name: Annotated[
        list[str] | None, Option(help="The next input's name in the graph.")
    ] = None,
    output_name: Annotated[
        list[str] | None, Option(help="The next output's name in the graph.")
    ] = None,
    dynamic: Annotated[
        list[str] | None, Option(metavar="INPUT:AXIS[=LABEL]", help="An axis whose size may vary.")
    ] = None,
    opset: Annotated[int | None, Option(help="The ONNX opset.")] = None,
    split: Annotated[
        list[str] | None,
        Option(
            metavar="TENSOR[,TENSOR]", help="End a stage of an ONNX model here. Repeat for more."
        ),
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option(
            metavar="KIND[,KIND]",
            help="Strip these nodes from an ONNX model's ends: Quantize, Dequantize, Softmax, "
            "Reshape, Flatten, Transpose, Cast.",
        ),
    ] = None,
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="Make a QDQ model of an ONNX model, by this file.")
    ] = None,
    bits: Annotated[
        list[str] | None,
        Option(metavar="[PATTERN=]8|16|float", help="The QDQ model's activations, by op or layer."),
    ] = None,
    symmetric: Annotated[
        bool, Option("--symmetric", help="Give its activations no zero points.")
    ] = False,
    stage: Annotated[
        str | None, Option(metavar="NAME", help="The model's name in a calibration of stages.")
    ] = None,
    no_check: Annotated[
        bool, Option("--no-check", help="Do not compare ONNX Runtime's results with torch's.")
    ] = False,
    print_graph: Annotated[bool, Option("--print", help="Print the graph.")] = False,
    overwrite: flags.Overwrite = False,
) -> None:
    """Export a torch model or an MXNet checkpoint to ONNX, or split, strip or quantize one."""
    from tdq.cli import models

    if calibration is None and (bits or symmetric or stage):
        raise ValueError("--bits, --symmetric and --stage need --calibration")
    if remove and (split or calibration):
        raise ValueError("--remove is a step of its own: give it after --split or --calibration")
    if remove:
        kinds = re.findall(r"[^\s,;]+", ",".join(remove))
        stripped = tdq.strip_onnx(model, out, kinds, overwrite=overwrite)
        ends = " -> ".join(map(", ".join, (stripped.inputs, stripped.outputs)))
        print(f"{out}: {ends}, without {', '.join(stripped.removed)}")
        return
    if calibration is not None and split:
        raise ValueError("give --split first, and then --calibration for each stage")
    if calibration is not None:
        widths = parsing.by_pattern(bits, _width) or {}
        how = {"symmetric": symmetric or None, "stage": stage, "overwrite": overwrite}
        _report_fixed(tdq.to_qdq(model, out, calibration, bits=widths, **how))  # type: ignore[arg-type]
        return
    if split:
        _split(model, out, [cut.split(",") for cut in split], overwrite)
        return
    axes = _dynamic_axes(dynamic or [])
    opened = models.open_model(model, loading)
    example = models.read_inputs(inputs, shapes, loading.seed, opened)
    if example is None:
        raise ValueError("exporting runs the model once: give --input or --shape")
    export = tdq.to_onnx(
        opened,
        out,
        example,
        input_names=input_name,
        output_names=output_name,
        dynamic_axes=axes,
        opset=opset,
        check=not no_check,
        overwrite=overwrite,
    )
    if print_graph:
        print(export.graph())
    print(f"{out}: {', '.join(export.inputs)} -> {', '.join(export.outputs)}")
    if export.differences:
        print(f"ONNX Runtime agrees with torch to {max(export.differences.values()):.2g}")


def _width(text: str) -> int | None:
    if text.lower() not in ("8", "16", "float"):
        raise ValueError(f"--bits has {text!r}, but takes 8, 16 or float")
    return int(text) if text.isdecimal() else None


def _report_fixed(fixed: FixedModel) -> None:
    from tdq.errors import listed, printable

    print(f"{fixed.path}: a QDQ model")
    if fixed.raised:
        bias, shift = map(sum, zip(*fixed.raised.values(), strict=True))
        print(
            f"Weight scales were raised in {len(fixed.raised)} layers: {bias} channels would "
            f"overflow their int32 bias, and {shift} their shift"
        )
    for reason in dict.fromkeys(fixed.left_in_float.values()):
        names = (name for name, why in fixed.left_in_float.items() if why == reason)
        print(printable(f"In float ({reason}): {listed(names, 3)}"))


def _split(model: str, out: Path, cuts: list[list[str]], overwrite: bool) -> None:
    paths = tdq.split_onnx(model, out, cuts, overwrite=overwrite)
    from tdq.graphs.graph import Graph

    for graph in map(Graph.load, paths):
        print(f"{graph.path}: {', '.join(graph.inputs)} -> {', '.join(graph.outputs)}")


def _dynamic_axes(texts: list[str]) -> dict[str, dict[int, str]]:
    axes: dict[str, dict[int, str]] = {}
    for text in texts:
        match = re.fullmatch(r"(.+):(-?\d+)(?:=(\w+))?", text)
        if match is None:
            raise ValueError(f"--dynamic is {text!r}, but must be such as image:0=batch")
        name, axis, label = match.groups()
        axes.setdefault(name, {})[int(axis)] = label or f"{name}_{axis}".replace("-", "_")
    return axes
