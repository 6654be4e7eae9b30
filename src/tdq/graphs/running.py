"""Runs a torch model once, leaving the model and the caller's tensors as they were."""

import copy
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import nn

from tdq.arrays.convert import to_torch
from tdq.arrays.nesting import tensors_in
from tdq.store.locks import uninterrupted

_LARGEST_GUARDED_BYTES = 16 << 20  # larger buffers are tables or packed weights, not running state


class _TrueFloat32:
    """By default cuDNN keeps 10 bits of each float32 factor. The switch is the whole process's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs: set[object] = set()
        self._was_allowed = False

    def begin(self, run: object) -> None:
        # The RuntimeError is raised where the user has chosen by operator.
        with uninterrupted(), self._lock, suppress(RuntimeError):
            self._runs.add(run)
            if len(self._runs) == 1 and torch.backends.cudnn.allow_tf32:
                torch.backends.cudnn.allow_tf32, self._was_allowed = False, True

    def end(self, run: object) -> None:
        with uninterrupted(), self._lock:
            self._runs.discard(run)
            if not self._runs and self._was_allowed:
                torch.backends.cudnn.allow_tf32, self._was_allowed = True, False


_true_float32 = _TrueFloat32()


def device_of(model: nn.Module) -> torch.device:
    first = next(itertools.chain(model.parameters(), model.buffers()), None)
    return torch.device("cpu") if first is None else first.device


@contextmanager
def undoing(undo: Callable[[], None]) -> Iterator[None]:
    """Call `undo` after the block, and once more if Ctrl-C cuts it short."""
    try:
        yield
    finally:
        try:
            undo()
        except KeyboardInterrupt:
            undo()
            raise


@contextmanager
def switched(switch: Callable[[ExitStack], None]) -> Iterator[None]:
    """`switch` changes torch's settings, and stacks their undoing. Ctrl-C cuts neither short."""
    undo = ExitStack()

    def switch_back() -> None:
        with uninterrupted():
            undo.close()

    with undoing(switch_back):
        with uninterrupted():
            switch(undo)
        yield


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode and no gradients. Buffers that a run updates, as observers do, are put back."""
    modules = list(model.modules())
    modes = {module: module.training for module in modules if hasattr(module, "training")}
    buffers = [
        (module, name, buffer, buffer.detach().clone())
        for module in modules
        for name, buffer in module._buffers.items()
        if _is_guarded(buffer)
    ]
    run, had_gradients = object(), torch.is_grad_enabled()

    def restore() -> None:
        _true_float32.end(run)
        torch.set_grad_enabled(had_gradients)
        for module, name, buffer, saved in buffers:
            if not torch.equal(buffer, saved):
                buffer.data = saved
            if module._buffers[name] is not buffer:
                module._buffers[name] = buffer
        if modes.get(model) and not model.training:
            model.train()  # which a model may have given more to do than set flags
        for module, mode in modes.items():
            if module.training != mode:
                module.training = mode

    with undoing(restore):
        if any(modes.values()):
            with suppress(NotImplementedError):  # an exported module has no modes to switch
                model.eval()
        _true_float32.begin(run)
        torch.set_grad_enabled(False)
        yield


def arguments_for(model: nn.Module, inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A copy of one value, a tuple (positional) or a dict (by name).

    A tensor that is given twice stays one tensor, since attention takes another path for that.
    """
    device = device_of(model)
    given = dict(inputs) if isinstance(inputs, Mapping) else inputs
    copies: dict[int, Any] = {id(module): module for module in model.modules()}
    for _, value in tensors_in(given):
        copies[id(value)] = (
            to_torch(value).to(device) if isinstance(value, np.ndarray) else value.detach().clone()
        )
    copied = copy.deepcopy(given, copies)
    if isinstance(inputs, Mapping):
        return (), copied
    return (copied if type(copied) is tuple else (copied,)), {}


def _is_guarded(buffer: torch.Tensor | None) -> TypeGuard[torch.Tensor]:
    is_plain = (
        type(buffer) is torch.Tensor and buffer.layout == torch.strided and not buffer.is_meta
    )
    return is_plain and buffer is not None and buffer.nbytes <= _LARGEST_GUARDED_BYTES
