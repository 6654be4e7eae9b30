"""The steps of a call to torch.nn.LSTM."""

from typing import Any

import numpy as np
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from tdq.arrays.convert import Array, as_array
from tdq.capture.lstm import give_steps
from tdq.capture.lstm_cell import Cell, check_agreement
from tdq.store.tensor import Sink


def give_lstm_steps(
    sink: Sink,
    lstm: nn.LSTM,
    name: str,
    number: int,
    sources: tuple[str, ...],
    arguments: list[Any],
    result: Any,
) -> None:
    if lstm.training and lstm.dropout and lstm.num_layers > 1:
        sink.omit(f"{name}/steps", "its dropout is random in training mode")
        return
    x, lengths = _time_first(lstm, arguments[0])
    if len(arguments) > 1 and arguments[1] is not None:
        hidden, cell = (
            as_array(state).reshape(len(state), len(lengths), -1) for state in arguments[1]
        )
    else:
        hidden, cell = (
            np.zeros((2 * lstm.num_layers, 1, size))
            for size in (lstm.proj_size or lstm.hidden_size, lstm.hidden_size)
        )
    directions = ["", "_reverse"][: 1 + lstm.bidirectional]
    for layer in range(lstm.num_layers):
        outputs = []
        for index, direction in enumerate(directions, layer * len(directions)):
            steps = _cell(lstm, f"l{layer}{direction}").unroll(
                x, hidden[index], cell[index], lengths, bool(direction)
            )
            outputs.append(
                give_steps(sink, name, f"layer{layer}{direction}", steps, number, sources)
            )
        x = np.concatenate(outputs, axis=-1)
    check_agreement(name or "the LSTM", x, _time_first(lstm, result[0])[0])


def _cell(lstm: nn.LSTM, suffix: str) -> Cell:
    def weight(kind: str) -> Array:
        return as_array(getattr(lstm, f"{kind}_{suffix}"))

    bias = weight("bias_ih").astype(np.float64) + weight("bias_hh") if lstm.bias else 0.0
    return Cell(
        weight("weight_ih"),
        weight("weight_hh"),
        bias,
        projection=weight("weight_hr") if lstm.proj_size else None,
    )


def _time_first(lstm: nn.LSTM, sequence: Any) -> tuple[Array, Array]:
    """As (time, batch, features), with each sequence's length."""
    if isinstance(sequence, PackedSequence):
        padded, lengths = pad_packed_sequence(sequence)
        return as_array(padded), as_array(lengths)
    x = as_array(sequence)
    x = x[:, None] if x.ndim == 2 else x.swapaxes(0, 1) if lstm.batch_first else x
    return x, np.full(x.shape[1], len(x))
