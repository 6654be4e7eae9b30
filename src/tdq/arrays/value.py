"""What the immutable descriptions (Scheme, Layout, TextFormat) have in common."""

import dataclasses
import operator
from typing import Any

from tdq.errors import flag


class Value:
    """A frozen dataclass that caches its C++ twin, which pickles and reprs leave out."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __repr__(self: Any) -> str:
        shown = (
            f"{field.name}={value!r}"
            for index, field in enumerate(dataclasses.fields(self))
            if (value := getattr(self, field.name)) != field.default or index == 0
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _settle(self, **values: Any) -> None:
        self.__dict__.update(values)

    def _settle_flags(self, *names: str) -> None:
        self._settle(**{name: flag(name, getattr(self, name)) for name in names})


def whole(name: str, value: Any, lowest: int | None = None, *, bits: int = 57) -> int:
    """`value` as an int that the core can take."""
    number = value if type(value) is int else _as_int(name, value)
    if lowest is not None and number < lowest:
        raise ValueError(f"{name} is {number}, but must be at least {lowest}")
    if number.bit_length() > bits:
        raise ValueError(f"{name} is {number}, which is out of range")
    return number


def small(name: str, value: Any) -> int | None:
    """An optional axis or count of digits."""
    return None if value is None else whole(name, value, bits=31)


def extents(shape: Any) -> tuple[int, ...]:
    items = shape if hasattr(shape, "__iter__") else (shape,)
    return tuple([whole("an extent of shape", extent, 0) for extent in items])


def _as_int(name: str, value: Any) -> int:
    is_single = not isinstance(value, bool) and getattr(value, "ndim", 0) == 0
    if not (is_single and hasattr(type(value), "__index__")):
        raise TypeError(f"{name} is {value!r}, but must be an integer")
    return operator.index(value)
