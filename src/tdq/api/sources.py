"""Picks the source of tensors for whatever the user calls a model."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from tdq.capture.checkpoints import read_checkpoint
from tdq.capture.source import Depth, Source


def open_source(model: Any, depth: Depth, key: str | None = None, trust: bool = False) -> Source:
    description = "a state dict"
    if isinstance(model, (str, os.PathLike, Mapping)):
        description = description if isinstance(model, Mapping) else os.fspath(model)
        model = read_checkpoint(model, key, trust)
    if isinstance(model, Mapping):
        return Source(model, description)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, (torch.nn.Module, torch.export.ExportedProgram)):
        raise TypeError(
            f"the model is {type(model).__name__}, but must be a torch module, a state dict or a "
            "file"
        )
    from tdq.capture.torch.source import TorchSource

    return TorchSource(model, depth)
