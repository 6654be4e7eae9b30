"""A float model and its calibration, as a QDQ model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tdq.extras import require
from tdq.graphs.saving import new_model_file, save_model
from tdq.store.calibration import Calibration, as_calibration

if TYPE_CHECKING:
    from tdq.fixed.parameters import Raised


@dataclass(frozen=True)
class FixedModel:
    """By layer: the channels whose weight scales were `raised`, and why it was `left_in_float`."""

    path: Path
    raised: dict[str, Raised]
    left_in_float: dict[str, str]


def to_qdq(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    calibration: Calibration | str | os.PathLike[str],
    *,
    bits: int | Mapping[str, int | None] = 8,
    symmetric: bool | None = None,
    stage: str | None = None,
    overwrite: bool = False,
) -> FixedModel:
    """Write an ONNX model as a QDQ model, with BatchNorms folded and int8 weights by channel.

    `bits` is that of activations, 8 or 16, or a dict by op type, node or output pattern, where None
    leaves a layer in float. `symmetric` is by default as in the calibration. `stage` names this model
    in a calibration of several.
    """
    if not isinstance(model, (str, os.PathLike)) or Path(model).suffix.lower() != ".onnx":
        raise ValueError(
            "a QDQ model is made from an .onnx file, whose tensors have names of their own: convert "
            "the model to ONNX, and calibrate that file"
        )
    for module in ("onnx", "onnxruntime", "onnxscript"):
        require(module, "onnx")
    from tdq.fixed.model import build_qdq
    from tdq.graphs.graph import Graph

    ranges = as_calibration(calibration)
    if symmetric is None:
        symmetric = bool(ranges.settings.get("symmetric"))
    with new_model_file(out, overwrite) as path:
        prefix = "" if stage is None else f"{stage}/"
        built = build_qdq(Graph.load(Path(model)), ranges, prefix, bits, symmetric)
        save_model(built.model, path, path.parent)
    return FixedModel(Path(out), built.raised, built.left_in_float)
