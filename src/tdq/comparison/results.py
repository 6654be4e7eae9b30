"""What a comparison finds."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tdq.arrays.convert import Array
from tdq.arrays.metrics import Error
from tdq.errors import as_path

Cause = Literal[
    "layout",
    "padding",
    "byte_order",
    "signedness",
    "scale",
    "zero_point",
    "rounding",
    "wraparound",
    "channel",
    "border",
    "shift",
    "truncated",
    "clamp",
    "bias",
    "quantization",
]


class Finding(NamedTuple):
    cause: Cause | None
    evidence: str


class Mismatch(NamedTuple):
    """`offset` is in bytes from the start of the actual file, if that is a raw one."""

    where: tuple[int, ...]
    offset: int | None
    golden: int | float
    actual: int | float
    golden_hex: str
    actual_hex: str

    def __str__(self) -> str:
        place = f"{self.where}" + (
            "" if self.offset is None else f", byte {self.offset} ({self.offset:#x})"
        )
        golden, actual = (
            f"{value:.9g}" if isinstance(value, float) else value
            for value in (self.golden, self.actual)
        )
        return (
            f"at {place}: golden {golden} ({self.golden_hex}), actual {actual} ({self.actual_hex})"
        )


@dataclass
class Result:
    """One tensor. `error` is None where the data could not be lined up with the golden."""

    name: str
    actual: str  # the file or tensor that it was compared with
    matched_by: str
    judged_by: str
    ok: bool
    error: Error | None = None
    own_error: Error | None = None  # of an integer layer alone, run on the other side's input
    allowed_error: float = 0.0  # between integers
    max_lsb: float | None = None
    first_mismatch: Mismatch | None = None
    inherited_from: str | None = None
    cause: Cause | None = None
    evidence: str = ""
    has_values: bool = True  # false where only scales or zero points were supplied
    axes: str = ""  # a letter for each axis, as the evidence names them
    # Where they differ: the golden and the actual values, and the diagnosis, made when asked for.
    arrays: Callable[[], tuple[Array, Array]] | None = field(
        default=None, repr=False, compare=False
    )
    diagnose: Callable[[], Finding] | None = field(default=None, repr=False, compare=False)

    @property
    def status(self) -> str:
        return "pass" if self.ok else "inherited" if self.inherited_from else "FAIL"


@dataclass
class Comparison:
    """`results` are in order of execution. `problems` say why the verdict fails, beside them."""

    results: list[Result]
    missing: list[str]
    unmatched: list[str]
    problems: list[str]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if not result.ok]

    @property
    def first_failure(self) -> Result | None:
        return next(iter(self.failures), None)

    @property
    def ok(self) -> bool:
        return not (self.problems or self.failures)

    @property
    def has_own_errors(self) -> bool:
        return any(result.own_error is not None for result in self.results)

    def __bool__(self) -> bool:
        return self.ok

    def verdict(self) -> list[str]:
        """The lines that every report leads with."""
        inherited = sum(result.inherited_from is not None for result in self.failures)
        wrong = f"{len(self.failures)} wrong" + (f" ({inherited} inherited)" if inherited else "")
        left = f"{len(self.missing)} missing, {len(self.unmatched)} unmatched"
        counts = f"{len(self.results)} compared, {wrong}, {left}"
        lines = [f"{'PASS' if self.ok else 'FAIL'}: {counts}"]
        if first := self.first_failure:
            lines.append(
                f"First failure: {first.name}"
                + (f" ({first.actual})" if first.actual != first.name else "")
            )
            lines.append(f"  Cause: {first.cause or 'unknown'}. {first.evidence}")
            if first.first_mismatch:
                lines.append(f"  First mismatch {first.first_mismatch}")
        return lines + self.problems

    def __str__(self) -> str:
        return "\n".join(self.verdict())

    def __repr__(self) -> str:
        return f"<Comparison {self.verdict()[0]}>"

    def save(
        self, path: str | os.PathLike[str], format: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Write a report: "json", "csv", "xml" (JUnit) or "html". By default the ending decides."""
        from tdq.comparison.reports.files import save

        save(self, as_path("path", path), format, overwrite)
