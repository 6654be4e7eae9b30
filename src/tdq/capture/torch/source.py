"""A torch module as a source of tensors."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import torch
from torch import nn

from tdq.capture.source import Source
from tdq.capture.torch import structure
from tdq.capture.torch.watch import watching
from tdq.capture.torch.weights import give_weights
from tdq.graphs.running import arguments_for, device_of, evaluating, switched
from tdq.store.tensor import Sink


class TorchSource(Source):
    def __init__(self, model: nn.Module | torch.export.ExportedProgram) -> None:
        self._model: nn.Module = (
            model if isinstance(model, nn.Module) else torch.export.unflatten(model)
        )
        self._given = model
        self._autocast = _autocast_now()

    def producer(self) -> dict[str, str | int]:
        device = device_of(self._model).type
        return {
            "torch": str(torch.__version__),
            "threads": torch.get_num_threads(),
            "level": self.depth.level,
            **({} if device == "cpu" else {"device": device}),
            **self._autocast,
        }

    def adopt(self, producer: dict[str, str | int]) -> None:
        if torch.get_num_threads() != producer["threads"]:
            torch.set_num_threads(int(producer["threads"]))
        self._autocast = {
            key: value for key, value in producer.items() if key.startswith("autocast")
        }
        super().adopt(producer)

    def __reduce__(self) -> tuple[Any, ...]:
        """Graphs cannot be pickled, so they travel in their own formats."""
        saved, settings = io.BytesIO(), {"depth": self.depth}
        if isinstance(self._given, torch.jit.ScriptModule):
            torch.jit.save(self._given, saved)
            return _restore, (torch.jit.load, saved), settings
        if isinstance(self._given, torch.export.ExportedProgram):
            torch.export.save(self._given, saved)
            return _restore, (torch.export.load, saved), settings
        return TorchSource, (self._given,), settings

    def parameters(self) -> Iterator[nn.Parameter]:
        return self._model.parameters()

    def prepared(self) -> AbstractContextManager[object]:
        return evaluating(self._model)

    def give_weights(self, sink: Sink) -> None:
        give_weights(self._model, sink)

    def run(self, inputs: Any, sink: Sink) -> None:
        structure.check_not_frozen_in_training(self._model)
        args, kwargs = arguments_for(self._model, inputs)
        with switched(self._cast), self.watching(sink):
            self._model(*args, **kwargs)

    def _cast(self, undo: ExitStack) -> None:
        for key, dtype in self._autocast.items():  # it is per thread, and this may be a worker
            undo.enter_context(torch.autocast(key.partition(" ")[2], getattr(torch, str(dtype))))

    def watching(self, sink: Sink, needs_call: bool = True) -> AbstractContextManager[nn.Module]:
        return watching(self._model, sink, self.depth, needs_call)

    def structure(self) -> str:
        return f"{structure.describe(self._model)} {self.depth}"


def _autocast_now() -> dict[str, str | int]:
    devices = (device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device))
    return {
        f"autocast {device}": str(torch.get_autocast_dtype(device)).removeprefix("torch.")
        for device in devices
    }


def _restore(load: Callable[[io.BytesIO], Any], saved: io.BytesIO) -> TorchSource:
    saved.seek(0)
    return TorchSource(load(saved))
