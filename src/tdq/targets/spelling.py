"""How boards spell a tensor's name in that of a file."""

import re


def spelled(name: str) -> str:
    """A tensor's name without the punctuation that a file's name may have lost."""
    return re.sub(r"[^\w.-]", "_", name)
