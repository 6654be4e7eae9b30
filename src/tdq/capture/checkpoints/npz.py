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
from tdq.errors import check_real_file

_READ_WHOLE_BYTES = 64 << 20
_DAMAGE = (ValueError, EOFError, OverflowError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
# Also a wrong offset, a password, and a compression that zipfile lacks.
_BAD_MEMBER = (*_DAMAGE, OSError, RuntimeError)


def open_archive(path: Path) -> zipfile.ZipFile:
    check_real_file(path)
    try:
        return zipfile.ZipFile(path)
    except _DAMAGE:
        raise ValueError(
            f"{path} is cut short, damaged or no zip archive: copy or download it again."
        ) from None


def read(path: Path) -> dict[str, Any]:
    """A member that holds no numbers stands as an empty string."""
    archive = open_archive(path)
    members = {}
    for member in archive.infolist():
        try:
            with archive.open(member) as stream:
                holds_text = re.search(rb"'descr': '.[USO]", stream.read(64))
        except _BAD_MEMBER as error:
            raise ValueError(f"{member.filename} in {path} cannot be read: {error}") from None
        members[member.filename.removesuffix(".npy")] = (
            "" if holds_text else Deferred(partial(_member, archive, member))
        )
    return members


def read_npy(path: Path, name: str | None = None) -> Array:
    """Mapped, so that its size does not matter."""
    check_real_file(path)
    try:
        described = np.lib.format.open_memmap(path, "r")
    except _DAMAGE as error:
        cause = f"{error!s:.200}"
        raise ValueError(f"{name or path} is not a whole .npy file of numbers: {cause}.") from None
    if not is_numeric(described.dtype.newbyteorder("=")):
        raise ValueError(f"{name or path} holds {described.dtype}, not numbers.")
    if (rest := path.stat().st_size - described.offset - described.nbytes) > 0:
        raise ValueError(
            f"{name or path} is damaged or holds more arrays: {rest} bytes follow one."
        )
    offset = described.offset if math.prod(described.shape) else 0
    return np.ndarray(
        described.shape, described.dtype, _core.map_file(path, True), offset, described.strides
    )


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    name = f"{member.filename} in {archive.filename}"
    try:
        with archive.open(member) as stream:
            if member.file_size <= _READ_WHOLE_BYTES:
                array = np.lib.format.read_array(stream)
                if stream.read(1):  # at the end, zipfile also checks the CRC
                    raise ValueError("it is damaged, since bytes follow its array")
                return array
            with tempfile.NamedTemporaryFile(suffix=".npy") as unpacked:
                shutil.copyfileobj(stream, unpacked, 1 << 20)
                unpacked.flush()
                return read_npy(Path(unpacked.name), name)
    except MemoryError:
        raise ValueError(f"{name} is cut short: it claims more than memory holds.") from None
    except _BAD_MEMBER as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
