"""Writes a model file, with any external data, whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def new_model_file(out: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yield a path of the same name, since a model names its data file. Both then move to `out`."""
    place = Path(out)
    _check_free(place, overwrite)
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".tdq-new", dir=place.parent) as folder:
        yield Path(folder, place.name)
        model_last = sorted(Path(folder).iterdir(), key=lambda path: path.name == place.name)
        for path in model_last:
            _check_free(place.with_name(path.name), overwrite)
        for path in model_last:
            path.replace(place.with_name(path.name))


def _check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not (overwrite and path.is_file()):
        fix = "pass overwrite=True to replace it" if path.is_file() else "name a file"
        raise FileExistsError(f"{path} already exists: {fix}.")
