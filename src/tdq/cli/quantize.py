"""tdq quantize"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tdq.cli import flags, parsing
from tdq.cli.groups import with_groups


@with_groups
def quantize(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="FILE|FOLDER...",
            help=".npy, raw or .txt files, or a folder of weights/ and activations/.",
        ),
    ],
    *,
    out: Annotated[
        Path | None,
        Option(
            "--out", "-o", help="A folder for the results. By default each goes beside its source."
        ),
    ] = None,
    dtype: Annotated[
        str | None, Option(help="What raw files hold. For text and in a folder, float32.")
    ] = None,
    shape: Annotated[
        str | None,
        Option(metavar="1,3,8,8", help="The shape of raw files, for --axis and --layout."),
    ] = None,
    bits: flags.Bits = 8,
    quantizing: flags.Quantizing,
    nonfinite: Annotated[
        str, Option(metavar="raise|saturate", help="What to do about NaN and infinity.")
    ] = "raise",
    scale: Annotated[float | None, Option(help="Use this scale instead of deriving one.")] = None,
    zero_point: Annotated[int | None, Option(help="The zero point that goes with --scale.")] = None,
    layout: flags.Layout = None,
    align: flags.Align = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Write NAME-q.bin (integers), NAME-s.bin (scales) and any zero points as NAME-z.bin."""
    from tdq.api.loose_files import find_files, quantize_files
    from tdq.cli import reports

    if len(quantizing.axes()) > 1:
        raise ValueError("a pattern in --axis picks among a model's weights: use tdq dump")
    scheme = quantizing.scheme(8 if bits is None else bits, nonfinite=nonfinite)
    files = find_files(paths, out, dtype, None if shape is None else parsing.shape(shape))
    results = quantize_files(
        files, scheme, parsing.layout("--layout", layout, align), scale, zero_point, overwrite
    )
    if json:
        reports.print_json(results)
        return
    rows = (
        [
            result.source,
            result.output,
            str(result.shape),
            reports.number(result.scale, 9) if result.scales == 1 else f"{result.scales} scales",
        ]
        for result in results
    )
    reports.print_table(["file", "integers", "shape", "scale"], rows)
