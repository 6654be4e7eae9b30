"""A failing tensor, with what hypotheses need to know about it."""

import dataclasses
import math
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.layout import pack
from tdq.arrays.metrics import LaidOut, measure_error
from tdq.arrays.quantize import Quantized
from tdq.comparison.sides import Side
from tdq.comparison.tolerances import reaches_sqnr
from tdq.store.entry import Entry

Origin = Literal["files", "dump", "board"]  # of the actual side; a board's is an imported dump
_FEWEST_VARIED = 8


@dataclasses.dataclass
class Case:
    entry: Entry
    golden: Side
    actual: Side
    atol: float
    rtol: float
    axes: str
    origin: Origin = "files"
    meaning: Quantized | None = None  # whose scales make reals of the actual integers
    least_sqnr: float | None = None  # if set, values match from this, and not one by one

    @cached_property
    def wanted(self) -> Array:
        return self.golden.logical()

    @cached_property
    def found(self) -> Array:
        return self.actual.logical() if self.meaning is None else self.meaning.dequantize()

    @cached_property
    def wrong(self) -> Array:
        return ~self.agree(self.wanted, self.found)

    @cached_property
    def limits(self) -> tuple[int, int]:
        """Of the golden's integers."""
        quantization, dtype = self.entry.record.quantization, self.golden.dtype
        bits = (
            quantization.scheme.bits if quantization and dtype.itemsize <= 2 else 8 * dtype.itemsize
        )
        lowest = -(1 << (bits - 1)) if dtype.name[0] == "i" else 0
        return lowest, lowest + (1 << bits) - 1

    @cached_property
    def _allowed(self) -> float:
        """How far one value may be off: with noise, three times its largest standard deviation."""
        if self.least_sqnr is None:
            return self.atol
        size = measure_error(self.wanted, np.broadcast_to(np.float32(0), self.wanted.shape)).rmse
        return max(self.atol, 3 * size * math.pow(10, -self.least_sqnr / 20))

    @property
    def is_varied(self) -> bool:
        """A few values, or one repeated, would come close to the golden's in some way by chance."""
        return self.found.size >= _FEWEST_VARIED and bool((self.found != self.found.flat[0]).any())

    @property
    def has_integers(self) -> bool:
        return self.golden.dtype.kind in "iu" and self.golden.dtype == self.actual.dtype

    def agree(self, wanted: Array, found: Array) -> Array:
        if wanted.dtype.kind in "iu" and wanted.dtype == found.dtype and not self.atol:
            return np.asarray(wanted == found)
        wide = np.result_type(
            np.float32, *(np.float32 if x.dtype.kind == "V" else x.dtype for x in (wanted, found))
        )
        close = np.isclose(
            found.astype(wide), wanted.astype(wide), self.rtol, self._allowed, equal_nan=True
        )
        return np.asarray(close)

    def matches(self, found: Array | LaidOut | Quantized, wanted: Array | None = None) -> bool:
        golden = self.wanted if wanted is None else wanted
        error = measure_error(golden, found, atol=self.atol, rtol=self.rtol)
        if self.least_sqnr is None:
            return not error.mismatches
        excused = 0 if self.meaning is None else self.entry.statistics.nonfinite
        return reaches_sqnr(error, self.least_sqnr, excused)

    def matches_read_as(self, **changes: Any) -> bool:
        """Whether the actual file matches, with other contents or in another layout."""
        side = dataclasses.replace(self.actual, shape=self.golden.shape, **changes)
        return side.fits and self.matches(
            side.in_place() if self.meaning is None else side.scaled_like(self.meaning)
        )

    def in_file_order(self, values: Array) -> Array:
        """Flat, in the order of the actual file, without its padding."""
        layout = self.actual.layout
        if layout is None:
            return values.reshape(-1)
        if layout.strides or layout.row_bytes or layout.size or layout.size_multiple > 1:
            layout = layout.unpadded()
        places = pack(
            np.arange(values.size).reshape(values.shape), dataclasses.replace(layout, fill=-1)
        ).reshape(-1)
        return np.asarray(values.reshape(-1)[places[places >= 0]])

    def sizes(self) -> str:
        needed = dataclasses.replace(self.actual, shape=self.golden.shape).size_in(
            self.actual.layout
        )
        unit, size = ("bytes", 1) if self.actual.is_raw else ("values", self.actual.dtype.itemsize)
        held = self.actual.contents.size // size
        kind = f"{'packed 4-bit' if self.actual.packed else self.actual.dtype} {self.golden.shape}"
        return f"It holds {held} {unit}, but {kind} needs {needed // size}."

    def is_beyond_chance(self, share: float, ways: float = 1) -> bool:
        """Whether scattered errors would hardly all fall in one of `ways` regions of this share."""
        return 0 < share < 1 and int(np.count_nonzero(self.wrong)) * math.log(share) + math.log(
            ways
        ) < math.log(1e-4)
