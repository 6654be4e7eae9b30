"""tdq import"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tdq
from tdq.cli import flags, parsing


def import_board(
    source: Annotated[Path, Argument(metavar="FOLDER", help="The board's files, or one of them.")],
    out: Annotated[Path, Option("--out", "-o", help="The dump's folder.")],
    model_info: Annotated[
        Path | None,
        Option(metavar="FILE", help="What Horizon's hrt_model_exec model_info printed."),
    ] = None,
    model_name: Annotated[str | None, Option(help="Which of the models in that file.")] = None,
    config: Annotated[
        Path | None, Option(metavar="input_config.ini", help="SigmaStar's list of outputs.")
    ] = None,
    target: flags.Target = None,
    golden: Annotated[
        Path | None, Option(metavar="DUMP", help="Tells the shapes and names of other tensors.")
    ] = None,
    shape: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]1,7,7,30", help="A SigmaStar output's shape, without padding."),
    ] = None,
    scale: Annotated[
        list[str] | None, Option(metavar="[NAME=]X", help="The scale of an int16 output.")
    ] = None,
    zero_point: Annotated[
        list[str] | None, Option(metavar="[NAME=]N", help="Its zero point.")
    ] = None,
    align: flags.Align = None,
    dequantize: Annotated[
        bool, Option("--dequantize", help="Make the outputs floats, and write them as text too.")
    ] = False,
    decimals: Annotated[int | None, Option(help="Digits after the point in that text: 9.")] = None,
    line_axis: flags.LineAxis = None,
    json: flags.Json = False,
    overwrite: flags.Overwrite = False,
) -> None:
    """Turn the files that a board wrote into a dump."""
    from tdq.cli import reports
    from tdq.targets.horizon.rules import DECIMALS

    wants_text = dequantize or decimals is not None or line_axis is not None
    made = tdq.import_board(
        source,
        out,
        model_info=model_info,
        model_name=model_name,
        config=config,
        target=target,
        golden=golden,
        shape=_by_name("--shape", shape, parsing.shape),
        scale=_by_name("--scale", scale, float),
        zero_point=_by_name("--zero-point", zero_point, int),
        align=parsing.alignments(align),
        dequantize=wants_text
        and tdq.TextFormat(DECIMALS if decimals is None else decimals, line_axis),
        overwrite=overwrite,
    )
    reports.summarize(made, out, json)


def _by_name(flag: str, texts: list[str] | None, parse: Callable[[str], Any]) -> Any:
    """A dict, or one value without a name."""
    values: dict[str, Any] = {}
    for text in texts or []:
        name, _, value = text.rpartition("=")
        if name in values or (values and "" in (name, *values)):
            raise ValueError(f"give {flag} once for each output, as NAME=VALUE")
        try:
            values[name] = parse(value)
        except ValueError:
            raise ValueError(
                f"{flag} cannot be {value!r}: tdq import --help has its form"
            ) from None
    return values.get("", values or None)
