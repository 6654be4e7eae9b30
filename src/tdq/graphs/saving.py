"""Writes a model file, with any external data, whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tdq.errors import as_path, check_free_for_file

if TYPE_CHECKING:
    import onnx

    from tdq.graphs.graph import Graph


@contextmanager
def new_model_file(out: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yield a path of the same name, since a model names its data file. Both then move to `out`."""
    place = as_path("out", out)
    check_free_for_file(place, overwrite)
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".tdq-new", dir=place.parent) as folder:
        yield Path(folder, place.name)
        model_last = sorted(Path(folder).iterdir(), key=lambda path: path.name == place.name)
        for path in model_last:
            check_free_for_file(place.with_name(path.name), overwrite)
        for path in model_last:
            path.replace(place.with_name(path.name))


def check_not_part_of(out: str | os.PathLike[str], graph: Graph) -> None:
    """Refuse to replace the model that is read, or its weights."""
    from tdq.graphs.external import ExternalData

    place = as_path("out", out)
    for written in filter(Path.exists, (place, place.with_name(_data_name(place)))):
        files = (graph.path, *ExternalData(graph.path).files_of(graph.model))
        if any(map(written.samefile, files)):
            raise ValueError(
                f"{written} belongs to the model that is read: name another file for the result."
            )


def save_model(model: onnx.ModelProto, path: Path, source: Path) -> None:
    """Save a model whose external data, if it has any, is that of the file `source`."""
    from onnx import external_data_helper, save

    from tdq.graphs.external import ExternalData

    external = list(filter(external_data_helper.uses_external_data, model.graph.initializer))
    ExternalData(source).embed(model)
    for weight in external:  # onnx's own option looks for that file in the current folder
        external_data_helper.set_external_data(weight, _data_name(path))
    save(model, path, "protobuf")


def _data_name(path: Path) -> str:
    return f"{path.name}.data"
