"""One direction of one LSTM layer, step by step, since fused ops show only the hidden state."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdq.arrays.convert import Array

# A share of the largest value. The fused ops approximate their sigmoids, and sum in other orders.
_TOLERANCES = {2: 5e-2, 4: 1e-3, 8: 1e-6}


@dataclass
class Cell:
    """Rows of the weights are in the order input, forget, cell and output gate."""

    input_weight: Array
    hidden_weight: Array
    bias: Array | float = 0.0
    peepholes: Array | None = None  # for the input, forget and output gates
    projection: Array | None = None
    clip: float | None = None

    def unroll(
        self, x: Array, hidden: Array, cell: Array, lengths: Array, reverse: bool
    ) -> Iterator[tuple[int, dict[str, Array]]]:
        """Each time step of x (time, batch, features) in the order that it is computed.

        Past its length, a sequence keeps its state and shows zeros.
        """
        work: Any = np.float64 if x.dtype == np.float64 else np.float32
        from_input = x.astype(work) @ self.input_weight.astype(work).T + np.asarray(self.bias, work)
        recurrent = self.hidden_weight.astype(work).T
        peep = np.zeros(3, work) if self.peepholes is None else self.peepholes.astype(work)
        hidden, cell = hidden.astype(work), cell.astype(work)
        for time in range(len(x))[:: -1 if reverse else 1]:
            sums = np.split(from_input[time] + hidden @ recurrent, 4, axis=-1)
            step = {
                "input_gate": _sigmoid(self._clipped(sums[0] + peep[0] * cell)),
                "forget_gate": _sigmoid(self._clipped(sums[1] + peep[1] * cell)),
                "cell_gate": np.tanh(self._clipped(sums[2])),
            }
            step["cell"] = step["forget_gate"] * cell + step["input_gate"] * step["cell_gate"]
            step["output_gate"] = _sigmoid(self._clipped(sums[3] + peep[2] * step["cell"]))
            step["hidden"] = step["output_gate"] * np.tanh(step["cell"])
            if self.projection is not None:
                step["hidden"] = step["hidden"] @ self.projection.astype(work).T
            is_live = (time < lengths)[:, None]
            hidden, cell = (
                np.where(is_live, step["hidden"], hidden),
                np.where(is_live, step["cell"], cell),
            )
            yield time, {name: np.where(is_live, value, work(0)) for name, value in step.items()}

    def _clipped(self, values: Array) -> Array:
        return values if self.clip is None else np.clip(values, -self.clip, self.clip)


def check_agreement(name: str, stepped: Array, fused: Array) -> None:
    wide = fused.astype(np.float64)
    error = np.nan_to_num(np.abs(stepped - wide)).max(initial=0)
    if error > _TOLERANCES[fused.itemsize] * np.nan_to_num(np.abs(wide)).max(initial=1):
        raise ValueError(
            f"the steps of {name} differ from its own output by {error:.3g}: dump it without "
            "lstm_steps=True."
        )


def _sigmoid(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-values)))
