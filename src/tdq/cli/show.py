"""tdq show"""

import sys
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

import tdq
from tdq.cli import flags


def show(
    folder: flags.DumpFolder,
    tensor: Annotated[
        str, Argument(metavar="TENSOR", help="A tensor's name, or the name of one of its files.")
    ],
    quantized: Annotated[
        bool, Option("--quantized", "-q", help="Print the integers, as where only they were kept.")
    ] = False,
    decimals: flags.Decimals = None,
    line_axis: flags.LineAxis = None,
    json: flags.Json = False,
) -> None:
    """Print every value of one tensor, in logical order."""
    from tdq.cli import reports
    from tdq.store.text import format_text

    entry, kind = tdq.load(folder).find(tensor)
    is_only_quantized = entry.path is None and entry.quantized_path
    if kind in ("scale", "zero_point") and (scaling := entry.scaling(kind)) is not None:
        values = scaling
    elif quantized or kind.startswith("quantized") or is_only_quantized:
        if entry.quantized is None:
            raise ValueError(f"{entry.name} was not quantized: dump it with --bits")
        values = entry.quantized.integers()
    else:
        values = entry.array
    if json:
        numbers = (
            values
            if values.dtype.kind in "biu"
            else values.astype(float if values.dtype.kind != "c" else str)
        )
        reports.print_json(
            {
                "name": entry.name,
                "dtype": values.dtype.name,
                "shape": values.shape,
                "values": numbers.tolist(),
            }
        )
        return
    style = tdq.TextFormat(
        decimals,
        -1 if line_axis is None else line_axis,
        "indented" if values.ndim > 2 and line_axis is None else "plain",
    )
    with suppress(BrokenPipeError):  # nobody reads the rest
        format_text(values, style, sys.stdout.buffer.write)
