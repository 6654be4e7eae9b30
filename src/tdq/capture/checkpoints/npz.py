"""NumPy's files: .npy, and .npz archives of them."""

import math
import re
import shutil
import tempfile
import tokenize
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, is_numeric
from tdq.capture.values import Deferred

_READ_WHOLE_BYTES = 64 << 20
_DAMAGE = (ValueError, EOFError, OverflowError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)


def read(path: Path) -> dict[str, Any]:
    """A member that holds no numbers stands as an empty string."""
    archive = zipfile.ZipFile(path)
    members = {}
    for member in archive.infolist():
        try:
            with archive.open(member) as stream:
                holds_text = re.search(rb"'descr': '.[USO]", stream.read(64))
        except _DAMAGE as error:
            raise ValueError(f"{member.filename} in {path} cannot be read: {error}") from None
        members[member.filename.removesuffix(".npy")] = (
            "" if holds_text else Deferred(partial(_member, archive, member))
        )
    return members


def read_npy(path: Path, name: str | None = None) -> Array:
    """Mapped, so that its size does not matter."""
    try:
        described = np.lib.format.open_memmap(path, "r")
    except _DAMAGE as error:
        raise ValueError(f"{name or path} is not a whole .npy file of numbers: {error}.") from None
    if not is_numeric(described.dtype.newbyteorder("=")):
        raise ValueError(f"{name or path} holds {described.dtype}, not numbers.")
    offset = described.offset if math.prod(described.shape) else 0
    return np.ndarray(
        described.shape, described.dtype, _core.map_file(path, True), offset, described.strides
    )


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    name = f"{member.filename} in {archive.filename}"
    try:
        with archive.open(member) as stream:
            if member.file_size <= _READ_WHOLE_BYTES:
                return np.lib.format.read_array(stream)
            with tempfile.NamedTemporaryFile(suffix=".npy") as unpacked:
                shutil.copyfileobj(stream, unpacked, 1 << 20)
                unpacked.flush()
                return read_npy(Path(unpacked.name), name)
    except (*_DAMAGE, MemoryError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
