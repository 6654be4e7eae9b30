"""From a tensor's statistics to the range that its integers should cover."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array
from tdq.arrays.scheme import Scheme
from tdq.errors import flag
from tdq.fixed.statistics import Statistic
from tdq.store.calibration import Method, TensorRange

_CANDIDATES = 256  # clips to try for each sign


@dataclass(frozen=True)
class Chooser:
    method: Method
    symmetric: bool
    percentile: float = 99.999
    bits: int = 8

    @classmethod
    def of(cls, method: Method, symmetric: bool, **settings: Any) -> Chooser:
        """Settings that are None keep their defaults."""
        given = {name: value for name, value in settings.items() if value is not None}
        chooser = cls(method, flag("symmetric", symmetric), **given)
        if unused := given.keys() - chooser.settings().keys():
            raise ValueError(
                f"{min(unused)} is not a setting of {method}: name its method, or leave it out"
            )
        return chooser

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise ValueError(f"method is {self.method!r}, but must be minmax, percentile or mse")
        if not 50 < self.percentile <= 100:
            raise ValueError(f"percentile is {self.percentile}, but must be above 50, up to 100")
        Scheme(self.bits)

    def settings(self) -> dict[str, float | int | bool]:
        if self.method == "minmax":
            return {"symmetric": True} if self.symmetric else {}
        own = (
            {"percentile": self.percentile} if self.method == "percentile" else {"bits": self.bits}
        )
        return {**own, "symmetric": self.symmetric}

    def choose(self, statistic: Statistic) -> TensorRange:
        seen = statistic if isinstance(statistic, _core.Range) else statistic.range
        nonfinite = seen.nans + seen.positive_infinities + seen.negative_infinities
        if seen.min > seen.max:
            return TensorRange(0.0, 0.0, nonfinite=nonfinite)
        low, high = seen.min, seen.max
        if isinstance(statistic, _core.Histogram):
            sides = _Side(statistic, True, -seen.min), _Side(statistic, False, seen.max)
            pick = self._by_percentile if self.method == "percentile" else self._by_error
            below, above = pick(*sides)
            low, high = max(-below, low) if low < 0 else low, min(above, high) if high > 0 else high
            low, high = min(low, high), max(low, high)
        low, high, least, most = (
            float(str(np.float32(value + 0.0))) for value in (low, high, seen.min, seen.max)
        )
        return TensorRange(low, high, least, most, nonfinite)

    def _by_percentile(self, negative: _Side, positive: _Side) -> tuple[float, float]:
        """The narrowest edges that leave out no more than the share that may be."""
        spare = (negative.count + positive.count) * (100 - self.percentile) / 100
        if self.symmetric:
            clips = np.union1d(negative.edges, positive.edges)
            clip = clips[np.argmax(negative.beyond(clips) + positive.beyond(clips) <= spare)]
            return clip, clip
        below, above = (
            side.edges[np.argmax(side.beyond(side.edges) <= spare / 2)]
            for side in (negative, positive)
        )
        return below, above

    def _by_error(self, negative: _Side, positive: _Side) -> tuple[float, float]:
        steps = 2**self.bits - 1
        if self.symmetric:
            below = above = np.union1d(negative.candidates(), positive.candidates())
            step = 2 * above / (steps - 1)
        else:
            below, above = negative.candidates()[:, None], positive.candidates()
            step = (below + above) / steps
        errors = negative.squared_error(below, step) + positive.squared_error(above, step)
        below, above = (np.broadcast_to(clips, errors.shape) for clips in (below, above))
        return below.flat[errors.argmin()], above.flat[errors.argmin()]


class _Side:
    """The magnitudes of one sign, each taken to lie in the middle of its bin."""

    def __init__(self, histogram: _core.Histogram, is_negative: bool, peak: float) -> None:
        edges, counts = histogram.bins(is_negative)
        self.edges = np.minimum(edges, max(peak, 0.0))
        self.count = int(counts.sum())
        self._middles = np.r_[0, self.edges[1:-1] + self.edges[2:]] / 2
        self._sums = [np.r_[0, np.cumsum(counts * self._middles**power)] for power in range(3)]

    def beyond(self, clips: Array) -> Array:
        """How many may exceed each clip."""
        inside = self._sums[0][np.searchsorted(self.edges[1:], clips, "right")]
        return np.asarray(self.count - inside)

    def candidates(self) -> Array:
        """Close together near the peak, and reaching far below it for the sake of outliers."""
        peak = self.edges[-1]
        return np.asarray(np.unique(peak * np.linspace(0, 1, _CANDIDATES + 1)[1:] ** 2))

    def squared_error(self, clip: Array, step: Array) -> Array:
        """What is under half a step becomes 0, what passes the clip is cut, and the rest round."""
        count, total, energy = self._sums
        kept = np.searchsorted(self._middles, clip, "right")
        zeroed = np.minimum(np.searchsorted(self._middles, step / 2), kept)
        cut = [sums[-1] - sums[kept] for sums in (count, total, energy)]
        cutting = cut[2] - 2 * clip * cut[1] + clip**2 * cut[0]
        return np.asarray(energy[zeroed] + (count[kept] - count[zeroed]) * step**2 / 12 + cutting)
