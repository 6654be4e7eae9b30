"""Faults that spoil one part of a tensor."""

import math

import numpy as np

from tdq.arrays.convert import Array
from tdq.comparison.diagnosis.case import Case
from tdq.comparison.results import Finding
from tdq.errors import listed

_WIDEST_BORDER = 3
_MOST_SWAPPED = 8


def swapped_channels(case: Case) -> Finding | None:
    for axis in _channel_axes(case):
        extent = case.wanted.shape[axis]
        bad = _indices_with_errors(case, axis)
        if not 2 <= len(bad) <= _MOST_SWAPPED or case.wanted.size < 4 * extent:
            continue
        order = list(range(extent))
        for channel in bad:
            found = case.found.take(channel, axis)
            order[channel] = next(
                (other for other in bad if case.matches(found, case.wanted.take(other, axis))), -1
            )
        if sorted(order) == list(range(extent)):
            hint = ": RGB and BGR are swapped" if order[:3] == [2, 1, 0] and extent <= 4 else ""
            return Finding(
                "channel",
                f"Channels {listed(bad)} of axis {axis} hold the golden's "
                f"{listed(order[i] for i in bad)}{hint}.",
            )
    return None


def unwritten_tail(case: Case) -> Finding | None:
    """An import may have put the axes in the golden's order, where the board had channels last."""
    sides = case.actual.logical(), case.wrong
    finding = _tail(case, *map(case.in_file_order, sides))
    if finding or case.origin != "board" or "C" not in case.axes:
        return finding
    return _tail(case, *(np.moveaxis(side, case.axes.index("C"), -1).ravel() for side in sides))


def _tail(case: Case, found: Array, wrong: Array) -> Finding | None:
    bits = found.view(f"u{found.itemsize}")
    changes = np.flatnonzero(bits != bits[-1])
    start = int(changes[-1]) + 1 if changes.size else 0
    if wrong[:start].any() or np.count_nonzero(wrong) < 3:
        return None
    if start == 0:
        return Finding("truncated", f"Every value is {found[-1]!s}: the buffer was never written.")
    if any(
        len(_indices_with_errors(case, axis)) == 1 and _is_mostly_wrong(case, axis, [-1])
        for axis in _channel_axes(case)[:1]
    ):
        return None  # just the last channel
    start = int(np.argmax(wrong))
    return Finding(
        "truncated",
        f"The first {start} of {found.size} values match, and the rest all hold {found[-1]!s}: the "
        "end was never written.",
    )


def channels_or_border(case: Case) -> Finding | None:
    """The tensor's own channel axis goes first, and other axes only if the errors are no border."""
    findings = [_channels(case, axis) for axis in _channel_axes(case)]
    findings.insert(1, _border(case))
    return next(filter(None, findings), None)


def _channels(case: Case, axis: int) -> Finding | None:
    extent, bad = case.wanted.shape[axis], _indices_with_errors(case, axis)
    ways = min(math.comb(extent, len(bad)), 10**300)
    if not case.is_beyond_chance(len(bad) / extent, ways) or not _is_mostly_wrong(case, axis, bad):
        return None
    # Real networks have weak and dead channels, which stay right whatever spoils the rest.
    right = np.setdiff1d(range(extent), bad)
    if len(right) < len(bad) and not _stands_out(case, axis, right):
        return None
    return Finding(
        "channel",
        f"All errors are in {len(bad)} of the {extent} channels of axis {axis}, which "
        f"{'is' if len(bad) == 1 else 'are'} mostly wrong: {listed(bad, 16)}.",
    )


def _border(case: Case) -> Finding | None:
    if "H" not in case.axes or "W" not in case.axes:
        return None
    height, width = case.axes.index("H"), case.axes.index("W")
    plane = np.moveaxis(case.wrong, (height, width), (0, 1))
    plane = np.asarray(plane.reshape(*plane.shape[:2], -1).any(axis=2))
    for depth in range(1, _WIDEST_BORDER + 1):
        inside = plane[depth:-depth, depth:-depth]
        if not inside.size or inside.any():
            continue
        edges = {
            "top": (height, 0),
            "bottom": (height, -1),
            "left": (width, 0),
            "right": (width, -1),
        }
        sides = [
            name for name, (axis, index) in edges.items() if _is_mostly_wrong(case, axis, [index])
        ]
        if sides and case.is_beyond_chance(1 - inside.size / plane.size):
            return Finding(
                "border",
                f"All errors are within {depth} of the edge ({listed(sides)}): check the "
                "layer's padding and its value.",
            )
    return None


def _channel_axes(case: Case) -> list[int]:
    rank = case.wanted.ndim
    named = [case.axes.index(letter) for letter in "COI" if letter in case.axes]
    return [
        axis
        for axis in dict.fromkeys([*named, rank - 1, 1])
        if rank > 1 and case.wanted.shape[axis] > 1
    ]


def _indices_with_errors(case: Case, axis: int) -> list[int]:
    others = tuple(other for other in range(case.wrong.ndim) if other != axis)
    return [int(index) for index in np.flatnonzero(case.wrong.any(others))]


def _is_mostly_wrong(case: Case, axis: int, indices: list[int]) -> bool:
    """Of the values there that are not zero on both sides, as many are after a ReLU."""

    def there(values: Array) -> Array:
        return values.take(indices, axis)

    alive = np.count_nonzero((there(case.wanted) != 0) | (there(case.found) != 0))
    return bool(2 * np.count_nonzero(there(case.wrong)) > alive)


def _stands_out(case: Case, axis: int, channels: Array) -> bool:
    """Whether these channels are the first ones or several at even steps, and not all one value."""
    steps, values = np.diff(channels), case.wanted.take(channels, axis)
    is_several = len(channels) >= min(4, case.wanted.shape[axis] // 8)
    is_regular = channels[-1] == len(channels) - 1 or (is_several and (steps == steps[:1]).all())
    return bool(is_regular) and not case.agree(values.flat[:1], values).all()
