"""Tells a dump, which may be replaced, from a folder that holds anything else."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tdq.errors import DumpError, check_no_strangers, check_overwrite
from tdq.store import manifest

SAMPLES = "samples"
EXPORT_INDEX = "tdq-export.json"
_OURS_OR_LITTER = re.compile(r"\..*\.tdq-\w+|\.DS_Store|Thumbs\.db|desktop\.ini", re.IGNORECASE)


def sample_folder(root: Path, index: int) -> Path:
    return root / SAMPLES / f"{index:06}"


def sample_folders(root: Path) -> list[Path]:
    folders = [path for path in root.glob(f"{SAMPLES}/*") if re.fullmatch("[0-9]{6,}", path.name)]
    return sorted(folders, key=lambda path: int(path.name))


def is_litter(name: str) -> bool:
    return _OURS_OR_LITTER.fullmatch(name) is not None


def check_replaceable(folder: Path, overwrite: bool) -> None:
    if not (folder / manifest.FILE_NAME).exists():
        raise FileExistsError(f"{folder} holds files that are not a dump: name a new folder.")
    check_overwrite(folder, overwrite)
    try:
        strangers = [os.path.relpath(path, folder) for path in _strangers(folder)]
    except DumpError as error:
        raise FileExistsError(f"{error} It is not overwritten: remove {folder} yourself.") from None
    check_no_strangers(folder, strangers)


def _strangers(folder: Path) -> Iterator[str]:
    contents = manifest.read(folder)
    samples = sample_folders(folder) if contents.batch else []
    inner = ["weights", "activations", *([SAMPLES] if contents.batch else [])]
    own = {manifest.FILE_NAME, *inner, *(file.path for file in contents.files())}
    own.update(f"{SAMPLES}/{sample.name}" for sample in samples)
    for prefix in ["", *(f"{name}/" for name in inner)]:
        for name in os.listdir(folder / prefix) if (folder / prefix).exists() else []:
            if prefix + name not in own and not is_litter(name):
                yield os.path.join(folder, prefix, name)
    for sample in samples:
        yield from _strangers(sample)
