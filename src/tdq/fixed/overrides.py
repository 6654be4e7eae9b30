"""An option that is one value for all layers, or a dict of values by pattern."""

from collections.abc import Mapping, Sequence

from tdq.errors import listed
from tdq.patterns import matches


class Overrides[T]:
    """The first pattern that matches a layer's op, name or output decides, and "*" comes last."""

    def __init__(self, option: str, given: T | Mapping[str, T], allowed: Sequence[T]) -> None:
        self._option = option
        self._values: dict[str, T] = dict(given) if isinstance(given, Mapping) else {"*": given}
        self._unused = set(self._values) - {"*"}
        for value in self._values.values():
            if value not in allowed:
                raise ValueError(f"{option} has {value!r}, but takes {listed(allowed)}")

    def values(self) -> list[T]:
        return list(self._values.values())

    def get(self, *labels: str, default: T) -> T:
        pattern = self._match(labels)
        return default if pattern is None else self._values[pattern]

    def required(self, *labels: str) -> T:
        pattern = self._match(labels)
        if pattern is None:
            raise ValueError(
                f"{self._option} says nothing of {labels[1]} ({labels[0]}): add one for all other "
                'layers, under "*"'
            )
        return self._values[pattern]

    def check_used(self) -> None:
        if self._unused:
            raise ValueError(
                f"{self._option} names {listed(sorted(self._unused))}, which is no layer's op, "
                "name or output"
            )

    def _match(self, labels: Sequence[str]) -> str | None:
        found = [
            pattern
            for pattern in sorted(self._values, key=lambda pattern: pattern == "*")
            if matches(pattern, labels)
        ]
        self._unused.difference_update(found)
        return found[0] if found else None
