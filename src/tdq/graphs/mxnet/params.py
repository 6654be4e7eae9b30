"""Views into a .params file: a list of arrays, then a list of their names."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array
from tdq.errors import check_real_file
from tdq.graphs.mxnet.checkpoint import Checkpoint

_LIST_MAGIC = 0x112
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DTYPES = dict(enumerate(["<f4", "<f8", "<f2", "u1", "<i4", "i1", "<i8", "?"]))
_DENSE = 0
_SPARSE = {1: ("row_sparse", 1), 2: ("csr", 2)}  # the name, and how many index arrays follow
_MAX_ELEMENTS = 1 << 56


def read_weights(checkpoint: Checkpoint) -> dict[str, Array]:
    """The arrays as stored and in file order, named without `arg:` or `aux:`."""
    path = checkpoint.params
    check_real_file(path)
    cursor = _Cursor(path)
    if cursor.number("Q") != _LIST_MAGIC:
        raise ValueError(f"{path} is not an MXNet .params file: it does not start with 0x112.")
    cursor.number("Q")  # reserved
    arrays = [_array(cursor) for _ in range(cursor.count())]
    names = [_name(cursor) for _ in range(cursor.count())]
    if len(names) != len(arrays):
        raise ValueError(f"{path} has {len(arrays)} arrays but {len(names)} names for them.")
    if cursor.left:
        raise cursor.damaged(f"{cursor.left} bytes follow the last name")
    weights: dict[str, Array] = {}
    for name, array in zip(names, arrays, strict=True):
        if isinstance(array, str):
            raise ValueError(f"{path}: {name} is {array}, and tdq reads only dense arrays.")
        if name in weights:
            raise ValueError(f"{path} has two arrays named {name}.")
        weights[name] = array
    return weights


class _Cursor:
    """Reads forwards, and never beyond the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._contents = _core.map_file(path, False)
        self._offset = 0

    @property
    def left(self) -> int:
        return self._contents.size - self._offset

    def take(self, size: int) -> Array:
        self._require(size)
        self._offset += size
        return self._contents[self._offset - size : self._offset]

    def number(self, code: str) -> int:
        return int(struct.unpack(f"<{code}", self.take(struct.calcsize(f"<{code}")).data)[0])

    def count(self) -> int:
        """The length of a list, whose items take at least four bytes each."""
        count = self.number("Q")
        self._require(4 * count)
        return count

    def damaged(self, cause: str) -> ValueError:
        return ValueError(f"{self._path} is damaged near byte {self._offset}: {cause}.")

    def _require(self, size: int) -> None:
        if size > self.left:
            raise ValueError(
                f"{self._path} is cut short: it needs {size} bytes at byte {self._offset} "
                f"and has {self.left}. Copy or download it again."
            )


def _array(cursor: _Cursor) -> Array | str:
    """The next array, or what it is instead: its name comes too late to refuse it here."""
    version = cursor.number("I")
    storage = cursor.number("i") if version in (_V2, _V3) else _DENSE
    if storage != _DENSE:
        return _skip_sparse(cursor, storage)
    tagged = version in (_V1, _V2, _V3)
    rank = cursor.number("i") if tagged else version
    if rank == (-1 if version == _V3 else 0):  # only version 3 has scalars
        return "a placeholder with no values"
    shape = _shape(cursor, rank, "q" if tagged else "I")
    cursor.take(8)  # the device that it was on
    return _values(cursor, _dtype(cursor), shape)


def _skip_sparse(cursor: _Cursor, storage: int) -> str:
    if storage not in _SPARSE:
        raise cursor.damaged(f"{storage} is no storage type")
    kind, index_count = _SPARSE[storage]
    stored_shape = _shape(cursor, cursor.number("i"))
    _shape(cursor, cursor.number("i"))
    cursor.take(8)
    parts = [(_dtype(cursor), stored_shape)]
    parts += [(_dtype(cursor), _shape(cursor, cursor.number("i"))) for _ in range(index_count)]
    for dtype, shape in parts:
        _values(cursor, dtype, shape)
    return f"sparse ({kind})"


def _shape(cursor: _Cursor, rank: int, code: str = "q") -> tuple[int, ...]:
    if not 0 <= rank <= _core.MAX_RANK:
        raise cursor.damaged(f"an array has {rank} axes, and tdq reads up to {_core.MAX_RANK}")
    shape = tuple(cursor.number(code) for _ in range(rank))
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > _MAX_ELEMENTS:
        raise cursor.damaged(f"an array has the shape {shape}")
    return shape


def _dtype(cursor: _Cursor) -> np.dtype[Any]:
    code = cursor.number("i")
    if code not in _DTYPES:
        raise cursor.damaged(f"the dtype code is {code}, and tdq knows 0 to {max(_DTYPES)}")
    return np.dtype(_DTYPES[code])


def _values(cursor: _Cursor, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    values = cursor.take(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
    return values if values.flags.aligned else values.copy()  # the format aligns nothing


def _name(cursor: _Cursor) -> str:
    try:
        name = cursor.take(cursor.number("Q")).tobytes().decode()
    except UnicodeDecodeError:
        raise cursor.damaged("a name is not UTF-8") from None
    return name[4:] if name.startswith(("arg:", "aux:")) else name
