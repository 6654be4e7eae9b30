"""The table of an integer run's layers, over which a C program can loop."""

from tdq.export.c_text import array, fields, string
from tdq.store.layer import Layer, Window
from tdq.store.raw import RawFile

_PARAMETERS = ("weight", "bias", "multiplier", "shift")


def layer_rows(identifiers: dict[RawFile, str]) -> list[str]:
    """A layer that lacks a tensor which it reads is left out, since NULL says that it has none."""
    pointers = {tensor.entry.name: f"&{name}" for tensor, name in identifiers.items()}
    return [
        _row(layer, f"&{name}", pointers)
        for tensor, name in identifiers.items()
        if (layer := tensor.entry.record.layer) is not None
        and all(read in pointers for read in (*layer.inputs, *_parameters_of(layer).values()))
    ]


def _parameters_of(layer: Layer) -> dict[str, str]:
    return {field: name for field in _PARAMETERS if (name := getattr(layer, field))}


def _row(layer: Layer, output: str, pointers: dict[str, str]) -> str:
    lowest, highest = layer.clamp or (None, None)
    members = {
        "name": string(layer.name),
        "op": string(layer.op),
        "arithmetic": string(layer.arithmetic),
        "stands_for": None if layer.stands_for is None else string(layer.stands_for),
        "output": output,
        "input_count": len(layer.inputs),
        "inputs": array("tdq_tensor* const", [pointers[name] for name in layer.inputs]),
        **{field: pointers[name] for field, name in _parameters_of(layer).items()},
        "accumulator": pointers.get(layer.accumulator) if layer.accumulator else None,
        "multiplier_count": len(layer.multipliers) or None,
        "multipliers": array("int32_t", layer.multipliers),
        "shifts": array("int32_t", layer.shifts),
        "left_shift": layer.left_shift or None,
        "input_zero_points": array("int32_t", layer.input_zero_points),
        "output_zero_point": layer.output_zero_point,
        "lowest": lowest,
        "highest": highest,
        "pad_value": layer.pad_value,
        "window": None if layer.window is None else _window(layer.window),
        "axis_count": len(layer.axes) or None,
        "axes": array("int32_t", layer.axes),
        "keeps_axes": int(layer.keeps_axes) or None,
        "transposed": int(layer.transposed) or None,
        "overflows": layer.overflows or None,
    }
    return f"  {{\n{fields(members)}  }},\n"


def _window(window: Window) -> str:
    rank = len(window.kernel)
    members = {
        "rank": rank,
        "kernel": array("int32_t", window.kernel),
        "stride": array("int32_t", window.stride),
        "dilation": array("int32_t", window.dilation),
        "pad_begin": array("int32_t", window.padding[:rank]),
        "pad_end": array("int32_t", window.padding[rank:]),
        "groups": window.groups,
        "ceil_mode": int(window.ceil_mode),
        "counts_padding": int(window.counts_padding),
    }
    return f"&(const tdq_window){{\n{fields(members, 6)}    }}"
