"""From the results of single tensors to what a comparison says as a whole."""

from collections.abc import Iterable

from tdq.comparison.inheritance import mark_inherited
from tdq.comparison.replaying import replay_failures
from tdq.comparison.results import Comparison, Result
from tdq.errors import listed
from tdq.progress import progress
from tdq.store.manifest import Record
from tdq.store.reader import Dump

# Failures are diagnosed in order, and after this many the rest add nothing but time.
_MOST_DIAGNOSES = 20


def gathered(results: Iterable[Result], count: int) -> dict[str, Result]:
    """One result a tensor: the first of its files that fails, or else the first with values."""
    by_name: dict[str, Result] = {}
    with progress("tensors", count) as step:
        for result in results:
            rivals = (by_name.get(result.name, result), result)
            by_name[result.name] = min(rivals, key=lambda rival: (rival.ok, not rival.has_values))
            step()
    return by_name


def conclude(
    golden: Dump,
    results: dict[str, Result],
    unmatched: list[str],
    *,
    partial: bool,
    strays_fail: bool = True,
) -> Comparison:
    records = [*golden.weights.records, *golden.activations.records]
    names = dict.fromkeys(record.name for record in records)
    ordered = [results[name] for name in names if name in results]
    replay_failures(golden, results, mark_inherited(records, results))
    own_faults = [result for result in ordered if result.status == "FAIL"]
    for result in own_faults[:_MOST_DIAGNOSES]:
        if result.diagnose is not None:
            result.cause, result.evidence = result.diagnose()
    measured = {name for name, result in results.items() if result.has_values or not result.ok}
    problems = []
    if not measured:
        problems.append(
            "Nothing was compared: name files like the golden's, give a mapping or a log with "
            "lines of the checker, or run tdq import on a vendor's files."
        )
    if unmatched and strays_fail:
        problems.append(f"No golden tensor matches {listed(unmatched)}.")
    if results and not partial and (absent := _absent_outputs(records, measured)):
        problems.append(missing_outputs(absent))
    return Comparison(ordered, [name for name in names if name not in results], unmatched, problems)


def missing_outputs(names: list[str]) -> str:
    return (
        f"The model's outputs are missing: {listed(names)}. If that is intended, pass partial=True."
    )


def _absent_outputs(records: list[Record], measured: set[str]) -> list[str]:
    """An output counts under any of its names: those of the tensors that it was passed on from.

    The model's inputs and weights are none of them, even where they happen to be equal.
    """
    by_name = {record.name: record for record in records}

    def is_present(record: Record) -> bool:
        waiting, seen = [record], {record.name}
        while waiting:
            twin = waiting.pop()
            if twin.name in measured:
                return True
            fresh = [by_name[name] for name in twin.sources if name in by_name and name not in seen]
            seen.update(source.name for source in fresh)
            waiting += [source for source in fresh if source.hash == record.hash and source.sources]
        return False

    return [record.name for record in records if record.final and not is_present(record)]
