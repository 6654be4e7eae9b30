"""Names a cause only if undoing it makes a tensor match, or the errors lie where it predicts."""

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
