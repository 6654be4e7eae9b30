"""From the text of flags to the library's values."""

import dataclasses
import re
from collections.abc import Callable

import tdq


def shape(text: str) -> tuple[int, ...]:
    """As in 1,3,8,8 or 1x3x8x8 or (1, 3, 8, 8)."""
    parts = [part for part in re.split(r"[,xX×\s]+", text.strip("()[] ")) if part]
    if not all(part.isdecimal() for part in parts):
        raise ValueError(f"the shape is {text!r}, but must be such as 1,3,224,224")
    return tuple(map(int, parts))


def by_pattern[T](texts: list[str] | None, parse: Callable[[str], T]) -> dict[str, T] | None:
    """From flags such as Conv=16. One without a pattern is for all the rest."""
    parts = (text.rpartition("=") for text in texts or [])
    return {pattern.strip() or "*": parse(value.strip()) for pattern, _, value in parts} or None


def axis(text: str) -> int | str:
    if text.lower() == "output":
        return "output"
    if not re.fullmatch(r"-?\d+", text):
        raise ValueError(f"--axis is {text!r}, but must be a number or 'output'")
    return int(text)


def alignments(aligns: list[str] | None) -> dict[str, int]:
    multiples = {}
    for align in ",".join(aligns or []).split(","):
        if match := re.fullmatch(r"\s*([A-Za-z])\s*=\s*(\d+)\s*", align):
            multiples[match[1].upper()] = int(match[2])
        elif align:
            raise ValueError(f"the alignment is {align!r}, but must be such as C=8")
    return multiples


def layout(flag: str, text: str | None, aligns: list[str] | None) -> tdq.Layout | None:
    """AXES[:ORDER], or [AXES:]PRESET[:BLOCK]."""
    from tdq.targets.presets import PRESETS

    if text is None:
        if aligns:
            raise ValueError(f"an alignment needs {flag}, which names the axes, as in {flag} NCHW")
        return None
    text, multiples = text.replace(" ", ""), alignments(aligns)
    match = re.fullmatch(r"(?:([A-Za-z]+):)?([\w-]+)(?::(\d+))?", text)
    # Axes hold no digit, so what has one and stands alone can only be meant as a preset.
    if match and (
        match[2].lower() in PRESETS or re.search("[-_]" if match[1] else r"[-_\d]", match[2])
    ):
        axes, name, block = match.groups()
        preset = tdq.layout_preset(name, int(block) if block else None, axes=axes and axes.upper())
        return dataclasses.replace(preset, align={**(preset.align or {}), **multiples})
    axes, _, order = text.partition(":")
    return tdq.Layout(
        axes.upper(), order.upper() if order.isalpha() else order or None, align=multiples
    )


def size(flag: str, text: str) -> tuple[int, int]:
    """As in 640x480, or 224 for a square."""
    match = re.fullmatch(r"\s*(\d+)(?:\s*[xX×*,]\s*(\d+))?\s*", text)
    if match is None:
        raise ValueError(f"{flag} is {text!r}, but must be a width and a height, as in 640x480")
    return int(match[1]), int(match[2] or match[1])


def numbers(flag: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, re.split(r"\s*[,:\s]\s*", text.strip("()[] "))))
    except ValueError:
        raise ValueError(f"{flag} is {text!r}, but must be such as 127.5 or 124,116,104") from None
