"""A comparison as JSON, CSV and JUnit XML."""

import csv
import io
from typing import Any
from xml.etree import ElementTree

import msgspec

from tdq.comparison.results import Comparison, Result
from tdq.errors import printable

_FIGURES = ("count", "mismatches", "max_error", "mean_error", "rmse", "cosine", "sqnr")
_OWN_FIGURES = ("mismatches", "sqnr")
_WORDS = (
    "name",
    "actual",
    "matched_by",
    "status",
    "judged_by",
    "cause",
    "evidence",
    "inherited_from",
)


def row_of(result: Result) -> dict[str, Any]:
    figures = {name: getattr(result.error, name, None) for name in _FIGURES}
    return {
        **{name: getattr(result, name) for name in _WORDS},
        **figures,
        "max_lsb": result.max_lsb,
        **{f"own_{name}": getattr(result.own_error, name, None) for name in _OWN_FIGURES},
    }


def as_json(comparison: Comparison) -> str:
    """An infinite SQNR, and any value that is not finite, is null."""
    first = comparison.first_failure
    rows = [
        {
            **row_of(result),
            "ok": result.ok,
            "first_mismatch": result.first_mismatch and result.first_mismatch._asdict(),
        }
        for result in comparison.results
    ]
    report = {
        "ok": comparison.ok,
        "first_failure": first and first.name,
        "problems": comparison.problems,
        "missing": comparison.missing,
        "unmatched": comparison.unmatched,
        "results": rows,
    }
    return msgspec.json.format(msgspec.json.encode(report), indent=2).decode() + "\n"


def as_csv(comparison: Comparison) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text,
        [
            *_WORDS,
            *_FIGURES,
            "max_lsb",
            *(f"own_{name}" for name in _OWN_FIGURES),
            "first_mismatch",
        ],
        lineterminator="\n",
    )
    writer.writeheader()
    rows = [
        {**row_of(result), "first_mismatch": str(result.first_mismatch or "")}
        for result in comparison.results
    ]
    rows += [{"name": name, "status": "missing"} for name in comparison.missing]
    rows += [{"actual": name, "status": "unmatched"} for name in comparison.unmatched]
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def as_junit(comparison: Comparison) -> str:
    counts = {
        "tests": len(comparison.results) + len(comparison.missing) + 1,
        "failures": len(comparison.failures) + bool(comparison.problems),
        "skipped": len(comparison.missing),
    }
    suite = ElementTree.Element(
        "testsuite", {key: str(count) for key, count in counts.items()}, name="tdq compare"
    )

    def add(name: str, outcome: str | None, message: str) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname="tdq", name=printable(name))
        if outcome:
            ElementTree.SubElement(case, outcome, message=printable(message))

    for result in comparison.results:
        why = (
            f"Inherited from {result.inherited_from}."
            if result.inherited_from
            else f"{result.cause or 'unknown'}: {result.evidence}"
        )
        add(
            result.name,
            None if result.ok else "failure",
            why + (f" First mismatch {result.first_mismatch}" if result.first_mismatch else ""),
        )
    for name in comparison.missing:
        add(name, "skipped", "not supplied")
    add(
        "all files and outputs are accounted for",
        "failure" if comparison.problems else None,
        " ".join(comparison.problems),
    )
    ElementTree.indent(suite)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(suite, "unicode") + "\n"
    )


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
