"""Hands the steps of an LSTM to a dump."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tdq.arrays.convert import Array
from tdq.store.tensor import Sink, Tensor


def give_steps(
    sink: Sink,
    name: str,
    layer: str,
    steps: Iterator[tuple[int, dict[str, Array]]],
    number: int,
    sources: tuple[str, ...],
) -> Array:
    """Returns the hidden states in order of time."""
    hidden = {}
    for time, values in steps:
        step = f"{name}/{layer}/step{time}"
        for part, array in values.items():
            slot = f"{layer}.step{time}.{part}"
            sink.add(
                Tensor(
                    f"{step}:{part}",
                    "output",
                    partial(np.asarray, array),
                    name,
                    "LSTM",
                    slot,
                    sources,
                ),
                number,
            )
        hidden[time] = values["hidden"]
        sources = (f"{step}:hidden", f"{step}:cell")
    return np.stack([hidden[time] for time in sorted(hidden)])
