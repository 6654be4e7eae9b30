"""A module's weights: out to a dump, and in from a checkpoint."""

import os
import re
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import nn

from tdq.arrays.convert import to_torch
from tdq.capture.checkpoints import read_weights
from tdq.capture.torch.structure import hidden_tensors, named_modules, op_of
from tdq.capture.values import Deferred, named_tensors, values_of
from tdq.errors import listed
from tdq.store.manifest import Role
from tdq.store.tensor import Sink, Tensor


def give_weights(model: nn.Module, sink: Sink) -> None:
    """All of `state_dict` in its order, then the buffers and constants that it leaves out."""
    buffers = dict(model.named_buffers(remove_duplicate=False))
    modules = dict(named_modules(model, remove_duplicate=False))
    constants, packed = hidden_tensors(modules)
    for name in packed:
        sink.omit(name, "TorchScript hides packed weights: dump the model before it is scripted")
    state = model.state_dict()
    buffers |= {name: value for name, value in constants.items() if name not in state}
    state = {**state, **buffers}
    buffer_names = {name.replace("_orig_mod.", "") for name in buffers}

    for number, (name, value) in enumerate(named_tensors(state, sink)):
        owner, _, attribute = name.rpartition(".")
        while owner and (owner not in modules or "parametrizations" in owner.split(".")):
            owner, attribute = owner.rpartition(".")[0], "weight"  # packed or parametrized
        module = modules[owner]
        role: Role = "buffer" if name in buffer_names else "weight"
        op = op_of(module)
        axis = _output_axis(module, op, attribute)
        sink.add(Tensor(name, role, partial(values_of, value), owner, op, output_axis=axis), number)
    sink.flush()


def load_into(
    model: nn.Module,
    checkpoint: str | os.PathLike[str] | Mapping[str, Any],
    key: str | None,
    strict: bool,
    trust: bool,
) -> nn.Module:
    own = model.state_dict(keep_vars=True)
    given = _renamed(read_weights(checkpoint, key, trust), own)
    loaded = {id(own[name]) for name in given if name in own}  # a tied weight is saved once
    faults = {
        "missing": [
            name
            for name in own
            if id(own[name]) not in loaded and not name.endswith("num_batches_tracked")
        ],
        "unexpected": [name for name in given if name not in own],
    }
    source = "the state dict" if isinstance(checkpoint, Mapping) else os.fspath(checkpoint)
    mismatch = "; ".join(
        f"{kind} keys: {listed(names, 20)}" for kind, names in faults.items() if names
    )
    if mismatch and (strict or not loaded):
        fix = ". Pass strict=False to load the rest." if loaded else ""
        raise ValueError(f"{source} does not fit the model: {mismatch}{fix}")
    state = {name: _as_torch(value) for name, value in given.items() if name in own}
    reshaped = [
        f"{name} is {tuple(value.shape)}, not {tuple(own[name].shape)}"
        for name, value in state.items()
        if isinstance(own[name], torch.Tensor)
        and not nn.parameter.is_lazy(own[name])
        and value.shape != own[name].shape
    ]
    if reshaped:
        raise ValueError(f"{source} does not fit the model: {listed(reshaped)}")
    if mismatch:
        warnings.warn(f"{source} was loaded in part: {mismatch}", stacklevel=3)
    own.update(state)  # keeps the modules' version metadata, and fills in tied names
    model.load_state_dict(own, strict=False)
    return model


def _as_torch(value: Any) -> Any:
    value = value.read() if isinstance(value, Deferred) else value
    return to_torch(value) if hasattr(value, "__array_interface__") else value


def _renamed(given: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """The checkpoint's tensors under the model's names."""
    by_bare_name = {_bare(name): name for name in own}
    return {
        name if name in own else by_bare_name.get(_bare(name), name): value
        for name, value in given.items()
    }


def _bare(name: str) -> str:
    return re.sub(r"^(module\.)+", "", name.replace("_orig_mod.", ""))


def _output_axis(module: nn.Module, op: str, attribute: str) -> int:
    """-1 for what is not known to be multiplied as a weight, such as a table of positions."""
    if "weight" not in attribute:
        return -1
    is_transposed = isinstance(module, nn.modules.conv._ConvTransposeNd) or "ConvTranspose" in op
    return 1 if is_transposed or op == "Conv1D" else 0
