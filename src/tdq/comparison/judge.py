"""Decides whether one tensor matches its golden."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from tdq.arrays.convert import Array, is_integer
from tdq.arrays.metrics import Error, measure_error
from tdq.arrays.quantize import Quantized, quantize
from tdq.comparison.diagnosis import diagnose, diagnose_in_noise
from tdq.comparison.diagnosis.case import Case, Origin
from tdq.comparison.results import Finding, Mismatch, Result
from tdq.comparison.sides import Side
from tdq.comparison.tolerances import DEFAULT_SQNR, Tolerance, reaches_sqnr
from tdq.store.entry import Entry

# What a board's tools lose in printing a value with 9 decimals, and a scale with 6 digits.
_PRINTED_DECIMAL, _PRINTED_SCALE = 1e-9, 1e-5


@dataclasses.dataclass(frozen=True)
class Judge:
    """For one golden tensor and whatever was supplied for it."""

    entry: Entry
    actual_name: str
    matched_by: str
    tolerance: Tolerance
    axes: str  # a letter for each axis
    origin: Origin = "files"

    def values(self, golden: Side, actual: Side) -> Result:
        """Integers exactly, and floats within a tolerance."""
        if golden.is_integer and actual.is_integer:
            atol, rtol = float(self.tolerance.lsb or 0), 0.0
            rule = f"integers within {atol:g}" if atol else "exact"
        else:
            atol, rtol = self.tolerance.for_floats(self.entry, golden.dtype, actual.dtype)
            rule = f"atol {atol:.3g}, rtol {rtol:.3g}"
        explain = partial(self._diagnose, golden, actual, atol, rtol)
        if golden.shape != actual.shape or not actual.fits:
            return self._result(rule, False, diagnose=explain)
        error = measure_error(golden.in_place(), actual.in_place(), atol=atol, rtol=rtol)
        lsb = error.max_error if golden.is_integer else None
        if error.mismatches:
            result = self._failure(rule, error, lsb, golden, actual, explain)
        else:
            result = self._result(rule, True, error=error, max_lsb=lsb)
            # An outlier can lift the default tolerance of floats above all the other values.
            if rtol and error.sqnr < DEFAULT_SQNR and not self.tolerance.is_given_for_floats:
                return self._by_sqnr(golden, actual, result, error)
        if lsb:
            result.allowed_error, result.arrays = atol, lambda: (golden.logical(), actual.logical())
        return result

    def dequantized(self, golden: Side, actual: Side) -> Result:
        """Floats that were computed in integers, by SQNR unless a tolerance of floats is given."""
        result = self.values(golden, actual)
        if result.error is None or self.tolerance.is_given_for_floats:
            return result
        return self._by_sqnr(golden, actual, result, result.error)

    def scales(self, what: str, golden: Array, actual: Array) -> Result:
        """Scales or zero points, exactly."""
        rule = f"{what}s exact"
        if golden.size != actual.size:
            return self.refusal(
                rule, f"There are {actual.size} {what}s, but the golden has {golden.size}."
            )
        wanted, found = golden.ravel(), actual.ravel()
        wrong = np.flatnonzero(wanted != found)
        if not wrong.size:
            return self._result(rule, True, has_values=False)
        first = wrong[0]
        with np.errstate(all="ignore"):
            change = (
                f"{found[first] / wanted[first]:.7g} times"
                if what == "scale"
                else f"{found[first] - wanted[first]:+} from"
            )
        evidence = (
            f"{wrong.size} of {wanted.size} {what}s differ: number {first} is {found[first]!s}, "
            f"{change} the golden's {wanted[first]!s}."
        )
        if self.origin == "board" and np.allclose(found, wanted, _PRINTED_SCALE, 0):
            evidence += " They agree to the digits that a board prints: import it with --golden."
        return self._result(rule, False, cause=what.replace(" ", "_"), evidence=evidence)

    def mixed(
        self, floats: Side, integers: Side, meaning: Quantized, *, floats_are_golden: bool
    ) -> Result:
        """Floats against quantized values, by SQNR."""
        golden, actual = (floats, integers) if floats_are_golden else (integers, floats)
        if golden.shape != actual.shape or not actual.fits:
            return self.refusal(
                "SQNR",
                f"It holds {actual.contents.size} bytes of {actual.dtype} {actual.shape}, but the "
                f"golden is {golden.shape}.",
            )
        is_board = self.origin == "board" and self.tolerance.sqnr is None
        if is_board and not floats_are_golden and is_integer(self.entry.dtype):
            return self._scaled(meaning, floats)
        step = float(np.max(meaning.scale, initial=0))
        sides = [floats.in_place(), meaning]
        error = measure_error(*(sides if floats_are_golden else sides[::-1]), atol=step)
        least = self.tolerance.sqnr
        if least is None:
            least = (
                DEFAULT_SQNR
                if error.sqnr >= DEFAULT_SQNR
                else min(DEFAULT_SQNR, _fair_sqnr(floats, meaning))
            )
        rule = f"SQNR from {least:.3g} dB"
        lsb = error.max_error / step if step and not np.ndim(meaning.scale) else None
        # Integers cannot hold the golden's masks and NaNs.
        excused = self.entry.statistics.nonfinite if floats_are_golden else 0
        if reaches_sqnr(error, least, excused):
            return self._result(rule, True, error=error, max_lsb=lsb)
        reals = Side.of_array(meaning.dequantize())
        if floats_are_golden:
            golden, actual, case = floats, reals, self._case(floats, integers, step, 0.0, meaning)
        else:
            golden, actual, case = reals, floats, self._case(reals, floats, step, 0.0)
        explain = partial(diagnose_in_noise, case, error.sqnr, least)
        return self._failure(rule, error, lsb, golden, actual, explain)

    def refusal(self, rule: str, evidence: str) -> Result:
        return self._result(rule, False, evidence=evidence)

    def acceptance(self, rule: str) -> Result:
        return self._result(rule, True)

    def _by_sqnr(self, golden: Side, actual: Side, result: Result, error: Error) -> Result:
        """In place of the verdict of `result`."""
        limits = self.tolerance
        least = DEFAULT_SQNR if limits.sqnr is None else limits.sqnr
        rule = f"SQNR from {least:.3g} dB"
        if reaches_sqnr(error, least):
            return self._result(rule, True, error=error)
        case = self._case(
            golden, actual, *limits.for_floats(self.entry, golden.dtype, actual.dtype)
        )
        return dataclasses.replace(
            result,
            judged_by=rule,
            ok=False,
            diagnose=partial(diagnose_in_noise, case, error.sqnr, least),
            arrays=lambda: (golden.logical(), actual.logical()),
        )

    def _scaled(self, golden: Quantized, actual: Side) -> Result:
        """A board's floats must stand for the very integers of an integer golden."""
        steps, lsb = np.ravel(golden.scale).tolist(), self.tolerance.lsb or 0
        atol = lsb * max(steps) + max(min(steps) / 2, _PRINTED_DECIMAL)
        judge = dataclasses.replace(self, tolerance=Tolerance(atol, _PRINTED_SCALE))
        result = judge.values(Side.of_array(golden.dequantize()), actual)
        return dataclasses.replace(result, judged_by=f"integers within {lsb:g}, dequantized")

    def _result(self, rule: str, ok: bool, **facts: Any) -> Result:
        return Result(
            self.entry.name, self.actual_name, self.matched_by, rule, ok, axes=self.axes, **facts
        )

    def _failure(
        self,
        rule: str,
        error: Error,
        lsb: float | None,
        golden: Side,
        actual: Side,
        explain: partial[Finding],
    ) -> Result:
        mismatch = None
        if error.first_mismatch is not None:
            index = error.first_mismatch[: len(golden.shape)]
            wanted, found = (side.logical()[index] for side in (golden, actual))
            mismatch = mismatch_of(index, actual.offset_of(index), wanted, found)
        return self._result(
            rule,
            False,
            error=error,
            max_lsb=lsb,
            first_mismatch=mismatch,
            diagnose=explain,
            arrays=lambda: (golden.logical(), actual.logical()),
        )

    def _diagnose(self, golden: Side, actual: Side, atol: float, rtol: float) -> Finding:
        return diagnose(self._case(golden, actual, atol, rtol))

    def _case(
        self, golden: Side, actual: Side, atol: float, rtol: float, meaning: Quantized | None = None
    ) -> Case:
        return Case(self.entry, golden, actual, atol, rtol, self.axes, self.origin, meaning)


def mismatch_of(index: tuple[int, ...], offset: int | None, wanted: Any, found: Any) -> Mismatch:
    return Mismatch(index, offset, _number(wanted), _number(found), _hex(wanted), _hex(found))


def _fair_sqnr(floats: Side, meaning: Quantized) -> float:
    """A little below what as many bits allow. The other side's scale has no say."""
    values = floats.logical()
    best = measure_error(
        values, quantize(values, dataclasses.replace(meaning.scheme, nonfinite="saturate"))
    ).sqnr
    return best - min(1.0, abs(best) / 2)  # all zeros would reach 0 dB


def _number(value: Any) -> int | float:
    return int(value) if is_integer(value.dtype) else float(np.real(value))


def _hex(value: Any) -> str:
    return "0x" + np.asarray(value).tobytes()[::-1].hex()
