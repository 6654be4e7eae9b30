"""Faults that change each value where it stands."""

import dataclasses
import itertools
import math

import numpy as np

from tdq.arrays.convert import Array, bytes_of
from tdq.arrays.quantize import Quantized, quantize
from tdq.arrays.scheme import RULES, Rounding
from tdq.comparison.diagnosis.case import Case
from tdq.comparison.results import Finding

_FEWEST_VALUES = 4  # a constant factor or offset fits fewer by chance


def signedness(case: Case) -> Finding | None:
    if (top := _flipped_bit(case)) is None:
        return None
    return Finding(
        "signedness",
        "Every value has its top bit flipped: one side is signed, and the other unsigned "
        f"with {top} added.",
    )


def _flipped_bit(case: Case) -> int | None:
    size = case.actual.dtype.itemsize
    unsigned, highest = f"u{size}", 1 << (8 * size - 1)
    if case.meaning is not None and not case.actual.packed and case.is_varied:
        flipped = case.actual.contents.view(unsigned) ^ highest
        return highest if case.matches_read_as(contents=bytes_of(flipped)) else None
    if case.has_integers:
        low, high = case.limits
        for top in {(high - low + 1) // 2, highest}:
            mask = np.array(2 * top - 1, unsigned)
            if (((case.found.view(unsigned) ^ case.wanted.view(unsigned)) & mask) == top).all():
                return top
    return None


def rounding(case: Case) -> Finding | None:
    meaning = _meaning_of_golden(case)
    how = None if meaning is None else rounding_that_gives(case.found, case.entry.array, meaning)
    if how is None:
        return None
    option = repr(how.rule) if how == Rounding(how.rule) else f"tdq.{how!r}"
    return Finding("rounding", f"{says_of(how)}: dump with rounding={option}.")


def rounding_that_gives(found: Array, reals: Array, meaning: Quantized) -> Rounding | None:
    for first, reciprocal, rule in itertools.product((False, True), (False, True), RULES):
        how = Rounding(rule, reciprocal, first)
        scheme = dataclasses.replace(
            meaning.scheme, rounding=how, packed=False, nonfinite="saturate"
        )
        made = quantize(reals, scheme, scale=meaning.scale, zero_point=meaning.zero_point)
        if np.array_equal(made.data, found):
            return how
    return None


def says_of(how: Rounding) -> str:
    extras = ", multiplying by 1/scale" * how.reciprocal
    extras += ", adding the zero point first" * how.zero_point_first
    return f"Rounding {how.rule}{extras} reproduces every value"


def multiplier_precision(case: Case) -> Finding | None:
    if not (case.has_integers and case.entry.name.endswith(":multiplier")):
        return None
    if not np.allclose(case.found, case.wanted, rtol=2.0**-22, atol=0):
        return None
    return Finding(
        "rounding",
        "The multipliers agree to 22 bits: one side works factors out in float32, as the "
        "arithmetic float32 does, and the other in float64.",
    )


def wraparound(case: Case) -> Finding | None:
    if not case.has_integers:
        return None
    for narrow in (np.int8, np.uint8, np.int16, np.uint16, np.int32):
        if np.dtype(narrow).itemsize < case.wanted.itemsize and np.array_equal(
            case.wanted.astype(narrow), case.found
        ):
            return Finding(
                "wraparound", f"Every value equals the golden wrapped to {np.dtype(narrow)}."
            )
    low, high = case.limits
    is_saturated = (case.wanted == low) | (case.wanted == high)
    if (case.wrong & ~is_saturated).any() or not case.is_beyond_chance(float(is_saturated.mean())):
        return None
    jumps = np.abs(case.found[case.wrong].astype(np.float64) - case.wanted[case.wrong])
    if np.median(jumps) < (high - low) / 4:
        return None
    return Finding(
        "wraparound",
        f"All {jumps.size} errors are where the golden saturates, and jump across the range: "
        "results wrap instead of saturating.",
    )


def zero_point(case: Case) -> Finding | None:
    wanted, found = _usable(case)
    if wanted.size < _FEWEST_VALUES or not (np.ptp(wanted) and np.ptp(found)):
        return None
    offset = float(np.median(found - wanted))
    if abs(offset) <= 2 * case.atol or not case.matches(
        case.found, _saturated(case, case.wanted.astype(np.float64) + offset)
    ):
        return None
    return Finding(
        "zero_point", f"Every value is the golden {offset:+.7g}: check the zero point or the bias."
    )


def scale(case: Case) -> Finding | None:
    wanted, found = _usable(case)
    if np.count_nonzero(found) < _FEWEST_VALUES or not (wanted.any() and np.ptp(found)):
        return None
    fitted = float(wanted @ found / (wanted @ wanted))
    power = round(math.log2(abs(fitted))) if fitted and math.isfinite(fitted) else 0
    for factor in (math.copysign(2.0**power, fitted), fitted):
        predicted = _saturated(case, case.wanted.astype(np.float64) * factor)
        if case.has_integers:  # both sides were rounded, and a shift rounds down
            allowed = 1 + abs(factor) / 2
            fits = (
                np.abs(predicted - case.found).max() <= allowed
                and np.abs(wanted * (factor - 1)).max() > 2 * allowed
            )
        else:
            fits = case.matches(case.found.astype(np.float64) / factor) or case.matches(
                case.found, predicted
            )
        if fits and factor not in (0, 1):
            shift = (
                f" (2^{power}): check a shift"
                if abs(factor) == 2.0**power and power
                else ": check the scale"
            )
            return Finding("scale", f"Every value is the golden times {factor:.6g}{shift}.")
    return None


def _meaning_of_golden(case: Case) -> Quantized | None:
    """Set where the golden integers were made from floats that were kept."""
    files = case.entry.record.files
    return (
        case.entry.quantized
        if case.has_integers and "values" in files and "quantized" in files
        else None
    )


def _usable(case: Case) -> tuple[Array, Array]:
    """The pairs that say something of a factor or an offset: finite, and not saturated."""
    wanted, found = (values.astype(np.float64).ravel() for values in (case.wanted, case.found))
    keep = np.isfinite(found) & (np.abs(wanted) < 1e37)
    if case.has_integers:
        keep &= (found > case.limits[0]) & (found < case.limits[1])
    return wanted[keep], found[keep]


def _saturated(case: Case, values: Array) -> Array:
    return np.clip(values, *case.limits) if case.has_integers else values
