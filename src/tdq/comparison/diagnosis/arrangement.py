"""Faults that put the right values in the wrong places."""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from tdq.arrays.convert import Array, bytes_of
from tdq.arrays.layout import Layout, contiguous, pack
from tdq.comparison.diagnosis.case import Case
from tdq.comparison.results import Finding

_POWERS = (2, 4, 8, 16, 32, 64, 128, 256)
_MOST_AXES = 5  # their orders are tried one by one
_MOST_SHIFTS = 64
_ADVICE = {
    "files": "read it with {}",
    "dump": "the two models arrange it differently",
    "board": "check the layout that the board is said to have",
}


def byte_order(case: Case) -> Finding | None:
    contents, size = case.actual.contents, case.actual.dtype.itemsize
    if not (case.actual.is_raw and case.wanted.any()):  # reversed, a round float is nearly 0
        return None
    if case.actual.packed and case.matches_read_as(contents=contents >> 4 | contents << 4):
        return Finding(
            "byte_order",
            "The two halves of each byte are swapped: the golden has the first value in the low "
            "half.",
        )
    for word, unit in itertools.product((2, 4, 8, 16), (1, 2, 4)):
        whole = contents.size // word * word
        if unit < word and size <= word and whole:
            turned = contents[:whole].reshape(-1, word // unit, unit)[:, ::-1]
            if case.matches_read_as(
                contents=np.concatenate([contiguous(turned).ravel(), contents[whole:]])
            ):
                parts = "bytes" if unit == 1 else f"{8 * unit}-bit parts"
                return Finding(
                    "byte_order",
                    f"It matches with the {parts} of each {8 * word}-bit word reversed: the golden "
                    "is little-endian.",
                )
    return None


def layout(case: Case) -> Finding | None:
    """Another order of axes, blocks, or padding."""
    described = case.actual.layout or Layout(case.axes)
    own_order = _moving(case, described.order or "")
    for candidate in _layouts(case, described):
        if case.matches_read_as(layout=candidate):
            flag = "--weight-" if case.entry.role in ("weight", "buffer") else "--"
            spelled = (
                candidate.axes
                if candidate.order == candidate.axes
                else f"{candidate.axes}:{candidate.order}"
            )
            aligns = [f"{axis}={n}" for axis, n in (candidate.align or {}).items()]
            option = f"{flag}layout {spelled}" + "".join(
                f" {flag}align {align}" for align in aligns
            )
            advice = _ADVICE[case.origin].format(option)
            sizes = "" if case.actual.fits else f"{case.sizes()} "
            if _moving(case, candidate.order or "") != own_order:
                return Finding(
                    "layout",
                    f"{sizes}It matches in the order {candidate.order}: {advice}.",
                )
            padding = f"with {', '.join(aligns)} as its alignment" if aligns else "without padding"
            return Finding("padding", f"{sizes}It matches {padding}: {advice}.")
    return None


def short_file(case: Case) -> Finding | None:
    contents, whole = case.actual.contents, _expected_bytes(case)
    if whole is None or contents.size >= whole.size:
        return None
    kept = contents.size - contents.size % case.actual.dtype.itemsize
    if not case.matches_read_as(contents=np.concatenate([contents[:kept], whole[kept:]])):
        return None
    rest = " What is there matches, so the end is missing." if kept else ""
    return Finding("truncated", case.sizes() + rest)


def extra_bytes(case: Case) -> Finding | None:
    contents = case.actual.contents
    extra = contents.size - dataclasses.replace(case.actual, shape=case.golden.shape).size_in(
        case.actual.layout
    )
    if extra > 0 and case.matches_read_as(contents=contents[:-extra]):
        return Finding(
            "padding",
            f"{case.sizes()} It matches without its last {extra} bytes: the buffer's size is "
            "padded.",
        )
    if extra > 0 and case.matches_read_as(contents=contents[extra:]):
        return Finding(
            "shift",
            f"{case.sizes()} It matches without its first {extra} bytes, which may be a header.",
        )
    return None


def shift(case: Case) -> Finding | None:
    wanted, found = case.in_file_order(case.wanted), case.in_file_order(case.found)
    count = wanted.size
    for by in _displacements(case, wanted, found):
        before, after = (wanted[:-by], found[by:]) if by > 0 else (wanted[-by:], found[:by])
        if (
            2 * abs(by) <= count
            and np.count_nonzero(before[1:] != before[:-1]) >= 4
            and case.matches(after, before)
        ):
            return Finding(
                "shift",
                f"The values are right but lie {abs(by)} elements too "
                f"{'late' if by > 0 else 'early'}: check the start address.",
            )
    return None


def stride(case: Case) -> Finding | None:
    """Rows that were written further apart than they were read, so that the last ones are lost."""
    if case.actual.layout is not None or case.wanted.ndim < 2 or case.wanted.shape[-1] < 2:
        return None
    width, found = case.wanted.shape[-1], case.found.ravel()
    rows = case.wanted.reshape(-1, width)
    for pitch in sorted({-(-width // power) * power for power in _POWERS} - {width}):
        count = found.size // pitch
        if (
            count >= 3
            and np.unique(rows[1:count][:64]).size > 2
            and case.matches(found[: count * pitch].reshape(count, pitch)[:, :width], rows[:count])
        ):
            return Finding(
                "padding",
                f"Its rows of {width} lie {pitch} apart, so the file ends after {count} of "
                f"{len(rows)}: save the whole buffer, and read it with --layout {case.axes} "
                f"--align {case.axes[-1]}={pitch}.",
            )
    return None


def _expected_bytes(case: Case) -> Array | None:
    actual = case.actual
    if (actual.dtype, actual.layout, actual.packed) == (
        case.golden.dtype,
        case.golden.layout,
        case.golden.packed,
    ):
        return case.golden.contents
    values = case.wanted.astype(actual.dtype)
    return (
        None
        if actual.packed
        else bytes_of(pack(values, actual.layout) if actual.layout else contiguous(values))
    )


def _displacements(case: Case, wanted: Array, found: Array) -> list[int]:
    """How far the most telling value of the golden's middle, or its rarest neighbour, has moved."""
    middle = wanted[wanted.size // 4 : wanted.size * 3 // 4 + 1].astype(np.float64)
    anchor = wanted.size // 4 + int(np.argmax(np.nan_to_num(np.abs(middle - np.median(middle)))))
    places = np.flatnonzero(case.agree(wanted[anchor : anchor + 1], found))
    for step in range(1, 9):  # coarse integers repeat, so ask the neighbours too
        if places.size > _MOST_SHIFTS and anchor + step < wanted.size:
            places = places[places + step < found.size]
            places = places[
                case.agree(wanted[anchor + step : anchor + step + 1], found[places + step])
            ]
    return sorted((int(by) for by in places[:4096] - anchor if by), key=abs)[:_MOST_SHIFTS]


def _moving(case: Case, order: str) -> str:
    """An order without the axes of extent 1, whose place does not matter."""
    return "".join(
        letter
        for letter in order
        if not letter.isupper() or case.golden.shape[case.axes.index(letter)] > 1
    )


def _layouts(case: Case, described: Layout) -> Iterator[Layout]:
    """Those that fit the file's size, the most usual first."""
    axes, size = case.axes, case.actual.contents.size
    if len(axes) > _MOST_AXES or not case.wanted.size:
        return
    extents = dict(zip(axes, case.golden.shape, strict=True))
    room = size * 2 if case.actual.packed else size // case.actual.dtype.itemsize
    usual = [
        described.unpadded().order or axes,
        axes,
        *(order for order in ("NHWC", "NCHW", "OHWI", "HWIO", "HWC") if set(order) == set(axes)),
    ]
    orders = list(dict.fromkeys([*usual, *map("".join, itertools.permutations(axes))]))
    seen = set()
    for order, align in itertools.product(orders, list(_alignments(extents, room))):
        key = (
            "".join(axis for axis in order if extents[axis] > 1 or axis in align),
            tuple(align.items()),
        )
        if key not in seen:
            seen.add(key)
            yield Layout(axes, order, align=align)
    for order, axis, block in itertools.product(dict.fromkeys(usual), axes, _POWERS[:6]):
        if case.wanted.size // extents[axis] * -(-extents[axis] // block) * block == room:
            yield Layout(axes, f"{order}{block}{axis.lower()}")
            yield Layout(axes, f"{order[:-2]}{order[-1]}{order[-2:-1]}{block}{axis.lower()}")


def _alignments(extents: dict[str, int], room: int) -> Iterator[dict[str, int]]:
    count = math.prod(extents.values())
    if room - count in (0, count % 2):
        yield {}
    for axis, extent in reversed(extents.items()):
        padded, rest = divmod(room, count // extent)
        if not rest and padded > extent:
            yield {axis: max((n for n in _POWERS if -(-extent // n) * n == padded), default=padded)}
    for several in (*itertools.combinations(extents, 2), *itertools.combinations(extents, 3)):
        choices = [
            {-(-extents[axis] // n) * n: n for n in _POWERS if extents[axis] % n}
            for axis in several
        ]
        rest = count // math.prod(extents[axis] for axis in several)
        for chosen in itertools.product(*(choice.items() for choice in choices)):
            if rest * math.prod(padded for padded, _ in chosen) == room:
                yield {axis: n for axis, (_, n) in zip(several, chosen, strict=True)}
