"""A failing tensor, with what hypotheses need to know about it."""

import dataclasses
import math
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.layout import pack
from tdq.arrays.metrics import measure_error
from tdq.comparison.sides import Side
from tdq.store.entry import Entry

Origin = Literal["files", "dump", "board"]  # of the actual side; a board's is an imported dump


@dataclasses.dataclass
class Case:
    entry: Entry
    golden: Side
    actual: Side
    atol: float
    rtol: float
    axes: str
    origin: Origin = "files"

    @cached_property
    def wanted(self) -> Array:
        return self.golden.logical()

    @cached_property
    def found(self) -> Array:
        return self.actual.logical()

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
            found.astype(wide), wanted.astype(wide), self.rtol, self.atol, equal_nan=True
        )
        return np.asarray(close)

    def matches(self, found: Array, wanted: Array | None = None) -> bool:
        golden = self.wanted if wanted is None else wanted
        return not measure_error(golden, found, atol=self.atol, rtol=self.rtol).mismatches

    def matches_read_as(self, **changes: Any) -> bool:
        """Whether the actual file matches, with other contents or in another layout."""
        side = dataclasses.replace(self.actual, shape=self.golden.shape, **changes)
        return (
            side.fits
            and not measure_error(
                self.wanted, side.in_place(), atol=self.atol, rtol=self.rtol
            ).mismatches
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
