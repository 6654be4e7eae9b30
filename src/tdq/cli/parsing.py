"""From the text of flags to the library's values."""

import re
from typing import Any

import tdq


def shape(text: str) -> tuple[int, ...]:
    """As in 1,3,8,8 or 1x3x8x8 or (1, 3, 8, 8)."""
    parts = [part for part in re.split(r"[,xX×\s]+", text.strip("()[] ")) if part]
    if not all(part.isdecimal() for part in parts):
        raise ValueError(f"the shape is {text!r}, but must be such as 1,3,224,224")
    return tuple(map(int, parts))


def axis(text: str | None) -> Any:
    if text is None or text == "output":
        return text
    if not re.fullmatch(r"-?\d+", text):
        raise ValueError(f"--axis is {text!r}, but must be a number or 'output'")
    return int(text)


def layout(flag: str, text: str | None, aligns: list[str] | None) -> tdq.Layout | None:
    if text is None:
        if aligns:
            raise ValueError(f"an alignment needs {flag}, which names the axes, as in {flag} NCHW")
        return None
    multiples = {}
    for align in ",".join(aligns or []).split(","):
        if match := re.fullmatch(r"\s*([A-Za-z])\s*=\s*(\d+)\s*", align):
            multiples[match[1].upper()] = int(match[2])
        elif align:
            raise ValueError(f"the alignment is {align!r}, but must be such as C=8")
    axes, _, order = text.replace(" ", "").partition(":")
    return tdq.Layout(
        axes.upper(), order.upper() if order.isalpha() else order or None, align=multiples
    )


def scheme(
    bits: int,
    axis_text: str | None,
    group_size: int | None,
    unsigned: bool,
    asymmetric: bool,
    power_of_two: bool,
    packed: bool,
    rounding: str,
    **more: Any,
) -> tdq.Scheme:
    return tdq.Scheme(
        bits,
        axis=axis(axis_text),
        group_size=group_size,
        signed=not unsigned,
        symmetric=not asymmetric,
        power_of_two=power_of_two,
        packed=packed,
        rounding=rounding.lower(),
        **more,
    )
