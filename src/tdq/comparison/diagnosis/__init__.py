"""Names a cause only if undoing it makes a tensor match, or the errors lie where it predicts."""

import dataclasses

import numpy as np

from tdq.comparison.diagnosis import arithmetic, arrangement, regions
from tdq.comparison.diagnosis.case import Case
from tdq.comparison.results import Finding

# Those that reproduce every value come before those that only place the errors.
_FOR_THE_RIGHT_SIZE = (
    arithmetic.signedness,
    arithmetic.rounding,
    arithmetic.multiplier_precision,
    arithmetic.wraparound,
    arrangement.byte_order,
    regions.swapped_channels,
    arrangement.layout,
    arithmetic.zero_point,
    arithmetic.scale,
    arrangement.shift,
    arrangement.stride,
    regions.unwritten_tail,
    regions.channels_or_border,
)
_FOR_ANOTHER_SIZE = (arrangement.short_file, arrangement.extra_bytes, arrangement.layout)
_LEAST_GAIN = 10.0  # in dB; fitting a factor or an offset to mere noise gains far less


def diagnose(case: Case) -> Finding:
    is_aligned = case.actual.fits and case.actual.shape == case.golden.shape
    with np.errstate(all="ignore"):
        if case.wanted.dtype.kind != "c":
            for hypothesis in _FOR_THE_RIGHT_SIZE if is_aligned else _FOR_ANOTHER_SIZE:
                if finding := hypothesis(case):
                    return finding
        if is_aligned:
            return Finding(
                None,
                f"{np.count_nonzero(case.wrong)} of {case.wanted.size} values differ, in no "
                "pattern that tdq knows.",
            )
    if case.actual.fits:
        return Finding(
            None, f"Its shape is {case.actual.shape}, but the golden's is {case.golden.shape}."
        )
    return Finding(None, f"{case.sizes()} No padding that tdq tried makes it match.")


def diagnose_in_noise(case: Case, sqnr: float, least_sqnr: float) -> Finding:
    """For values that were computed in integers, which no undoing makes equal to floats."""
    if not case.matches(case.found) and (exact := diagnose(case)).cause:
        return exact
    noisy = dataclasses.replace(case, least_sqnr=max(least_sqnr, sqnr + _LEAST_GAIN))
    cause, evidence = diagnose(noisy) if case.is_varied else (None, "")
    if cause is None:
        return Finding(
            None, f"Its SQNR is {sqnr:.1f} dB, with errors in no pattern that tdq knows."
        )
    return Finding(cause, f"{evidence} That holds but for noise.")
