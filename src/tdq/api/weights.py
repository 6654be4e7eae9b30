"""Loads a checkpoint into a torch model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tdq.errors import flag
from tdq.extras import require

if TYPE_CHECKING:
    from torch import nn


def load_weights(
    model: nn.Module,
    checkpoint: str | os.PathLike[str] | Mapping[str, Any],
    *,
    key: str | None = None,
    strict: bool = True,
    trust: bool = False,
) -> nn.Module:
    """Load a checkpoint file or a state dict into a model, and return the model.

    The prefixes `module.` and `_orig_mod.` do not matter. Missing or unexpected keys are an error
    that leaves the model unchanged, or with `strict=False` a warning.
    """
    if not isinstance(model, require("torch", "torch").nn.Module):
        raise TypeError(f"the model is {type(model).__name__}, but must be a torch module")
    from tdq.capture.torch.weights import load_into

    return load_into(model, checkpoint, key, flag("strict", strict), trust)
