"""Completes a layer with what follows from the shape of its input."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from tdq.fixed.ops.windows import spans_of
from tdq.fixed.steps import Step
from tdq.store.layer import Layer, Window


def layer_for(step: Step, shape: tuple[int, ...]) -> Layer:
    layer, settings, rank = step.layer, step.settings, len(shape)
    x = step.operands[0]
    if layer.op in ("Conv", "MaxPool", "AveragePool"):
        kernel = (
            step.operands[1].array.shape[2:] if layer.op == "Conv" else settings["kernel_shape"]
        )
        window = _window(settings, tuple(kernel), shape[2:])
        is_padded = layer.op == "Conv" or window.counts_padding  # other pools leave padding out
        return replace(layer, window=window, pad_value=int(x.zero_point) if is_padded else None)
    if layer.op == "Pad" and settings.get("mode", b"constant") == b"constant":
        return replace(layer, pad_value=int(x.zero_point))
    if layer.op == "GlobalAveragePool":
        return replace(layer, axes=tuple(range(2, rank)), keeps_axes=True)
    if layer.op == "ReduceMean":
        axes = settings.get("axes") or range(0 if settings.get("noop_with_empty_axes") else rank)
        keeps_axes = bool(settings.get("keepdims", 1))
        return replace(
            layer, axes=tuple(sorted(axis % rank for axis in axes)), keeps_axes=keeps_axes
        )
    if layer.op == "Concat":
        return replace(layer, axes=(settings["axis"] % rank,))
    if layer.op == "Transpose":
        return replace(layer, axes=tuple(settings.get("perm", range(rank)[::-1])))
    return layer


def _window(settings: dict[str, Any], kernel: tuple[int, ...], extents: tuple[int, ...]) -> Window:
    ones, automatic = (1,) * len(kernel), settings.get("auto_pad", b"NOTSET")
    window = Window(
        kernel,
        tuple(settings.get("strides", ones)),
        tuple(settings.get("dilations", ones)),
        tuple(settings.get("pads", (0, 0) * len(kernel))),
        settings.get("group", 1),
        bool(settings.get("ceil_mode")) and automatic == b"NOTSET",
        bool(settings.get("count_include_pad")),
    )
    if not automatic.startswith(b"SAME") or len(extents) != len(kernel):
        return window
    last_start = (np.array(extents) - 1) // window.stride * window.stride
    total = np.maximum(last_start + spans_of(window) - extents, 0)
    before = total // 2 if automatic == b"SAME_UPPER" else total - total // 2
    return replace(window, padding=(*before.tolist(), *(total - before).tolist()))
