"""One tensor of a dump."""

from __future__ import annotations

import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, dtype_named, is_integer
from tdq.arrays.layout import Layout, native_layout, unpack
from tdq.arrays.quantize import Quantized
from tdq.errors import DumpError
from tdq.store import manifest
from tdq.store.manifest import File, Kind, Record

# Smaller files are read, since a process may only have some 65,000 mappings.
_MAPPED_BYTES = 64 << 10


class Entry:
    """A tensor's description, and its files, which are opened on each use."""

    def __init__(self, root: Path, record: Record) -> None:
        self._root = root
        self.record = record
        self.name = record.name
        self.role = record.role
        self.op = record.op
        self.order = record.order
        self.sources = record.sources
        self.shape = record.shape
        self.statistics = record.statistics

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        try:
            return dtype_named(self.record.dtype)
        except TypeError as error:
            raise self._damaged(error) from None

    @property
    def layout(self) -> Layout | None:
        """The layout of the first raw file, or None if it is dense and in logical order."""
        return self.layout_of("values")

    def layout_of(self, kind: Kind) -> Layout | None:
        """With a target, the "quantized" file may be padded where that of "values" is not."""
        files = self.record.files
        file = files.get(kind) or files.get("values") or files.get("quantized")
        return file.layout if file else None

    @property
    def path(self) -> Path | None:
        return self.path_of("values")

    @property
    def quantized_path(self) -> Path | None:
        return self.path_of(self._integers_kind()) if self.record.quantization else None

    def path_of(self, kind: Kind) -> Path | None:
        """The file of "values", "quantized", "scale", "zero_point", "text" or "quantized_text"."""
        file = self.record.files.get(kind)
        return self._root / file.path if file else None

    @property
    def array(self) -> Array:
        """The logical tensor, read-only. It is mapped, unless it is taken out of a layout."""
        file = self.record.files.get("values")
        if file is None:
            if "quantized" in self.record.files:
                raise DumpError(f"only the quantized file of {self.name} was kept: use .quantized.")
            raise DumpError(f"only the statistics of {self.name} were kept: use .statistics.")
        dtype = self.dtype
        contents = self.contents("values")
        if file.layout is None:
            return contents.view(dtype).reshape(self.shape)
        logical = unpack(contents, file.layout, self.shape, dtype)
        logical.flags.writeable = False
        return logical

    @property
    def quantized(self) -> Quantized | None:
        """The integers as they lie in their file, with their scales, or None if there are none."""
        kind = self._integers_kind()
        file = self.record.files.get(kind)
        if self.record.quantization is None or file is None or "scale" not in self.record.files:
            return None
        scheme = self.record.quantization.scheme
        data = self.contents(kind)
        element = scheme._native if kind == "quantized" else self.dtype
        padded = _core.measure(native_layout(file.layout), self.shape, element)[0]
        dtype = scheme._native.dtype if kind == "quantized" else self.dtype
        if padded is not None:
            data = data.view(dtype).reshape(padded)
        scale = self._open_scales("scale", np.float32)
        if "zero_point" in self.record.files:
            zero_point = self._open_scales("zero_point", np.int32)
        else:
            zero_point = np.zeros(scale.shape, np.int32)
        return Quantized(data, scale[()], zero_point[()], scheme, self.shape, file.layout, dtype)

    def contents(self, kind: Kind) -> Array:
        """The bytes of one of its raw files."""
        file = self.record.files[kind]
        self._check_size(file, self._size_of(kind))
        return open_file(self._root, file)

    def check_sizes(self) -> None:
        """Raise unless the manifest's sizes fit its shapes."""
        for kind, file in self.record.files.items():
            if not kind.endswith("text"):
                self._check_size(file, self._size_of(kind))

    def __repr__(self) -> str:
        return f"<Entry {self.name}: {self.record.dtype} {self.shape}>"

    def _integers_kind(self) -> Kind:
        return "values" if is_integer(self.dtype) else "quantized"

    def _size_of(self, kind: Kind) -> int:
        layout, quantization = self.record.files[kind].layout, self.record.quantization
        try:
            if kind == "values":
                size = self.dtype.itemsize
                element = np.dtype(np.uint8) if size == 1 and layout is None else self.dtype
                return (
                    layout.nbytes(self.shape, element)
                    if layout
                    else _core.measure(None, self.shape, element)[1]
                )
            if quantization is None:
                raise ValueError("it has quantized files but no scheme")
            if kind == "quantized":
                return _core.measure(
                    native_layout(layout), self.shape, quantization.scheme._native
                )[1]
            return 4 * math.prod(quantization.scheme._native.scale_shape(self.shape))
        except DumpError:
            raise
        except ValueError as error:
            raise self._damaged(error) from None

    def _open_scales(self, kind: Kind, dtype: type[np.generic]) -> Array:
        assert self.record.quantization is not None
        contents = self.contents(kind)
        return contents.view(dtype).reshape(
            self.record.quantization.scheme._native.scale_shape(self.shape)
        )

    def _check_size(self, file: File, size: int) -> None:
        if file.size != size:
            raise self._damaged(f"{file.path} is listed with {file.size} bytes, but needs {size}")

    def _damaged(self, cause: object) -> DumpError:
        return manifest.damaged(self._root / manifest.FILE_NAME, f"{self.name}: {cause}")


def open_file(root: Path, file: File) -> Array:
    """The bytes of one of a dump's files, once its place and size are as the manifest says."""
    # As text, since pathlib would take longer than reading a small file does.
    path = f"{root}/{file.path}"
    is_linked = os.path.islink(path) or os.path.islink(path.rpartition("/")[0])
    if is_linked and root.resolve() not in Path(path).resolve().parents:
        raise DumpError(f"{path} is a link that leaves the dump: copy the dump with its files.")
    if not os.path.isfile(path):
        cause = "a folder or a pipe" if os.path.exists(path) else "missing"
        raise DumpError(f"{path} is {cause}. Copy or make the dump again.")
    if (size := os.path.getsize(path)) != file.size:
        raise manifest.damaged(Path(path), f"it holds {size} bytes, but should hold {file.size}")
    if size >= _MAPPED_BYTES:
        return _core.map_file(path, True)
    with open(path, "rb", buffering=0) as stream:
        return np.frombuffer(stream.readall(), np.uint8)
