"""NumPy's files: .npy, and .npz archives of them."""

import math
import shutil
import tempfile
import tokenize
import zipfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, is_numeric
from tdq.capture.values import Deferred

_READ_WHOLE_BYTES = 64 << 20
_DAMAGE = (ValueError, EOFError, OverflowError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)


def read(path: Path) -> dict[str, Deferred]:
    archive = zipfile.ZipFile(path)
    return {
        member.filename.removesuffix(".npy"): Deferred(partial(_member, archive, member))
        for member in archive.infolist()
    }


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
