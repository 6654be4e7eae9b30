"""Finds the lines of the C checker in whatever a terminal program saved."""

import re
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tdq.errors import check_real_file
from tdq.reading import Limit

_LIMIT = Limit("a serial log", 256)
_IF_A_TENSOR = "It is named like no golden file: if it is a tensor, say which with tensor=."
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,32}[A-Za-z]")
# Lines mean the same without these, so it does not matter how they were ended or wrapped.
_BLANKS = bytes(range(33))
_ENDS = re.compile(rb"tdq:(?:MATCH|DIFFER)"), re.compile(rb"failed=\d{1,10}sum=")
_LINE = re.compile(
    rb"(?P<summed>tdq:(?P<verdict>MATCH|DIFFER)(?P<file>[\w./~-]{1,267}?)golden=(?P<tag>[0-9a-f]{8})"
    rb"(?:crc=(?P<crc>[0-9a-f]{8})|size=(?P<size>\d{1,20}))"
    rb"(?:wrong=(?P<wrong>\d{1,20})first=(?P<first>\d{1,20})value=(?P<value>[0-9a-f]{1,32}))?"
    rb"(?:lsb=(?P<lsb>\d{1,10})|max=(?P<max>[0-9a-f]{8}))?"
    rb"n=(?P<n>\d{1,10})failed=(?P<failed>\d{1,10}))sum=(?P<sum>[0-9a-f]{8})"
)


class Difference(NamedTuple):
    """What a check by bytes found. `first` counts in logical order, and `bits` lie there."""

    wrong: int
    first: int
    bits: int
    largest: float | None


class Check(NamedTuple):
    """One line. It has a `crc`, or else the wrong `size` that was given."""

    file: str
    tag: int
    matched: bool
    crc: int | None
    size: int | None
    difference: Difference | None
    number: int
    failures: int


@dataclass
class Log:
    """`checks` has those of the last run, and the failures of runs before it."""

    checks: list[Check] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_log(path: Path) -> Log:
    """Any file that is named like none of the golden's comes here."""
    try:
        _LIMIT.check(path)
    except ValueError as error:
        error.add_note(_IF_A_TENSOR)
        raise
    check_real_file(path)
    text = path.read_bytes()
    text = _COLOUR.sub(b"", text.replace(b"\0", b"")).translate(None, _BLANKS)
    reader = _Reader()
    done = 0
    for line in _LINE.finditer(text):
        if zlib.crc32(line["summed"]) == int(line["sum"], 16):
            reader.add(_check_of(line), _garbled(text, done, line.start()))
            done = line.end()
    log = reader.finish(_garbled(text, done, len(text)))
    if not (log.checks or log.problems):
        raise ValueError(f"{path} has no line of the checker. {_IF_A_TENSOR}")
    return log


def _garbled(text: bytes, start: int, stop: int) -> int:
    """How many lines have left their beginning or their end here."""
    return max(sum(1 for _ in end.finditer(text, start, stop)) for end in _ENDS)


class _Reader:
    """Follows the checker's counts, which tell whether a line that was lost had failed."""

    def __init__(self) -> None:
        self._last: Check | None = None
        self._run: dict[tuple[object, ...], Check] = {}
        self._files: set[str] = set()
        self._earlier_failures: dict[tuple[object, ...], Check] = {}
        self._lost_failures: list[str] = []
        self._unknown = 0

    def add(self, check: Check, garbled_before: int) -> None:
        if check == self._last and not garbled_before:  # echoed
            return
        number, failures = (self._last.number, self._last.failures) if self._last else (0, 0)
        if check.number <= number:  # another checker, or the board has started again
            number = failures = 0
            if check.file in self._files:
                self._end_run()
        if check.failures - failures > (not check.matched):
            self._lost_failures.append(check.file)
        self._unknown += max(garbled_before - (check.number - number - 1), 0)
        self._last = check
        self._run.setdefault(check[:-2], check)
        self._files.add(check.file)

    def finish(self, garbled_after: int) -> Log:
        log = Log([*self._earlier_failures.values(), *self._run.values()])
        if self._lost_failures:
            log.problems.append(
                f"The board counted a failure before {self._lost_failures[0]}, whose line is lost "
                "or garbled: capture the log again."
            )
        if unknown := self._unknown + garbled_after:
            log.problems.append(
                f"Garbled lines hide the result of {unknown} of the checks: capture the log again."
            )
        return log

    def _end_run(self) -> None:
        """What an earlier run got right must not cover for one that stopped short."""
        failed = {key: check for key, check in self._run.items() if not check.matched}
        self._earlier_failures |= failed
        self._run, self._files = {}, set()


def _check_of(line: re.Match[bytes]) -> Check:
    difference = None
    if line["wrong"]:
        largest: float | None = line["lsb"] and int(line["lsb"])  # type: ignore[assignment]
        if line["max"]:
            [largest] = struct.unpack(">f", bytes.fromhex(line["max"].decode()))
        difference = Difference(
            int(line["wrong"]), int(line["first"]), int(line["value"], 16), largest
        )
    return Check(
        line["file"].decode(),
        int(line["tag"], 16),
        line["verdict"] == b"MATCH",
        int(line["crc"], 16) if line["crc"] else None,
        int(line["size"]) if line["size"] else None,
        difference,
        int(line["n"]),
        int(line["failed"]),
    )
