"""What `hrt_model_exec model_info` prints, on X3, on J5 and X5, and on J6 and S100."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tdq.errors import listed, one_of
from tdq.targets.horizon.ports import Port, Scales
from tdq.targets.text_files import read_lines

_Fields = dict[str, str]
_Blocks = dict[tuple[str, int], _Fields]

_MODEL = re.compile(r"\[model name\]\s*:(.*)", re.IGNORECASE)
_BLOCK = re.compile(r"(input|output)\s*\[(\d+)\]\s*:?", re.IGNORECASE)
_BARE_NUMBERS = re.compile(r"[-+.,(\s]*+\d[-+.,()\s\deE]*+")
_KEYS = {
    *("name", "validshape", "alignedshape", "alignedbytesize", "tensortype", "tensorlayout"),
    *("quantitype", "stride", "scaledata", "zeropointdata", "shiftdata", "quantizeaxis"),
}
_LISTS = ("scaledata", "zeropointdata", "shiftdata")
_DTYPES = {
    "BOOL8": "?",
    **{f"S{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"U{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"f{size}" for size in (2, 4, 8)},
}
_IMAGES = ("Y", "NV12", "NV12_SEPARATE", "YUV444", "RGB", "BGR")


def read_model_info(path: Path, model: str | None = None) -> dict[tuple[str, int], Port]:
    """A model's inputs and outputs, by role and index."""
    lines = read_lines(path)
    try:
        blocks = _chosen(_models(lines), model)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    ports = {}
    for (role, index), fields in blocks.items():
        try:
            ports[role, index] = _port(role, index, fields)
        except ValueError as error:
            raise ValueError(f"{path}: {role}[{index}]: {error}") from None
    return ports


def _models(lines: list[str]) -> dict[str, _Blocks]:
    """All other lines are the runtime's log."""
    models: dict[str, _Blocks] = {}
    model, fields, previous = "", None, ""
    for number, line in enumerate(map(str.strip, lines), 1):
        label, _, value = line.partition(":")
        key = _key(label)
        if match := _MODEL.fullmatch(line):
            model, fields = match[1].strip(), None
        elif match := _BLOCK.fullmatch(line):
            blocks, place = models.setdefault(model, {}), (match[1].lower(), int(match[2]))
            if place in blocks:
                raise ValueError(
                    f"line {number} is a second {place[0]}[{place[1]}]: keep one run's"
                )
            fields = blocks[place] = {}
        elif fields is not None and key in _KEYS:
            if key in fields:
                raise ValueError(f"line {number} gives a tensor a second {label}")
            fields[key] = value.strip()
        elif previous in _LISTS and _BARE_NUMBERS.fullmatch(line):
            raise ValueError(f"line {number} holds only numbers, as if a line was wrapped: join it")
        previous = key or previous
    return models


def _key(label: str) -> str:
    return "".join(label.lower().replace("_", " ").split())


def _chosen(models: dict[str, _Blocks], name: str | None) -> _Blocks:
    if not models:
        raise ValueError(
            "it has no input[0] or output[0]: save what hrt_model_exec model_info prints"
        )
    if name is None and len(models) == 1:
        return next(iter(models.values()))
    if name is None or name not in models:
        raise ValueError(f"it describes {listed(models)}: pick one with model_name=")
    return models[name]


def _port(role: str, index: int, fields: _Fields) -> Port:
    for label in ("valid shape", "tensor type"):
        if _key(label) not in fields:
            raise ValueError(f"there is no {label}: the file may be cut short")
    shape = _numbers(fields, "valid shape", int)
    padded, strides = (_numbers(fields, label, int) for label in ("aligned shape", "stride"))
    for label, extents in (("aligned shape", padded), ("stride", strides)):
        if extents and len(extents) != len(shape):
            raise ValueError(f"the {label} {extents} contradicts the valid shape {shape}")
    if any(outer < inner for outer, inner in zip(padded, shape, strict=False)):
        raise ValueError(f"the aligned shape {padded} is smaller than the valid shape {shape}")
    kind = one_of("the tensor type", _constant(fields["tensortype"], "TYPE_"), (*_DTYPES, *_IMAGES))
    axes = _constant(fields.get("tensorlayout", ""), "LAYOUT_")
    axes = axes if axes in ("NCHW", "NHWC") and len(shape) == 4 else ""
    dtype = np.dtype(_DTYPES.get(kind, "u1"))
    has_scales = kind in _DTYPES and dtype.kind in "iu"
    return Port(
        role,
        index,
        fields.get("name", ""),
        shape,
        dtype,
        axes,
        padded,
        strides,
        max((0, *_numbers(fields, "aligned byte size", int))),
        kind if kind in _IMAGES else "",
        _scales(fields, shape, padded, axes) if has_scales else None,
    )


def _constant(text: str, prefix: str) -> str:
    return text.upper().rpartition(prefix)[2]


def _numbers[Number: (int, float)](
    fields: _Fields, label: str, kind: Callable[[str], Number]
) -> tuple[Number, ...]:
    text = fields.get(_key(label), "")
    try:
        return tuple(map(kind, text.strip("() \t").replace(",", " ").split()))
    except ValueError as error:
        raise ValueError(f"{label} must be numbers: {str(error)[:100]}") from None


def _scales(
    fields: _Fields, shape: tuple[int, ...], padded: tuple[int, ...], axes: str
) -> Scales | None:
    if "quantitype" not in fields:
        raise ValueError("there is no quanti type: the file may be cut short")
    kind = one_of(
        "the quanti type", _constant(fields["quantitype"], "TYPE_"), ("NONE", "SCALE", "SHIFT")
    )
    if kind == "NONE":
        return None
    scale: Any
    with np.errstate(over="ignore"):
        if kind == "SCALE":
            scale = np.array(_numbers(fields, "scale data", float), np.float32)
        else:
            scale = np.exp2(-np.array(_numbers(fields, "shift data", float))).astype(np.float32)
    if not scale.size or not (np.isfinite(scale) & (scale > 0)).all():
        raise ValueError(
            f"{kind} needs {kind.lower()} data of positive scales: it may be cut short"
        )
    zero_point = _numbers(fields, "zero_point data", int) or (0,)
    if len(zero_point) not in (1, scale.size) or max(map(abs, zero_point)) >= 1 << 31:
        raise ValueError(f"its {len(zero_point)} zero points do not fit its {scale.size} scales")
    if scale.size == 1:
        return Scales(scale[0], zero_point[0], None, kind == "SCALE")
    axis = _axis(_numbers(fields, "quantizeAxis", int), scale.size, shape, axes)
    if scale.size not in (shape[axis], (padded or shape)[axis]):
        raise ValueError(
            f"there are {scale.size} scales, but axis {axis} of {shape} has {shape[axis]}"
        )
    return Scales(
        scale[: shape[axis]], np.array(zero_point, np.int32)[: shape[axis]], axis, kind == "SCALE"
    )


def _axis(stated: tuple[int, ...], count: int, shape: tuple[int, ...], axes: str) -> int:
    if stated:
        if not -len(shape) <= stated[0] < len(shape):
            raise ValueError(f"quantizeAxis is {stated[0]}, but the shape is {shape}")
        return stated[0] % len(shape)
    if axes:
        return axes.index("C")
    if shape.count(count) != 1:
        raise ValueError(f"add a quantizeAxis, to say which axis of {shape} {count} scales follow")
    return shape.index(count)
