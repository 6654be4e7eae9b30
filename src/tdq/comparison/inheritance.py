"""Tells which failures only follow from earlier ones."""

import re
from collections.abc import Iterator, Mapping

from tdq.comparison.results import Result
from tdq.store.manifest import Record

_CALL = re.compile(r"#\d+")


def mark_inherited(records: list[Record], results: Mapping[str, Result]) -> dict[str, str]:
    """An error flows along edges, also through what was not compared, until a tensor passes.

    Returns where the error began, for each tensor that is wrong or was made from a wrong one.
    """
    origins: dict[str, str] = {}
    for record, sources in _edges(records):
        result = results.get(record.name)
        origin = next((origins[source] for source in sources if source in origins), None)
        if result is not None and not result.ok:
            result.inherited_from = origin
            origins[record.name] = origin or record.name
        elif origin and (result is None or not result.has_values):
            origins[record.name] = origin
    return origins


def _edges(records: list[Record]) -> Iterator[tuple[Record, tuple[str, ...]]]:
    """A dump has no edges through the user's code between stages.

    A stage's input is taken to come from the input or output of another stage that it equals, or
    else from the last outputs of the stages before it.
    """
    ends: dict[str, str] = {}  # by hash
    outputs: dict[str, dict[str, str]] = {}  # by stage, and by name without a call's number
    for record in records:
        stage, is_staged, own_name = record.name.partition("/")
        # In torch, each module has inputs. The model's own are those without a module's name.
        is_outermost = not record.op or _CALL.sub("", own_name).startswith(":")
        is_input = record.role == "input" and is_outermost and not record.sources
        sources = record.sources
        if is_input and is_staged:
            others = (names.values() for other, names in outputs.items() if other != stage)
            twin = ends.get(record.hash)
            sources = (twin,) if twin else tuple(name for names in others for name in names)
        yield record, sources
        if is_input or record.final:
            ends[record.hash] = record.name
        if record.final and is_staged:
            outputs.setdefault(stage, {})[_CALL.sub("", record.name)] = record.name
