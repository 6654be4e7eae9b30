"""A node's attributes, which MXNet stores as text.

It remembers which ones were read, so that one that no operator understands cannot go unnoticed.
"""

import re
from collections.abc import Callable, Mapping

from tdq.errors import listed

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class Attributes:
    """Each getter takes MXNet's default, and without one the attribute is required."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = {key: text.strip() for key, text in texts.items() if text != "None"}
        self._read: set[str] = set()

    def __contains__(self, key: str) -> bool:
        return key in self._texts

    def integer(self, key: str, default: int | None = None) -> int:
        return self._get(key, default, _integer, "an integer")

    def positive(self, key: str, default: int | None = None) -> int:
        if (value := self.integer(key, default)) < 1:
            raise self.refusal(key, "a positive integer")
        return value

    def real(self, key: str, default: float | None = None) -> float:
        return self._get(key, default, float, "a number")

    def flag(self, key: str, default: bool = False) -> bool:
        return self._get(key, default, lambda text: _FLAGS[text.lower()], "True or False")

    def integers(self, key: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
        return self._get(key, default, lambda text: tuple(map(_integer, _items(text))), "integers")

    def bounds(self, key: str) -> list[int | None]:
        """A tuple that may hold None, as the ends of a slice do."""

        def parse(text: str) -> list[int | None]:
            return [None if item == "None" else _integer(item) for item in _items(text)]

        return self._get(key, [], parse, "integers or None")

    def spatial(self, key: str, rank: int, default: int) -> tuple[int, ...]:
        """One integer for each spatial axis, none of them below the default."""
        values = self.integers(key, ()) or (default,) * rank
        if len(values) != rank or min(values) < default:
            raise self.refusal(key, f"{rank} integers from {default} up")
        return values

    def choice(self, key: str, *allowed: str, default: str | None = None) -> str:
        value = self._get(key, default, str, "text")
        if value not in allowed:
            raise self.refusal(key, listed(allowed))
        return value

    def require_off(self, key: str) -> None:
        if self.flag(key):
            raise self.refusal(key, "False")

    def ignore(self, *keys: str) -> None:
        """Accept attributes that cannot change the result of inference."""
        self._read.update(keys)

    def check_all_read(self) -> None:
        if unread := [f"{k}={text}" for k, text in self._texts.items() if k not in self._read]:
            raise ValueError(f"tdq does not implement {listed(unread)}")

    def refusal(self, key: str, allowed: str) -> ValueError:
        return ValueError(f"tdq does not implement {key}={self._texts.get(key)}, only {allowed}")

    def _get[T](self, key: str, default: T | None, parse: Callable[[str], T], kind: str) -> T:
        self._read.add(key)
        if key not in self._texts:
            if default is None:
                raise ValueError(f"the attribute {key} is missing")
            return default
        try:
            return parse(self._texts[key])
        except ValueError, KeyError:
            raise self.refusal(key, kind) from None


def _integer(text: str) -> int:
    value = int(text.removesuffix("L"))  # Python 2 wrote its longs so
    if abs(value) >= 1 << 31:
        raise ValueError(text)
    return value


def _items(text: str) -> list[str]:
    inner = re.sub(r"^[(\[](.*)[)\]]$", r"\1", text).strip().removesuffix(",")
    return [item.strip() for item in inner.split(",")] if inner else []
