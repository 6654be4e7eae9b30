"""Sees an imported tensor with its axes in the golden's order."""

import dataclasses

from msgspec.structs import replace

from tdq.arrays.layout import Layout
from tdq.comparison.frameworks import Pair
from tdq.store.axes import order_of
from tdq.store.entry import Entry
from tdq.store.reader import Dump
from tdq.store.scan import hash_of


def turned(pair: Pair, golden: Dump) -> Pair:
    """The files stay as they are, and the board's order becomes their layout."""
    record, own = pair.actual.record, pair.actual.layout
    if own is None or (axes := order_of(golden, pair.golden, own.axes, record.shape)) == own.axes:
        return pair
    places = [own.axes.index(axis) for axis in axes]
    meaning = record.quantization
    if meaning and isinstance(axis := meaning.scheme.axis, int):
        scheme = dataclasses.replace(meaning.scheme, axis=axes.index(own.axes[axis]))
        meaning = replace(meaning, scheme=scheme)
    values = replace(record.files["values"], layout=Layout(axes, own.axes))
    record = replace(
        record,
        shape=tuple(record.shape[place] for place in places),
        hash=hash_of(pair.actual.array.transpose(places)),
        files=record.files | {"values": values},
        quantization=meaning,
    )
    return pair._replace(actual=Entry(pair.actual.directory, record))
