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


def save_model(model: onnx.ModelProto, path: Path, data_folder: Path) -> None:
    """Save a model whose external data, if it has any, is now in `data_folder`."""
    from onnx import external_data_helper, save

    external = list(filter(external_data_helper.uses_external_data, model.graph.initializer))
    external_data_helper.load_external_data_for_model(model, str(data_folder))
    for weight in external:  # onnx's own option looks for that file in the current folder
        external_data_helper.set_external_data(weight, f"{path.name}.data")
    save(model, path, "protobuf")
