"""Views into a safetensors file.

The safetensors library hands out whole copies, so a tensor larger than memory could not be read.
"""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, dtype_named

_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
DTYPES = {
    "F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8",
    "U64": "uint64", "U32": "uint32", "U16": "uint16", "U8": "uint8",
    "BOOL": "bool", "C64": "complex64",
}  # fmt: skip

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 56)]


class _Entry(msgspec.Struct):
    dtype: str
    shape: Annotated[list[_Count], msgspec.Meta(max_length=_core.MAX_RANK)]
    data_offsets: tuple[_Count, _Count]


def read(path: Path) -> dict[str, Array]:
    """The tensors in the order of their data."""
    contents = _core.map_file(path, True)
    start = 8 + int.from_bytes(contents[:8].tobytes(), "little")
    if start > min(contents.size, _MAX_HEADER_BYTES):
        raise ValueError(f"{path} is cut short or damaged: its header claims {start} bytes.")
    try:
        header = msgspec.json.decode(contents[8:start].data, type=dict[str, msgspec.Raw])
        header.pop("__metadata__", None)
        entries = {name: msgspec.json.decode(raw, type=_Entry) for name, raw in header.items()}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{path} has a damaged safetensors header: {error}.") from None
    in_order = sorted(entries, key=lambda name: entries[name].data_offsets)
    views = {name: _view(contents[start:], entries[name], f"{path}: {name}") for name in in_order}
    end = start
    for name in in_order:
        begin, stop = entries[name].data_offsets
        if start + begin != end:  # as also where a name is given twice
            raise ValueError(f"{path} is damaged: {name} does not begin where a tensor ends.")
        end = start + stop
    if end < contents.size:
        raise ValueError(f"{path} is damaged: {contents.size - end} bytes follow its last tensor.")
    return views


def _view(data: Array, entry: _Entry, where: str) -> Array:
    if entry.dtype not in DTYPES:
        raise ValueError(f"{where} is {entry.dtype}, which tdq does not read.")
    dtype = dtype_named(DTYPES[entry.dtype])
    begin, end = entry.data_offsets
    if end - begin != math.prod(entry.shape) * dtype.itemsize:
        raise ValueError(
            f"{where} has {end - begin} bytes, which is not {dtype} {tuple(entry.shape)}."
        )
    if end > data.size:
        raise ValueError(
            f"{where} ends {end - data.size} bytes after the file, which is cut short: copy or "
            "download it again."
        )
    try:
        return np.ndarray(entry.shape, dtype, data, begin)
    except ValueError as error:
        raise ValueError(f"{where} has the shape {tuple(entry.shape)}: {error}") from None
