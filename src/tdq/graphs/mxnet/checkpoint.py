"""The ways to name the two files of a checkpoint."""

import glob
import os
import re
from pathlib import Path
from typing import NamedTuple

from tdq.errors import listed

_SYMBOL = "-symbol.json"


class Checkpoint(NamedTuple):
    symbol: Path
    params: Path


def locate(path: str | os.PathLike[str]) -> Checkpoint | None:
    """The checkpoint that `path` spells, or None if it is no MXNet spelling."""
    text = os.fspath(path)
    if text.endswith(_SYMBOL):
        return _pair(text.removesuffix(_SYMBOL))
    if match := re.fullmatch(r"(.+?)(-[0-9]+)?\.params", text):
        return _pair(match[1], Path(text))
    if os.path.exists(text):
        return None
    if match := re.fullmatch(r"(.+), ?([0-9]{1,9})", text):
        return _pair(match[1], Path(f"{match[1]}-{int(match[2]):04d}.params"))
    if os.path.exists(text + _SYMBOL) or _epochs(text):
        return _pair(text)
    return None


def _pair(prefix: str, params: Path | None = None) -> Checkpoint:
    symbol = Path(prefix + _SYMBOL)
    if not symbol.exists():
        raise FileNotFoundError(
            f"{symbol} is missing: an MXNet checkpoint keeps its graph there, beside its .params."
        )
    epochs = _epochs(prefix)
    if params is None:
        params = epochs[max(epochs)] if epochs else Path(f"{prefix}-NNNN.params")
    if not params.exists():
        others = f" The saved epochs are {listed(sorted(epochs))}." if epochs else ""
        raise FileNotFoundError(f"{params} is missing: {symbol} holds no weights itself.{others}")
    return Checkpoint(symbol, params)


def _epochs(prefix: str) -> dict[int, Path]:
    names = sorted(glob.glob(f"{glob.escape(prefix)}-*.params"))
    pattern = re.compile(rf"{re.escape(os.path.basename(prefix))}-([0-9]{{4,}})\.params")
    return {
        int(match[1]): Path(name)
        for name in names
        if (match := pattern.fullmatch(os.path.basename(name)))
    }
