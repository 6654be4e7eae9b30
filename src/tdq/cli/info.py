"""tdq info"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import tdq
from tdq.cli import flags

if TYPE_CHECKING:
    from tdq.store.entry import Entry


def info(
    folder: Annotated[
        Path, Argument(metavar="DUMP|MODEL", help="A dump, or an ONNX, MXNet or TFLite model.")
    ],
    shapes: flags.Shapes = None,
    json: flags.Json = False,
) -> None:
    """List a dump's tensors with their range, scale and SQNR, or a model's layers."""
    from tdq.cli import reports
    from tdq.progress import progress

    if not folder.is_dir():
        from tdq.cli.layers import print_layers

        print_layers(folder, shapes, json)
        return
    dump = tdq.load(folder)
    entries = [*dump.weights.values(), *dump.activations.values()]
    known: dict[object, float | None] = {}
    rows = []
    with progress("tensors", len(entries)) as step:
        for entry in entries:
            twins = (entry.record.hash, entry.record.dtype, entry.shape, entry.record.quantization)
            if twins not in known:
                known[twins] = _sqnr(entry)
            rows.append(_facts(entry, known[twins]))
            step()
    if json:
        reports.print_json(
            {"tensors": rows, "samples": len(dump.samples), "not_captured": dump.not_captured}
        )
        return

    def cells(row: dict[str, Any]) -> list[str]:
        scale = row["scale"]
        scales = (
            reports.number(scale, 6)
            if not isinstance(scale, (tuple, str))
            else scale
            if isinstance(scale, str)
            else f"{len(scale)} scales"
        )
        sqnr = (
            "exact" if row["exact"] else "" if row["sqnr_db"] is None else f"{row['sqnr_db']:.1f}"
        )
        return [
            row["name"],
            str(row["shape"]),
            row["dtype"],
            reports.number(row["min"]),
            reports.number(row["max"]),
            scales,
            sqnr,
        ]

    reports.print_table(
        ["tensor", "shape", "dtype", "min", "max", "scale", "SQNR dB"], map(cells, rows)
    )
    reports.summarize(dump, folder, as_json=False)


def _facts(entry: Entry, sqnr: float | None) -> dict[str, Any]:
    quantization = entry.record.quantization
    scale: object = None
    if quantization is not None and quantization.scale is not None:
        scale = quantization.scale[0] if quantization.scheme.axis is None else quantization.scale
    elif quantization is not None and quantization.scheme.group_size:
        scale = f"groups of {quantization.scheme.group_size}"
    return {
        "name": entry.name,
        "role": entry.role,
        "op": entry.op,
        "shape": entry.shape,
        "dtype": entry.record.dtype,
        "min": entry.statistics.min,
        "max": entry.statistics.max,
        "nonfinite": entry.statistics.nonfinite,
        "scale": scale,
        "sqnr_db": None if sqnr == float("inf") else sqnr,
        "exact": sqnr == float("inf"),
        "files": {kind: file.path for kind, file in entry.record.files.items()},
    }


def _sqnr(entry: Entry) -> float | None:
    from tdq.arrays.metrics import measure_error

    if not {"values", "quantized"} <= entry.record.files.keys():
        return None
    return measure_error(entry.array, entry.quantized).sqnr
