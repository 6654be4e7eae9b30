"""Runs a torch model once, leaving the model and the caller's tensors as they were."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import nn

from tdq.arrays.convert import to_torch


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode and no gradients."""
    modes = {module: module.training for module in model.modules()}
    try:
        if any(modes.values()):
            with suppress(NotImplementedError):  # an exported module has no modes to switch
                model.eval()
        with torch.no_grad():
            yield
    finally:
        if modes[model] and not model.training:
            model.train()  # which a model may have given more to do than set flags
        for module, mode in modes.items():
            if module.training != mode:
                module.training = mode


def arguments_for(model: nn.Module, inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """One value, a tuple (positional) or a dict (by name), with copies of its tensors."""
    first = next(itertools.chain(model.parameters(), model.buffers()), None)

    def copy(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return to_torch(value).to(first.device if first is not None else "cpu")
        if isinstance(value, torch.Tensor):
            return value.detach().clone()
        if type(value) in (tuple, list):
            return type(value)(map(copy, value))
        return {key: copy(item) for key, item in value.items()} if type(value) is dict else value

    if isinstance(inputs, Mapping):
        return (), copy(dict(inputs))
    return copy(inputs if type(inputs) is tuple else (inputs,)), {}
