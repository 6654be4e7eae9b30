"""Picks the source of tensors for whatever the user calls a model."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tdq.capture.checkpoints import read_checkpoint
from tdq.capture.source import Depth, Source, StateDict
from tdq.capture.stages import Stages
from tdq.errors import check_real_file
from tdq.extras import require
from tdq.graphs import mxnet
from tdq.store.layer import Arithmetics

_CLOSED_FORMATS = {
    "a Caffe file": (".caffemodel", ".prototxt"),
    "a compiled Horizon model": (".hbm", ".bc"),
    "a compiled SigmaStar model": (".sim", ".img"),
    "a compiled Rockchip model": (".rknn",),
    "a compiled Ascend model": (".om",),
    "a TensorRT engine": (".engine", ".plan", ".trt"),
    "a vendor's compiled model": (
        ".dlc",
        ".hef",
        ".kmodel",
        ".nb",
        ".xmodel",
        ".axmodel",
        ".cvimodel",
    ),
}


def open_source(
    model: Any,
    depth: Depth,
    key: str | None = None,
    trust: bool = False,
    arithmetic: Arithmetics | None = None,
) -> Source:
    is_staged = (
        isinstance(model, Mapping) and model and all(map(_is_model, model.values())) and not key
    )
    stages = model if is_staged else {"": model}
    sources = {name: _open_one(stage, key, trust) for name, stage in stages.items()}
    if arithmetic is not None:
        _require_onnx()
        from tdq.fixed.source import in_integers

        sources = in_integers(sources, arithmetic)
    for source in sources.values():
        source.look(depth)
    return Stages(sources) if is_staged else sources[""]


def _open_one(model: Any, key: str | None, trust: bool) -> Source:
    description = "a state dict"
    if isinstance(model, (str, os.PathLike)):
        description, model = os.fspath(model), read_model(Path(model), key, trust)
    elif isinstance(model, Mapping):
        model = read_checkpoint(model, key, trust)
    if isinstance(model, Source):
        return model
    if isinstance(model, Mapping):
        return StateDict(model, description)
    if _is_torch_model(model):
        from tdq.capture.torch.source import TorchSource

        return TorchSource(model)
    if isinstance(model, type):
        raise TypeError(f"the model is the class {model.__name__}: give an instance of it")
    raise TypeError(
        f"the model is {type(model).__name__}, but must be a torch module, a state dict or a file"
    )


def read_model(path: Path, key: str | None, trust: bool) -> Any:
    """The source for a graph's file, or else what a checkpoint holds: weights or a torch model."""
    if (graph := _read_graph(path)) is None:
        return read_checkpoint(path, key, trust)
    if key:
        raise ValueError(f"key= is for training checkpoints, but {path} is a graph")
    return graph


def _read_graph(path: Path) -> Source | None:
    suffix = path.suffix.lower()
    for kind, suffixes in _CLOSED_FORMATS.items():
        if suffix in suffixes and not path.is_dir():
            raise ValueError(
                f"{path} is {kind}, which tdq does not read: dump the ONNX model that it came "
                "from, or convert it to ONNX."
            )
    if mxnet.locate(path) is not None:
        _require_onnx()
        from tdq.capture.mxnet import MxnetSource

        return MxnetSource(path)
    head = b"" if path.is_dir() else check_real_file(path)
    if head[4:8] == b"TFL3" or suffix == ".tflite":
        require("ai_edge_litert", "tflite")
        from tdq.capture.tflite import TfliteSource

        return TfliteSource(path)
    if suffix == ".onnx":
        _require_onnx()
        from tdq.capture.onnx.source import OnnxSource

        return OnnxSource(path)
    return None


def _require_onnx() -> None:
    require("onnx", "onnx")
    require("onnxruntime", "onnx")


def _is_torch_model(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, (torch.nn.Module, torch.export.ExportedProgram))


def _is_model(value: object) -> bool:
    return isinstance(value, (str, os.PathLike)) or _is_torch_model(value)
