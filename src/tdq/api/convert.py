"""Any model that has a graph, as an ONNX file."""

import os
from pathlib import Path
from typing import Any

from tdq.api.sources import read_model
from tdq.capture.source import GraphSource
from tdq.errors import listed
from tdq.graphs.export import Export, export_torch
from tdq.graphs.saving import new_model_file, save_model


def to_onnx(
    model: Any,
    out: str | os.PathLike[str],
    inputs: Any,
    *,
    overwrite: bool = False,
    trust: bool = False,
    **options: Any,
) -> Export:
    """Write a torch model or an MXNet checkpoint as ONNX, for inputs like these.

    A torch model also takes `input_names`, `output_names`, `dynamic_axes`, `opset` and `check`. Its
    file is kept only if ONNX Runtime agrees with torch.
    """
    if isinstance(model, (str, os.PathLike)):
        model = read_model(Path(model), None, trust)
    if not isinstance(model, GraphSource):
        return export_torch(model, out, inputs, overwrite=overwrite, **options)
    if not hasattr(model, "translated"):
        raise ValueError(
            f"{model.path} is neither a torch model nor an MXNet checkpoint, which are what tdq "
            "converts"
        )
    if given := [name for name, value in options.items() if value and name != "check"]:
        raise ValueError(
            f"an MXNet checkpoint keeps its names and shapes, so it takes no {listed(given)}"
        )
    translated = model.translated(inputs)[0].model
    with new_model_file(out, overwrite) as path:
        save_model(translated, path, model.path)
    sides = (translated.graph.input, translated.graph.output)
    input_names, output_names = (tuple(value.name for value in side) for side in sides)
    return Export(Path(out), input_names, output_names, {})
