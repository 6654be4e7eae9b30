"""The output buffers that a program saved on a SigmaStar board, as tensors."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.layout import Layout, usual_axes
from tdq.arrays.value import extents, whole
from tdq.errors import listed, size_of
from tdq.store.reader import Dump
from tdq.store.tensor import Integers, Sink, Tensor
from tdq.targets.raw import Storage, read_tensor
from tdq.targets.sigmastar.config import InputConfig
from tdq.targets.sigmastar.rules import SigmaStar
from tdq.targets.spelling import spelled


class SigmaStarOutputs:
    """Each file is named after its tensor. `given` has shape, scale and zero_point, each by name
    or as one value for a single output."""

    def __init__(
        self,
        paths: list[Path],
        config: InputConfig | None,
        golden: Dump | None,
        align: Mapping[str, int] | None,
        **given: Any,
    ) -> None:
        self._paths = paths
        self._stated = config.outputs if config else {}
        self._golden = golden
        self._align = align
        named = [
            name for values in given.values() if isinstance(values, Mapping) for name in values
        ]
        finals = [r.name for r in golden.manifest.activations if r.final] if golden else []
        names = [*(self._stated or finals), *named] or [path.stem for path in paths]
        self._names = list(dict.fromkeys(names))
        if self._stated and (unknown := [name for name in named if name not in self._stated]):
            raise ValueError(f"the config has the outputs {listed(self._stated)}, not {unknown[0]}")
        self._given = {option: self._by_name(option, values) for option, values in given.items()}

    def give(self, sink: Sink) -> None:
        unused = set(self._paths)
        for index, name in enumerate(self._names):
            if (path := self._file_of(name)) is None:
                sink.omit(name, "no file is named after it")
                continue
            unused.discard(path)
            read = partial(self._read, name, path)
            axes = "NHWC" if np.size(self._given["shape"].get(name, ())) == 4 else ""
            tensor = Tensor(name, "output", read, name, "", "output", is_final=True, axes=axes)
            sink.add(tensor, index)
        for path in sorted(unused):
            sink.omit(path.name, "it is not named after an output")

    def _by_name(self, option: str, values: Any) -> Mapping[str, Any]:
        if values is None or isinstance(values, Mapping):
            return values or {}
        if len(self._names) != 1:
            raise ValueError(f"the outputs are {listed(self._names)}: give {option}= by name")
        return {self._names[0]: values}

    def _file_of(self, name: str) -> Path | None:
        if len(self._paths) == len(self._names) == 1:
            return self._paths[0]
        paths = [path for path in self._paths if path.stem == name]
        if not paths and [spelled(each) for each in self._names].count(spelled(name)) == 1:
            paths = [path for path in self._paths if spelled(path.stem) == spelled(name)]
        return min(paths, key=lambda path: path.suffix.lower(), default=None)  # .bin before .txt

    def _read(self, name: str, path: Path) -> Array | Integers:
        scale, zero_point = (self._given[option].get(name) for option in ("scale", "zero_point"))
        is_float = self._stated.get(name)
        if is_float and scale is not None:
            raise ValueError(f"the config's dequantizations make {name} floats: give it no scale=")
        if scale is None and (is_float is False or zero_point is not None):
            raise ValueError(f"{name} is int16: give its scale=, which the compiled model has")
        shape, order = self._shape_of(name)
        if scale is not None and not 0 < scale <= float(np.finfo(np.float32).max):
            raise ValueError(f"the scale of {name} is {scale}, but must be positive")
        if self._align:
            layouts = [dataclasses.replace(order, align=self._align)]
        else:
            padded = SigmaStar().aligned(order, shape, False) if shape else order
            layouts = [order] if scale is None else [padded, order]
            sizes = {padded.nbytes(shape, np.int16), order.nbytes(shape, np.float32)}
            is_open = scale is None and is_float is None and path.suffix.lower() != ".txt"
            if is_open and 0 not in sizes and sizes == {size_of(path)}:
                raise ValueError(
                    f"{path} has the size of both float32 and padded int16: give scale= for int16, "
                    "or for floats config=, or align= with C=1"
                )
        dtype = np.dtype(np.float32 if scale is None else np.int16)
        array = read_tensor(path, shape, [Storage(dtype, layout) for layout in layouts])
        if array.dtype.kind == "f":
            return array
        return Integers(array, scale, whole("zero_point", zero_point or 0, bits=16))

    def _shape_of(self, name: str) -> tuple[tuple[int, ...], Layout]:
        """A shape that is given is the board's. That of a golden is the model's, such as NCHW."""
        if name in self._given["shape"]:
            shape = extents(self._given["shape"][name])
            return shape, Layout(usual_axes(len(shape), channels_last=True))
        if self._golden is None or name not in self._golden.activations:
            raise ValueError(f"give the shape= of {name}, or a golden= that has it")
        entry = self._golden.activations[name]
        target = SigmaStar(channels_last="litert" in self._golden.manifest.producer)
        order = entry.layout.unpadded() if entry.layout else target.order_for(len(entry.shape))
        return entry.shape, order or Layout(usual_axes(len(entry.shape), channels_last=True))
