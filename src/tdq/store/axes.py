"""What a dump tells of the order of a tensor's axes."""

import re

from tdq.arrays.layout import usual_axes
from tdq.store.entry import Entry
from tdq.store.reader import Dump

_WEIGHT_LETTERS = {2: "OI", 3: "OIW", 4: "OIHW"}
_CONVOLUTION = re.compile(r"(qlinear)?conv(olution|integer|transpose)?(2d)?")
_ORDERS = ("NCHW", "NHWC")
_TRANSPOSES = ("transpose", "permute")


def axes_of(dump: Dump, entry: Entry) -> str:
    """As its layout names them, or else as its framework usually does."""
    if entry.layout is not None:
        return entry.layout.axes
    rank, is_tflite = len(entry.shape), "litert" in dump.manifest.producer
    if entry.role in ("weight", "buffer") and rank in _WEIGHT_LETTERS:
        return "OHWI" if is_tflite and rank == 4 else _WEIGHT_LETTERS[rank]
    return usual_axes(rank, is_tflite)


def order_of(dump: Dump, entry: Entry, axes: str, shape: tuple[int, ...]) -> str:
    """The entry's order of a board's axes. Its shape tells, unless both orders give that shape."""
    extents = dict(zip(axes, shape, strict=True))
    fitting = [order for order in _ORDERS if tuple(map(extents.get, order)) == entry.shape]
    if len(fitting) < 2:
        return fitting[0] if fitting else axes
    stated = axes_of(dump, entry)
    if stated not in fitting or _is_transposed(dump, entry):
        return axes  # a compiler keeps an order that the model chose
    return stated


def _is_transposed(dump: Dump, entry: Entry) -> bool:
    """Whether the model itself reorders axes between this tensor and the nearest convolution."""
    entries = dump.activations
    is_input = not entry.sources
    seen = {entry.name}
    while not _CONVOLUTION.fullmatch(entry.op.lower()):
        if entry.op.lower() in _TRANSPOSES:
            return True
        if is_input:
            neighbours = [other for other in entries.values() if entry.name in other.sources]
        else:
            neighbours = [entries[name] for name in entry.sources if name in entries]
        if not (fresh := [other for other in neighbours if other.name not in seen]):
            break
        entry = fresh[0]
        seen.add(entry.name)
    return False
