"""The folder that hrt_model_exec wrote, as tensors."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.quantize import dequantize
from tdq.errors import listed
from tdq.store.axes import order_of
from tdq.store.entry import Entry
from tdq.store.manifest import PIXELS
from tdq.store.reader import Dump
from tdq.store.tensor import Integers, Sink, Tensor
from tdq.targets.horizon import layers
from tdq.targets.horizon.names import BoardFile, parsed, planes_of
from tdq.targets.horizon.ports import Port
from tdq.targets.raw import last_place
from tdq.targets.spelling import spelled

_NOT_OURS = "hrt_model_exec writes no file of such a name"


class HorizonFolder:
    """Many files may hold one tensor: a node's output, the next one's input, and either as text."""

    def __init__(
        self, paths: list[Path], ports: Mapping[tuple[str, int], Port], golden: Dump | None
    ) -> None:
        self._dump = golden
        self._golden: Mapping[str, Entry] = golden.activations if golden else {}
        self._weights = {spelled(name) for name in (golden.weights if golden else ())}
        self._golden_files = {
            file.path.partition("/")[2].rpartition(".")[0]: entry.name
            for entry in self._golden.values()
            for kind, file in entry.record.files.items()
            if kind == "values"
        }
        self._ends = {place: self._named(port) for place, port in ports.items()}
        # A tensor that passes straight through is both an input and an output.
        self._ports = {port.name: port for port in self._ends.values()}
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for name in (*self._ports, *self._golden):
            self._spellings[spelled(name)].add(name)
        known = {path: parsed(path) for path in paths if planes_of(path)[0] == path}
        self._strays = [path for path, file in known.items() if file is None]
        self._lone_chroma = [path for path in paths if planes_of(path)[0] not in known]
        self._files = sorted(filter(None, known.values()), key=_preference)
        self._scales = layers.scale_files(self._files)

    def give(self, sink: Sink) -> None:
        for path in self._strays:
            sink.omit(path.name, _NOT_OURS)
        for path in self._lone_chroma:
            sink.omit(path.name, "the file of its Y plane is missing")
        files = self._by_tensor(sink)
        for name in sorted(files, key=lambda name: self._turn(name, files[name][0])):
            try:
                self._give(name, files[name], sink)
            except layers.Unclear as reason:
                sink.omit(files[name][0].path.name, str(reason))
        for name in self._ports:
            if name not in files:
                sink.omit(name, "the board wrote no file for it")

    def _named(self, port: Port) -> Port:
        """A golden with other names, such as torch's, tells them by its own files."""
        theirs = self._golden_files.get(f"model_infer_{port.role}_{port.index}")
        if port.name in self._golden or (port.name and (port.is_pixels or not theirs)):
            return port
        return dataclasses.replace(port, name=theirs or f"{port.role}_{port.index}")

    def _by_tensor(self, sink: Sink) -> dict[str, list[BoardFile]]:
        files: dict[str, list[BoardFile]] = defaultdict(list)
        scales = {file.path.stem for file in self._scales.values()}
        for file in self._files:
            if name := self._name_of(file):
                files[name].append(file)
            elif file.tensor in self._weights:
                sink.omit(file.path.name, "it holds a constant")
            elif file.path.stem not in scales:
                describers = "neither model_info nor the golden" if self._golden else "no golden"
                sink.omit(file.path.name, f"{describers} describes it")
        return files

    def _name_of(self, file: BoardFile) -> str | None:
        if file.layer is None:
            if port := self._ends.get((file.role, file.place)):
                if (named := self._spellings.get(spelled(file.tensor))) and port.name not in named:
                    raise ValueError(f"{file.path} contradicts model_info, where it is {port.name}")
                return port.name
            if self._ends:
                raise ValueError(f"model_info has no {file.role}[{file.place}] for {file.path}")
        if file.is_luma:
            frames = [name for name, port in self._ports.items() if port.is_nv12]
            named_frames = [name for name in frames if spelled(name) == file.frame]
            return next(iter(frames if len(frames) == 1 else named_frames), None)
        names = self._spellings.get(spelled(file.tensor), set())
        if file.tensor in names:
            return file.tensor
        return self._golden_files.get(file.path.stem) or (min(names) if len(names) == 1 else None)

    def _turn(self, name: str, file: BoardFile) -> tuple[int, ...]:
        """The model's inputs, the layers, then the model's outputs."""
        if port := self._ports.get(name):
            return (0 if port.role == "input" else 2), port.index
        if file.layer is None:
            return (0 if file.role == "input" else 2), file.place
        return 1, file.layer, file.role == "output", file.place

    def _give(self, name: str, files: list[BoardFile], sink: Sink) -> None:
        file = files[0]
        if rivals := [other.path.name for other in files[1:] if _slot(other) == _slot(file)]:
            raise ValueError(
                f"{file.path} and {listed(rivals)} are the same tensor: keep one run's"
            )
        scale_file = next(filter(None, (self._scales.get(each.tensor) for each in files)), None)
        scale = scale_file and layers.read_scale(scale_file)
        if port := self._ports.get(name):
            if port.is_nv12 and file.is_text:
                raise layers.Unclear("NV12 is read from .bin files only")
            values = self._read_port(port, file, scale)
            texts = (each for each in files[1:] if each.is_text and each.layer is None)
            if port.role == "output" and (text := next(texts, None)):
                _check_same_run(port, file.path, text.path)
            role, index, op = port.role, port.index, PIXELS if port.is_pixels else ""
        else:
            values = layers.read_layer(file, self._golden[name], scale)
            role, index, op = file.role, file.place, file.op
        is_end = port is not None or file.layer is None
        tensor = Tensor(
            name,
            "input" if role == "input" else "output",
            lambda: values,
            file.node,
            op,
            f"{role}.{index}",
            is_final=is_end and role == "output",
            port=index if is_end else None,
            axes=port.axes if port and name not in self._golden else "",
        )
        sink.add(tensor, file.layer or 0)

    def _read_port(self, port: Port, file: BoardFile, exact: Array | None) -> Array | Integers:
        array, scales, golden = port.read(file.path), port.scales, self._golden.get(port.name)
        if scales and exact is not None and exact.size == np.size(scales.scale):
            if not np.allclose(exact, scales.scale, rtol=1e-5, atol=0):
                raise ValueError(f"the board's scales of {port.name} are not those in model_info")
            scales = scales._replace(scale=exact.reshape(np.shape(scales.scale)))
        elif scales and golden and (meaning := golden.quantized):
            scales = scales.sharpened(meaning.scale)
        if self._dump and golden and port.axes:
            axes = order_of(self._dump, golden, port.axes, port.shape)
            array = array.transpose([port.axes.index(axis) for axis in axes])
            if scales and scales.axis is not None:
                scales = scales._replace(axis=axes.index(port.axes[scales.axis]))
        return scales.applied(array) if scales else array


def _check_same_run(port: Port, raw: Path, text: Path) -> None:
    """hybrid_dequantize_process writes only text, so the raw file may be an earlier run's."""
    exact, printed = port.read(raw), port.read(text)
    if printed.dtype.kind == "f":
        if port.scales and exact.dtype.kind in "iu":
            scale, zero_point, axis, _ = port.scales
            exact = dequantize(exact, scale, zero_point, axis=axis)
        same = np.allclose(exact, printed, rtol=1e-4, atol=last_place(text), equal_nan=True)
    else:
        same = np.array_equal(exact, printed)
    if not same:
        raise ValueError(f"{raw} and {text.name} hold different values: keep one run's")


def _preference(file: BoardFile) -> tuple[object, ...]:
    """Raw files are exact, and the model's own are the ones that `model_info` describes."""
    return file.is_text, file.layer is not None, file.role == "input", file.layer or 0, file.path


def _slot(file: BoardFile) -> tuple[object, ...]:
    return file.is_text, file.layer, file.role, file.place
