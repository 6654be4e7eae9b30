"""One tensor of a dump."""

import struct
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tdq.arrays.convert import Array, dtype_named, is_integer
from tdq.arrays.layout import Layout
from tdq.arrays.quantize import Quantized
from tdq.errors import DumpError
from tdq.store import manifest
from tdq.store.directory import Directory
from tdq.store.manifest import File, Kind, Record
from tdq.store.raw_format import RawFormat
from tdq.store.scan import hash_dense

_SCALING_DTYPES: dict[Kind, np.dtype[Any]] = {
    "scale": np.dtype(np.float32),
    "zero_point": np.dtype(np.int32),
}
_dtype_named = lru_cache(dtype_named)


class Entry:
    """A tensor's description, and its files, which are opened on each use."""

    def __init__(self, directory: Directory, record: Record) -> None:
        self.directory = directory
        self.record = record
        self.name = record.name
        self.role = record.role
        self.op = record.op
        self.order = record.order
        self.sources = record.sources
        self.shape = record.shape
        self.statistics = record.statistics

    @property
    def dtype(self) -> np.dtype[Any]:
        try:
            return _dtype_named(self.record.dtype)
        except TypeError as error:
            raise self._damaged(error) from None

    @property
    def labels(self) -> tuple[str, ...]:
        """What a pattern is tried on: as "fc:output.logits", "fc:output", "fc" and "Linear"."""
        call, has_slot, slot = self.name.rpartition(":")
        whole_value = call + has_slot + slot.partition(".")[0] if has_slot else ""
        return tuple(filter(None, (self.name, whole_value, call, self.op)))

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
        return self.directory.path / file.path if file else None

    @property
    def array(self) -> Array:
        """The logical tensor, read-only. It is mapped, unless it is taken out of a layout."""
        if "values" not in self.record.files:
            if "quantized" in self.record.files:
                raise DumpError(f"only the quantized file of {self.name} was kept: use .quantized.")
            raise DumpError(f"only the statistics of {self.name} were kept: use .statistics.")
        format, contents = self.open("values")
        logical = format.logical(contents)
        if format.layout is not None:
            logical.flags.writeable = False
        return logical

    @property
    def quantized(self) -> Quantized | None:
        """The integers as they lie in their file, with their scales, or None if there are none."""
        kind, known = self._integers_kind(), self.record.quantization
        if known is None or kind not in self.record.files:
            return None
        scale, zero_point = self.scaling("scale"), self.scaling("zero_point")
        if scale is None or zero_point is None:
            return None
        format, contents = self.open(kind)
        data, layout = format.padded(contents), format.layout
        return Quantized(
            data, scale[()], zero_point[()], known.scheme, self.shape, layout, format.dtype
        )

    def scaling(self, kind: Kind) -> Array | None:
        """Its "scale" or "zero_point" as an array, or None if no scales were kept."""
        if self.record.quantization is None or "scale" not in self.record.files:
            return None
        if kind in self.record.files:
            return RawFormat.logical(*self.open(kind))
        format = self.format_of(kind)
        return np.zeros(format.shape, format.dtype)

    def listed(self, kind: Kind) -> Array | None:
        """The bytes of its "scale" or "zero_point" file, if the manifest lists those numbers."""
        numbers = getattr(self.record.quantization, kind, None)
        if numbers is None or (file := self.record.files.get(kind)) is None:
            return None
        # Three times as fast as np.array.
        packed = struct.pack(f"{len(numbers)}{_SCALING_DTYPES[kind].char}", *numbers)
        if hash_dense(packed) != file.hash:
            raise self._damaged(f"its {kind} is not that of {file.path}")
        return np.frombuffer(packed, np.uint8)

    def contents(self, kind: Kind) -> Array:
        """The bytes of one of its raw files."""
        return self.open(kind)[1]

    def open(self, kind: Kind) -> tuple[RawFormat, Array]:
        format, file = self.format_of(kind), self.record.files[kind]
        self.check_size(file, format)
        return format, self.directory.read(file)

    def format_of(self, kind: Kind) -> RawFormat:
        """That of one of its raw files, also of one that was not kept."""
        if kind == "values":
            return RawFormat(self.dtype, self.shape, self.layout_of(kind))
        if self.record.quantization is None:
            raise self._damaged("it has quantized files but no scheme")
        scheme = self.record.quantization.scheme
        try:
            if kind == "quantized":
                layout = self.layout_of(kind)
                return RawFormat(scheme._native.dtype, self.shape, layout, scheme.packed)
            return RawFormat(_SCALING_DTYPES[kind], scheme._native.scale_shape(self.shape))
        except ValueError as error:
            raise self._damaged(error) from None

    def check_size(self, file: File, format: RawFormat) -> None:
        """Raise unless the manifest's size fits its shape."""
        try:
            size = format.size
        except ValueError as error:
            raise self._damaged(error) from None
        if file.size != size:
            raise self._damaged(f"{file.path} is listed with {file.size} bytes, but needs {size}")

    def __repr__(self) -> str:
        return f"<Entry {self.name}: {self.record.dtype} {self.shape}>"

    def _integers_kind(self) -> Kind:
        return "values" if is_integer(self.dtype) else "quantized"

    def _damaged(self, cause: object) -> DumpError:
        return manifest.damaged(self.directory.path / manifest.FILE_NAME, f"{self.name}: {cause}")
