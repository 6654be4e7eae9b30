"""The shell-style patterns by which users pick tensors and layers."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

type Patterns = str | Iterable[str] | None


def as_patterns(given: Patterns) -> tuple[str, ...]:
    if given is None:
        return ()
    patterns = (given,) if isinstance(given, str) or not isinstance(given, Iterable) else (*given,)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError(f'a pattern is text, such as "Conv2d" or "layer1.*", not {given!r}')
    return patterns


def matches(pattern: str, labels: Sequence[str]) -> bool:
    """A name matches itself, even if it holds brackets."""
    return pattern in labels or any(map(_compiled(pattern).match, labels))


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern))
