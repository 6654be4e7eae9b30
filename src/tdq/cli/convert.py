"""tdq convert"""

from __future__ import annotations

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    images: flags.Images,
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
    json: flags.Json = False,
) -> None:
    """Export a torch model or an MXNet checkpoint to ONNX, or split, strip or quantize one."""
    from tdq.cli import models, reports

    if calibration is None and (bits or symmetric or stage):
        raise ValueError("--bits, --symmetric and --stage need --calibration")
    exporting = (inputs, shapes, input_name, output_name, dynamic, opset, no_check, print_graph)
    if (remove or split or calibration) and (
        any(exporting) or images.options() or loading != flags.Loading()
    ):
        raise ValueError(
            "--split, --remove and --calibration change an ONNX file, and take none of the flags "
            "for exporting one, such as --shape or --opset"
        )
    if remove and (split or calibration):
        raise ValueError("--remove is a step of its own: give it after --split or --calibration")
    if remove:
        kinds = re.findall(r"[^\s,;]+", ",".join(remove))
        stripped = tdq.strip_onnx(model, out, kinds, overwrite=overwrite)
        facts, line = _ends(out, stripped)
        without = f"{line}, without {', '.join(stripped.removed)}"
        reports.tell(json, {**facts, "removed": stripped.removed}, without)
        return
    if calibration is not None and split:
        raise ValueError("give --split first, and then --calibration for each stage")
    if calibration is not None:
        widths = parsing.by_pattern(bits, _width) or {}
        how = {"symmetric": symmetric or None, "stage": stage, "overwrite": overwrite}
        _report_fixed(tdq.to_qdq(model, out, calibration, bits=widths, **how), json)  # type: ignore[arg-type]
        return
    if split:
        _split(model, out, [cut.split(",") for cut in split], overwrite, json)
        return
    axes = _dynamic_axes(dynamic or [])
    with redirect_stdout(sys.stderr if json else sys.stdout):  # the model's own prints
        opened = models.open_model(model, loading)
        example = models.read_inputs(inputs, shapes, loading.seed, opened, images)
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
    facts, line = _ends(out, export)
    if export.differences:
        line += f"\nONNX Runtime agrees with torch to {max(export.differences.values()):.2g}"
    reports.tell(json, {**facts, "differences": export.differences}, line)


def _ends(path: Path, graph: Any) -> tuple[dict[str, Any], str]:
    facts = {"path": str(path), "inputs": list(graph.inputs), "outputs": list(graph.outputs)}
    return facts, f"{path}: {', '.join(graph.inputs)} -> {', '.join(graph.outputs)}"


def _width(text: str) -> int | None:
    if text.lower() not in ("8", "16", "float"):
        raise ValueError(f"--bits has {text!r}, but takes 8, 16 or float")
    return int(text) if text.isdecimal() else None


def _report_fixed(fixed: FixedModel, as_json: bool) -> None:
    from tdq.cli import reports
    from tdq.errors import listed, printable

    if as_json:
        raised = {name: counts._asdict() for name, counts in fixed.raised.items()}
        reports.print_json(
            {"path": str(fixed.path), "raised": raised, "left_in_float": fixed.left_in_float}
        )
        return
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


def _split(model: str, out: Path, cuts: list[list[str]], overwrite: bool, as_json: bool) -> None:
    paths = tdq.split_onnx(model, out, cuts, overwrite=overwrite)
    from tdq.cli import reports
    from tdq.graphs.graph import Graph

    stages, lines = zip(*(_ends(path, Graph.load(path)) for path in paths), strict=True)
    reports.tell(as_json, {"path": str(out), "stages": stages}, *lines)


def _dynamic_axes(texts: list[str]) -> dict[str, dict[int, str]]:
    axes: dict[str, dict[int, str]] = {}
    for text in texts:
        match = re.fullmatch(r"(.+):(-?\d+)(?:=(\w+))?", text)
        if match is None:
            raise ValueError(f"--dynamic is {text!r}, but must be such as image:0=batch")
        name, axis, label = match.groups()
        axes.setdefault(name, {})[int(axis)] = label or f"{name}_{axis}".replace("-", "_")
    return axes
