"""How close is close enough."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdq.arrays.metrics import Error
from tdq.patterns import matches
from tdq.store.entry import Entry

# A share of the value plus the same share of the tensor's largest magnitude. Sums in another order
# and folded BatchNorms stay below these.
_SHARES = {
    "float64": 1e-10,
    "float32": 5e-5,
    "complex128": 1e-10,
    "complex64": 5e-5,
    "float16": 4e-3,
    "bfloat16": 3e-2,
}
_SMALLEST_MASK = 9e3  # attention masks of -1e4 or -1e9 say nothing of the other values' range
DEFAULT_SQNR = 20.0


@dataclass(frozen=True)
class Tolerance:
    """Floats match within `atol + rtol * abs(golden)`, integers within `lsb`, and floats against
    quantized values from `sqnr` dB. What is None keeps its default."""

    atol: float | None = None
    rtol: float | None = None
    lsb: int | None = None
    sqnr: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (np.isfinite(value) and (value >= 0 or name == "sqnr")):
                raise ValueError(f"{name} is {value}, but must be a finite number, 0 or more")

    @property
    def is_given_for_floats(self) -> bool:
        return self.atol is not None or self.rtol is not None

    def for_floats(self, entry: Entry, *dtypes: np.dtype[Any]) -> tuple[float, float]:
        """Giving one of atol and rtol sets the other to 0."""
        if self.is_given_for_floats:
            return self.atol or 0.0, self.rtol or 0.0
        share = max(_SHARES.get(dtype.type.__name__, 0.0) for dtype in dtypes)
        low, high = abs(entry.statistics.min or 0), abs(entry.statistics.max or 0)
        is_masked = low >= _SMALLEST_MASK and low > 4 * high and (entry.statistics.min or 0) < 0
        return share * (high if is_masked else max(low, high)), share


class Tolerances:
    def __init__(self, overall: Tolerance, by_pattern: Mapping[str, Tolerance]) -> None:
        if not all(isinstance(tolerance, Tolerance) for tolerance in by_pattern.values()):
            raise TypeError("tolerances must be a dict from name pattern to tdq.Tolerance")
        self._overall = overall
        self._by_pattern = by_pattern

    def unused(self, entries: Iterable[Entry]) -> list[str]:
        labels = [label for entry in entries for label in entry.labels]
        return [pattern for pattern in self._by_pattern if not matches(pattern, labels)]

    def of(self, entry: Entry) -> Tolerance:
        for pattern, own in self._by_pattern.items():
            if matches(pattern, entry.labels):
                return dataclasses.replace(
                    self._overall,
                    **{name: value for name, value in vars(own).items() if value is not None},
                )
        return self._overall


def reaches_sqnr(error: Error, least: float, excused: int = 0) -> bool:
    """An SQNR is of the finite values, so no more than `excused` others may differ."""
    return error.sqnr >= least and error.nonfinite_mismatches <= excused
