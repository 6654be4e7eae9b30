"""Logical tensors by name, in one file. One tensor at a time is in memory."""

import io
import math
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from tdq.arrays.convert import Array, bytes_of
from tdq.capture.checkpoints.safetensors import DTYPES
from tdq.errors import listed
from tdq.export.description import axis_of
from tdq.progress import progress
from tdq.store import scan
from tdq.store.raw import RawFile, name_of

_CODES = {name: code for code, name in DTYPES.items()}
_PARTS = ("scale", "zero_point", "axis", "group_size")
# What a zip file would change, what leads out of a folder, and what NumPy or safetensors reserves.
_UNFIT_KEY = re.compile(r"[\0\\]|(^|/)\.\.(/|$)|\.npy$|^(__metadata__)?$")
_LONGEST_KEY = 4096


class _Member(NamedTuple):
    key: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    read: Callable[[], Array]


def write_npz(file: IO[bytes], tensors: list[RawFile]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for member, array in _read(_members(tensors)):
            is_foreign = array.dtype.type.__module__ == "ml_dtypes"  # which .npy cannot name
            dtype = np.dtype(np.float32) if is_foreign else array.dtype
            with archive.open(f"{member.key}.npy", "w", force_zip64=True) as stream:
                stream.write(_npy_header(dtype, member.shape))
                for piece in scan.pieces(array):
                    stream.write(bytes_of(piece.astype(dtype, copy=False)).data)


@lru_cache(maxsize=1024)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header, fields = io.BytesIO(), {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def write_safetensors(file: IO[bytes], tensors: list[RawFile]) -> None:
    # The format allows no gaps, so only this order keeps every tensor aligned.
    members = sorted(_members(tensors), key=lambda member: -member.dtype.itemsize)
    header, end = {}, 0
    for key, dtype, shape, _ in members:
        if (code := _CODES.get(name_of(dtype))) is None:
            raise ValueError(f"{key} is {dtype}, which safetensors cannot hold: exclude it.")
        begin, end = end, end + math.prod(shape) * dtype.itemsize
        header[key] = {"dtype": code, "shape": shape, "data_offsets": (begin, end)}
    text = msgspec.json.encode(header)
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for _, array in _read(members):
        for piece in scan.pieces(array):
            file.write(bytes_of(piece).data)


ARCHIVE_FORMATS = {"npz": write_npz, "safetensors": write_safetensors}


def _read(members: list[_Member]) -> Iterator[tuple[_Member, Array]]:
    with progress("tensors", len(members)) as step:
        for member in members:
            yield member, member.read()
            step()


def _members(tensors: list[RawFile]) -> list[_Member]:
    """A tensor whose name cannot be a key goes by its file's."""
    taken = Counter(tensor.entry.name for tensor in tensors)
    taken.update(f"{t.entry.name}:{part}" for t in tensors if t.scheme for part in _PARTS)
    members: list[_Member] = []
    for tensor in tensors:
        key = tensor.entry.name
        if taken[key] > 1 or len(key) > _LONGEST_KEY or _UNFIT_KEY.search(key):
            key = tensor.file.path
        members += _members_of(tensor, key)
    if twice := [key for key, count in Counter(m.key for m in members).items() if count > 1]:
        raise ValueError(f"two tensors would both be called {listed(twice)}: exclude one.")
    return members


def _members_of(tensor: RawFile, key: str) -> Iterator[_Member]:
    yield _Member(key, tensor.dtype, tensor.shape, tensor.logical)
    axis = axis_of(tensor.format, tensor.scheme)
    group_size = tensor.scheme and tensor.scheme.group_size
    for raw in tensor.scaling():
        shape = raw.shape
        if axis is not None and not group_size:  # so that it broadcasts against the integers
            shape = tuple(n if i == axis else 1 for i, n in enumerate(tensor.shape))
        yield _Member(f"{key}:{raw.kind}", raw.dtype, shape, raw.logical)
    for part, number in (("axis", axis), ("group_size", group_size)) if group_size else ():
        value = np.array(number, np.int64)
        yield _Member(f"{key}:{part}", value.dtype, (), value.copy)
