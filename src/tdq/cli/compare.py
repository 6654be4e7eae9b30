"""tdq compare"""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import tdq
from tdq.cli import flags, parsing
from tdq.cli.messages import with_flags

if TYPE_CHECKING:
    from tdq.comparison.results import Comparison, Result

_MOST_ROWS = 12


def compare(
    golden: Annotated[Path, Argument(metavar="GOLDEN", help="The golden dump.")],
    actual: Annotated[
        Path,
        Argument(
            metavar="ACTUAL",
            help="A dump, a folder of files named like the golden's, one file, or a serial log.",
        ),
    ],
    tensor: Annotated[
        str | None, Option(help="The golden tensor or file that a single file holds.")
    ] = None,
    mapping: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Rows of a golden name and an actual name.")
    ] = None,
    partial: Annotated[
        bool, Option("--partial", help="Allow the model's outputs to be missing.")
    ] = False,
    atol: Annotated[float | None, Option(help="The absolute tolerance of floats.")] = None,
    rtol: Annotated[float | None, Option(help="The relative tolerance of floats.")] = None,
    lsb: Annotated[int | None, Option(help="How far integers may be off.")] = None,
    sqnr: Annotated[
        float | None, Option(help="The least SQNR of floats against integers, in dB.")
    ] = None,
    tolerance: Annotated[
        list[str] | None, Option(metavar="PATTERN:lsb=1,...", help="Those four for some tensors.")
    ] = None,
    layout: flags.Layout = None,
    align: flags.Align = None,
    weight_layout: flags.WeightLayout = None,
    weight_align: flags.WeightAlign = None,
    show_all: Annotated[
        bool, Option("--all", help="List every tensor, not only the first failures.")
    ] = False,
    json: flags.Json = False,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Also write a table.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page with plots.")
    ] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Find the first wrong tensor, and say why it is wrong. Exits with 1 if there is one."""
    from tdq.comparison.reports.tables import as_json

    comparison = tdq.compare(
        golden,
        actual,
        atol=atol,
        rtol=rtol,
        lsb=lsb,
        sqnr=sqnr,
        tolerances=dict(map(_tolerance, tolerance or [])),
        mapping=mapping,
        tensor=tensor,
        layout=parsing.layout("--layout", layout, align),
        weight_layout=parsing.layout("--weight-layout", weight_layout, weight_align),
        partial=partial,
    )
    print(as_json(comparison), end="") if json else _print(comparison, show_all)
    for format, path in {"csv": csv, "xml": junit, "html": html}.items():
        if path is not None:
            comparison.save(path, format, overwrite=overwrite)
    raise typer.Exit(0 if comparison.ok else 1)


def _tolerance(text: str) -> tuple[str, tdq.Tolerance]:
    pattern, _, settings = text.rpartition(":")
    found = [
        re.fullmatch(r"\s*(atol|rtol|lsb|sqnr)\s*=\s*([-+]?[\d.]+(e[-+]?\d+)?)\s*", part.lower())
        for part in settings.split(",")
    ]
    if not pattern or not all(found):
        raise ValueError(
            f"--tolerance is {text!r}, but must be such as 'conv*:lsb=1' or "
            "'fc:output:atol=1e-3,rtol=0'"
        )
    return pattern, tdq.Tolerance(**{match[1]: float(match[2]) for match in found if match})  # type: ignore[arg-type]


def _print(comparison: Comparison, show_all: bool) -> None:
    from tdq.cli import reports
    from tdq.errors import printable

    def cells(result: Result) -> list[str]:
        words = [result.name, result.status, result.cause or ""]
        if (error := result.error) is None:
            return [*words, "", "", reports.number(result.max_lsb), "", "", ""][: len(header)]
        figures = (
            reports.number(error.max_error),
            reports.number(result.max_lsb),
            f"{error.cosine:.6f}",
            f"{error.sqnr:.1f}",
        )
        own = "" if result.own_error is None else f"{result.own_error.sqnr:.1f}"
        return [*words, f"{error.mismatches}/{error.count}", *figures, own][: len(header)]

    header = ["tensor", "status", "cause", "mismatches", "max error", "LSB", "cosine", "SQNR dB"]
    header += ["own SQNR dB"] * comparison.has_own_errors

    for line in comparison.verdict():
        print(with_flags(printable(line)))
    shown = comparison.results if show_all else comparison.failures[:_MOST_ROWS]
    if shown:
        print()
        reports.print_table(header, map(cells, shown))
    if len(shown) < len(comparison.failures):
        print(f"and {len(comparison.failures) - len(shown)} more: --all lists every tensor")
