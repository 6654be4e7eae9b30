"""tdq info"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import tdq
from tdq.cli import flags

if TYPE_CHECKING:
    from tdq.store.entry import Entry
    from tdq.store.reader import Dump


def info(
    folder: Annotated[
        Path,
        Argument(
            metavar="DUMP|MODEL", help="A dump, a checkpoint, or an ONNX, MXNet or TFLite model."
        ),
    ],
    shapes: flags.Shapes = None,
    key: flags.Key = None,
    trust: flags.Trust = False,
    json: flags.Json = False,
) -> None:
    """List a dump's tensors with their range, scale and SQNR, or a model's layers or weights."""
    from tdq.cli import reports

    if folder.is_dir() and not _holds_checkpoint(folder):
        dump = tdq.load(folder)
        _print_tensors(dump, json)
        if not json:
            reports.summarize(dump, folder, as_json=False)
        return
    from tempfile import TemporaryDirectory

    from tdq.capture.source import GraphSource
    from tdq.cli import layers, models

    model = models.open_model(str(folder), flags.Loading(key=key, trust=trust))
    if isinstance(model, GraphSource):
        layers.print_layers(model, shapes, json)
        return
    with TemporaryDirectory() as scratch:
        _print_tensors(tdq.dump(model, Path(scratch, "weights"), keep="statistics"), json)


def _holds_checkpoint(folder: Path) -> bool:
    """As a Hugging Face folder does."""
    from tdq.store.manifest import FILE_NAME

    weights = (*folder.glob("*.safetensors"), *folder.glob("pytorch_model*.bin"))
    return bool(weights) and not (folder / FILE_NAME).exists()


def _print_tensors(dump: Dump, json: bool) -> None:
    from tdq.cli import reports
    from tdq.progress import progress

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
        if isinstance(scale, tuple):
            scale = scale[0] if len(scale) == 1 else f"{len(scale)} scales"
        sqnr = (
            "exact" if row["exact"] else "" if row["sqnr_db"] is None else f"{row['sqnr_db']:.1f}"
        )
        return [
            row["name"],
            str(row["shape"]),
            row["dtype"],
            reports.number(row["min"]),
            reports.number(row["max"]),
            scale if isinstance(scale, str) else reports.number(scale, 6),
            sqnr,
        ]

    reports.print_table(
        ["tensor", "shape", "dtype", "min", "max", "scale", "SQNR dB"], map(cells, rows)
    )


def _facts(entry: Entry, sqnr: float | None) -> dict[str, Any]:
    quantization = entry.record.quantization
    scale: object = None
    if quantization is not None and quantization.scale is not None:
        is_single = quantization.scheme.axis is None and len(quantization.scale) == 1
        scale = quantization.scale[0] if is_single else quantization.scale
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
    if not {"values", "quantized"} <= entry.record.files.keys():
        return None
    return tdq.measure_error(entry.array, entry.quantized).sqnr
