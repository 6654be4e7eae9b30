"""Turns one tensor into its files."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct

from tdq import _core
from tdq.arrays.convert import Array, bytes_of, is_narrow
from tdq.arrays.layout import Layout, native_layout, pack, unpack
from tdq.arrays.quantize import Quantized
from tdq.arrays.scheme import Scheme
from tdq.store import scan
from tdq.store.calibration import TensorRange
from tdq.store.files import Files
from tdq.store.manifest import SUFFIXES, File, Kind, Quantization, Statistics
from tdq.store.options import Keep
from tdq.store.target import Form
from tdq.store.tensor import Integers
from tdq.store.text import format_text


class Encoded(Struct, frozen=True, gc=False):
    stem: str
    hash: str
    statistics: Statistics
    files: dict[Kind, File]
    quantization: Quantization | None


class Encoder:
    """One tensor on its way to the files under `stem`."""

    def __init__(
        self,
        files: Files,
        keep: Keep,
        stem: str,
        array: Array,
        form: Form,
        static: TensorRange | None,
    ) -> None:
        self._files = files
        self._keep = keep
        self._stem = stem
        self._array = array
        self._form = form
        self._static = static
        self._scanner = scan.Scanner()
        self._written: dict[Kind, File] = {}

    def encode(
        self, how: Scheme | Integers | None, digest: str | None, is_fleeting: bool
    ) -> Encoded:
        """A tensor with a `digest` is dense. Others are hashed as they are written."""
        array, layout, keep = self._array, self._form.layout, self._keep
        keeps_values = keep == "all" or (keep == "quantized" and not isinstance(how, Scheme))
        digest = self._scan(keeps_values and layout is None, digest, is_fleeting)
        if keeps_values and layout is None:
            self._write_text("text", array, None)
        elif keeps_values and layout is not None:
            packed = self._files.reserve(
                self._path("values"), layout.nbytes(array.shape, array.dtype)
            )
            pack(array, layout, out=packed)
            self._finish("values", packed, layout)
            self._write_text("text", packed.view(array.dtype), layout)
        quantization = None
        if isinstance(how, Scheme):
            quantization = self._quantize(how)
        elif how is not None:
            quantization = self._keep_scales(how)
        return Encoded(self._stem, digest, self._scanner.statistics(), self._written, quantization)

    def _path(self, kind: Kind) -> str:
        return self._stem + SUFFIXES[kind]

    def _finish(self, kind: Kind, contents: Array, layout: Layout | None = None) -> None:
        self._written[kind] = self._files.finish(self._path(kind), contents, layout)

    def _scan(self, writes: bool, digest: str | None, is_fleeting: bool) -> str:
        if digest is not None:
            if writes:
                self._written["values"] = self._files.put(
                    self._path("values"), self._array, digest, is_fleeting
                )
            self._scanner.update(self._array)
            return digest

        def feed(take: Callable[[memoryview], None]) -> None:
            for piece in scan.pieces(self._array):
                self._scanner.update(piece)
                take(bytes_of(piece).data)

        if not writes:
            return scan.hash_stream(feed)
        self._written["values"] = self._files.stream(self._path("values"), feed)
        return self._written["values"].hash

    def _quantize(self, scheme: Scheme) -> Quantization:
        if self._keep == "statistics":
            return self._describe_only(scheme)
        array = self._array.astype(np.float32) if is_narrow(self._array.dtype) else self._array
        layout = self._form.quantized_layout
        native, where = scheme._native, native_layout(layout)
        shape, size = _measure(native, where, array.shape)
        has_zero_points = not (scheme.symmetric and scheme.signed)
        scale = self._reserve_scales("scale", shape, np.float32)
        zero_point = (
            self._reserve_scales("zero_point", shape, np.int32) if has_zero_points else None
        )
        mapped = self._files.map_if_large(self._path("quantized"), size)
        if scheme.axis is None:
            scale[...], derived = self._derive_scale(scheme)
            if zero_point is not None:
                zero_point[...] = derived
            out = _core.quantize_given(array, native, where, mapped, scale, zero_point)
        else:
            out = _core.quantize_deriving(array, native, where, mapped, scale, zero_point)
        self._finish("quantized", out, layout)
        if self._form.text is not None:
            self._write_text("quantized_text", self._integers_of(bytes_of(out), scheme), layout)
        return self._finish_scales(scheme, scale, zero_point)

    def _derive_scale(self, scheme: Scheme) -> tuple[Any, Any]:
        static = self._static
        found = self._scanner.range if static is None else _core.Range(static.low, static.high)
        return found.derive_scale(scheme._native)

    def _describe_only(self, scheme: Scheme) -> Quantization:
        if scheme.axis is not None:
            scheme._native.scale_shape(self._array.shape)  # refuses an axis that is not there
            return Quantization(scheme)
        scale, zero_point = self._derive_scale(scheme)
        return Quantization(scheme, (float(scale),), (int(zero_point),))

    def _keep_scales(self, born: Integers) -> Quantization:
        name = born.array.dtype.name
        bits = min(int(name.partition("int")[2]), 16)  # wider integers are told by their dtype
        scheme = Scheme(
            bits, axis=born.axis, group_size=born.group_size, signed=name[0] == "i", symmetric=False
        )
        shape = scheme._native.scale_shape(born.array.shape)
        scale = self._reserve_scales("scale", shape, np.float32)
        zero_point = self._reserve_scales("zero_point", shape, np.int32)
        scale[...], zero_point[...] = born.scale, born.zero_point
        return self._finish_scales(scheme, scale, zero_point)

    def _reserve_scales(self, kind: Kind, shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
        if not shape:
            return np.empty((), dtype)
        return (
            self._files.reserve(self._path(kind), 4 * math.prod(shape)).view(dtype).reshape(shape)
        )

    def _finish_scales(
        self, scheme: Scheme, scale: Array, zero_point: Array | None
    ) -> Quantization:
        self._finish("scale", scale)
        if zero_point is not None:
            self._finish("zero_point", zero_point)
        if scheme.group_size is not None:
            return Quantization(scheme)
        zero_points = None if zero_point is None else tuple(zero_point.ravel().tolist())
        return Quantization(scheme, tuple(scale.ravel().tolist()), zero_points)

    def _integers_of(self, data: Array, scheme: Scheme) -> Array:
        """The values of a quantized file, one to an element."""
        dtype = scheme._native.dtype
        if not scheme.packed:
            return data.view(dtype)
        layout = self._form.quantized_layout
        count = self._array.size if layout is None else layout.nbytes(self._array.shape, dtype)
        return Quantized(data, 1.0, 0, scheme, (count,)).integers()

    def _write_text(self, kind: Kind, stored: Array, layout: Layout | None) -> None:
        """Write the text of a file's elements, in the file's order."""
        text, shape = self._form.text, self._array.shape
        if text is None:
            return
        if layout is None:
            values = stored.reshape(shape)
        elif text.padded:
            values = stored.reshape(layout.padded_shape(shape, stored.dtype))
        else:
            logical = unpack(stored, layout, shape)
            layout = layout.unpadded()
            values = logical.transpose([layout.axes.index(axis) for axis in layout.order or ""])
        self._written[kind] = self._files.stream(
            self._path(kind), lambda write: format_text(values, text, write), layout
        )


@lru_cache(maxsize=1024)
def _measure(
    scheme: _core.Scheme, layout: _core.Layout | None, shape: tuple[int, ...]
) -> tuple[tuple[int, ...], int]:
    """The shape of a tensor's scales, and the bytes of its integers."""
    return scheme.scale_shape(shape), _core.measure(layout, shape, scheme)[1]
