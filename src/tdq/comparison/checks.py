"""Turns what a board's own checks printed into results."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tdq.arrays.convert import Array
from tdq.comparison.judge import Judge, mismatch_of
from tdq.comparison.replaying import faulty_runs
from tdq.comparison.results import Cause, Finding, Mismatch, Result
from tdq.comparison.serial_log import Check, Difference
from tdq.comparison.sides import Side
from tdq.store.entry import Entry
from tdq.store.raw import RawFile, crc32_of
from tdq.store.reader import Dump

_MOST_AXES = 4  # their orders are tried one by one


def match_checks(
    golden: Dump, checks: list[Check]
) -> tuple[list[tuple[Check, RawFile]], list[str]]:
    """Each check with its file, and the files that the golden lacks."""
    known = {
        file.path: (entry, kind)
        for entry in (*golden.weights.values(), *golden.activations.values())
        for kind, file in entry.record.files.items()
        if kind in ("values", "quantized")
    }
    matched = [(check, RawFile(*known[check.file])) for check in checks if check.file in known]
    return matched, list(dict.fromkeys(check.file for check in checks if check.file not in known))


def judge_checks(
    dump: Dump, matched: list[tuple[Check, RawFile]], judge_for: Callable[[Entry, str, str], Judge]
) -> Iterator[Result]:
    for check, golden in matched:
        judge = judge_for(golden.entry, check.file.partition("/")[2], "serial log")
        result = _judge(check, golden, judge)
        if not result.ok and check.crc is not None and check.tag == golden.tag:
            result.diagnose = partial(_diagnose, dump, golden, check.crc, result)
        yield result


def _judge(check: Check, golden: RawFile, judge: Judge) -> Result:
    if check.tag != golden.tag:
        return judge.refusal(
            "same golden", "The board holds another dump's golden: export this one, and rebuild."
        )
    if check.crc is None:
        return judge.refusal(
            "size", f"The board checked {check.size} bytes, but the golden has {golden.file.size}."
        )
    if check.matched:
        return judge.acceptance("exact, on the board")
    if check.difference is None or check.difference.first >= math.prod(golden.shape):
        return judge.refusal("CRC-32", _by_crc_alone(check.crc, golden))
    return _by_distance(check.difference, golden, judge)


def _by_crc_alone(crc: int, golden: RawFile) -> str:
    expected = golden.crc32(golden.contents())
    advice = "" if golden.dtype.kind in "iub" else " Only a check by bytes allows a tolerance."
    return f"Its CRC-32 is {crc:08x}, and the golden's {expected:08x}.{advice}"


def _by_distance(difference: Difference, golden: RawFile, judge: Judge) -> Result:
    """The board tells the largest error but not its place, so rtol cannot be allowed for."""
    is_integer, largest = golden.dtype.kind in "iub", difference.largest
    if is_integer:
        limit = float(judge.tolerance.lsb or 0)
        rule = f"integers within {limit:g}" if limit else "exact"
    else:
        limit = judge.tolerance.for_floats(golden.entry, golden.dtype)[0]
        rule = f"atol {limit:.3g}"
    lsb = largest if is_integer else None
    if largest is not None and largest <= limit:
        return dataclasses.replace(judge.acceptance(f"{rule}, on the board"), max_lsb=lsb)
    evidence = f"{difference.wrong} of {math.prod(golden.shape)} values differ" + (
        "." if largest is None else f", by up to {largest:{'d' if is_integer else '.3g'}}."
    )
    result = judge.refusal(f"{rule}, on the board", evidence)
    return dataclasses.replace(result, max_lsb=lsb, first_mismatch=_first(difference, golden))


def _first(difference: Difference, golden: RawFile) -> Mismatch:
    index = tuple(map(int, np.unravel_index(difference.first, golden.shape)))
    bits = difference.bits % (1 << golden.format.element_bits)
    if golden.packed and golden.dtype.kind == "i" and bits >= 8:
        bits |= 0xF0
    found = np.frombuffer(bits.to_bytes(golden.dtype.itemsize, "little"), golden.dtype)[0]
    side = Side.of_entry(golden.entry, golden.kind)
    return mismatch_of(index, side.offset_of(index), side.logical()[index], found)


def _diagnose(dump: Dump, golden: RawFile, crc: int, result: Result) -> Finding:
    """A cause is named if the golden, with that fault, has the CRC that the board found."""
    faults = itertools.chain(_faults(golden, result.axes), faulty_runs(dump, golden.entry.name))
    for faulty, cause, text in () if golden.packed else faults:
        if crc32_of(faulty) == crc:
            return Finding(cause, f"{result.evidence} {text}")
    return Finding(None, result.evidence)


def _faults(golden: RawFile, axes: str) -> Iterator[tuple[Array, Cause, str]]:
    values = golden.logical()
    yield np.zeros_like(values), "truncated", "It is all zeros, as if it had not been written."
    if values.dtype.kind in "iu":
        bits = values.view(f"u{values.itemsize}")
        top = bits.dtype.type(1 << golden.format.element_bits - 1)
        yield bits ^ top, "signedness", "It matches with every top bit flipped."
    if values.itemsize > 1:
        yield values.byteswap(), "byte_order", "It matches with each value's bytes reversed."
    if golden.layout is None and values.ndim <= _MOST_AXES:
        for order in itertools.permutations(range(values.ndim)):
            letters = "".join(axes[axis] for axis in order)
            yield values.transpose(order), "layout", f"It matches in the order {letters}."
