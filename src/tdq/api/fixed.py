"""Makes a QDQ model, and inputs that put one to the test."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdq.api.sources import open_source
from tdq.arrays.value import whole
from tdq.capture.source import Depth
from tdq.errors import flag, listed
from tdq.extras import require
from tdq.graphs.saving import check_not_part_of, new_model_file, save_model
from tdq.progress import progress
from tdq.store.calibration import Calibration, as_calibration
from tdq.store.layer import Arithmetics

if TYPE_CHECKING:
    from tdq.fixed.parameters import Raised
    from tdq.fixed.stress import Stress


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
    leaves a layer in float. `symmetric` is by default as in the calibration. `stage` names this
    model in a calibration of several.
    """
    if not isinstance(model, (str, os.PathLike)) or Path(model).suffix.lower() != ".onnx":
        raise ValueError(
            "a QDQ model is made from an .onnx file, whose tensors have names of their own: "
            "convert the model to ONNX, and calibrate that file"
        )
    for module in ("onnx", "onnxruntime", "onnxscript"):
        require(module, "onnx")
    from tdq.fixed.model import build_qdq
    from tdq.graphs.graph import Graph

    graph = Graph.load(Path(model))
    check_not_part_of(out, graph)
    ranges = as_calibration(calibration)
    symmetric = flag(
        "symmetric", ranges.settings.get("symmetric") if symmetric is None else symmetric
    )
    with new_model_file(out, overwrite) as path:
        built = build_qdq(graph, ranges, _prefix_of(stage, ranges, graph.inputs), bits, symmetric)
        save_model(built.model, path, graph.path)
    return FixedModel(Path(out), built.raised, built.left_in_float)


def _prefix_of(stage: str | None, calibration: Calibration, inputs: Iterable[str]) -> str:
    """What comes before the names of a model's tensors in the calibration."""
    if "torch" in calibration.producer and "onnxruntime" not in calibration.producer:
        raise ValueError(
            "the calibration is of a torch model, whose tensors have other names: calibrate the "
            ".onnx file."
        )
    prefix, names = "" if stage is None else f"{stage}/", calibration.ranges
    for name in inputs:
        stages = [full.removesuffix(f"/{name}") for full in names if full.endswith(f"/{name}")]
        if prefix + name in names or not (stages or name in names):
            continue
        fix = f"give stage= one of {listed(stages)}" if stages else "leave out stage="
        raise ValueError(f"the calibration has no range for {prefix}{name}: {fix}.")
    return prefix


def stress_inputs(
    model: Any,
    like: Any = None,
    *,
    arithmetic: Arithmetics = "double_round",
    count: int = 8,
    seed: int = 0,
) -> Stress:
    """Up to `count` inputs on which the layers of a QDQ model meet ties and saturate.

    `like` is an example of the inputs, for shapes that the model leaves open, and for inputs that
    are not quantized, such as token ids.
    """
    count, seed = whole("count", count, 1), whole("seed", seed, 0)
    source = open_source(model, Depth(), arithmetic=arithmetic)
    from tdq.fixed.source import IntegerSource
    from tdq.fixed.stress import search

    if not isinstance(source, IntegerSource):
        raise ValueError("stress inputs are for one model at a time: give one of the stages")
    with progress("tries") as step:
        return search(source, like, count, seed, step)
