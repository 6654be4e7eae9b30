"""Tensors as text."""

from __future__ import annotations

import codecs
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, as_array, complex_parts, dtype_named, is_narrow
from tdq.arrays.value import Value, extents, small
from tdq.errors import as_path, size_of
from tdq.reading import check_text
from tdq.store.staging import new_file

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@dataclass(frozen=True, repr=False)
class TextFormat(Value):
    """How values are written. By default there is one a line, and each reads back exactly.

    A line holds `line_axis` and the axes after it. The "indented" style puts rows under headings
    for batch and channel. In a dump with a layout, `padded=False` leaves the padding out.
    """

    decimals: int | None = None
    line_axis: int | None = None
    style: Literal["plain", "indented"] = "plain"
    padded: bool = True

    def __post_init__(self) -> None:
        if self.style not in ("plain", "indented"):
            raise ValueError(f'style is {self.style!r}, but must be "plain" or "indented"')
        self._settle(
            decimals=small("decimals", self.decimals), line_axis=small("line_axis", self.line_axis)
        )
        self._settle_flags("padded")
        self._native  # noqa: B018 (the core checks the rest)

    @cached_property
    def _native(self) -> _core.TextFormat:
        return _core.TextFormat(self.decimals, self.line_axis, self.style == "indented")


def format_text(array: Array, format: TextFormat, write: Callable[[memoryview], object]) -> None:
    """Hand the text to `write` in pieces."""
    _core.format_text(as_reals(array), format._native, write)


def as_reals(array: Array) -> Array:
    """What the core can print. A complex number is its real and imaginary parts."""
    if array.dtype.kind == "c":
        return complex_parts(array)
    if is_narrow(array.dtype):
        return array.astype(np.float16 if "e8m0" not in array.dtype.name else np.float32)
    return array


def write_text(
    x: Any,
    path: str | os.PathLike[str],
    format: TextFormat | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write every value of a tensor."""
    with new_file(as_path("path", path), overwrite) as temporary, temporary.open("wb") as file:
        format_text(as_array(x), format or TextFormat(), file.write)


def check_text_size(path: str | os.PathLike[str], shape: tuple[int, ...]) -> None:
    """Parsing goes through a whole file before its values are counted. This allows for padding."""
    if (size := size_of(path)) > (math.prod(shape) << 12) + (1 << 20):
        raise ValueError(f"{path} holds {size} bytes, far too many for {shape} as text.")


def read_text(
    path: str | os.PathLike[str], dtype: DTypeLike = "float32", shape: Sequence[int] | None = None
) -> Array:
    """Read numbers that are separated by any white space. Without `shape` the result is flat."""
    wanted = dtype_named(dtype)
    size_of(path)
    if shape is not None:
        check_text_size(path, extents(shape))
    text = _core.map_file(path, False)
    check_text(path, text[:16].tobytes())
    if text[:3].tobytes() == codecs.BOM_UTF8:
        text = text[3:]
    try:
        values = _parse(text, wanted)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if shape is None:
        return values
    logical = extents(shape)
    if values.size != math.prod(logical):
        raise ValueError(
            f"{path} holds {values.size} values, but {logical} needs {math.prod(logical)}"
        )
    return values.reshape(logical)


def _parse(text: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "c":
        return _core.parse_text(text, np.finfo(dtype).dtype).view(dtype)
    if dtype.name not in ("float16", "bfloat16") and not is_narrow(dtype):
        return _core.parse_text(text, dtype)
    wide = _core.parse_text(text, np.dtype(np.float32))
    with np.errstate(over="ignore", invalid="ignore"):
        values = wide.astype(dtype)
    if (overflows := np.isfinite(wide) & ~np.isfinite(values)).any():
        raise ValueError(f"{wide[overflows][0]!s} is too large for {dtype}")
    return values
