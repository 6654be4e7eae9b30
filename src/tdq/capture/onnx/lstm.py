"""The steps of an ONNX LSTM node."""

from collections.abc import Callable

import numpy as np
from onnx import NodeProto

from tdq.arrays.convert import Array
from tdq.capture.lstm import give_steps
from tdq.capture.lstm_cell import Cell, check_agreement
from tdq.graphs.graph import attributes_of
from tdq.store.tensor import Sink

_USUAL_ACTIVATIONS = [b"sigmoid", b"tanh", b"tanh"] * 2


def give_lstm_steps(
    sink: Sink, node: NodeProto, name: str, number: int, value_of: Callable[[str], Array]
) -> None:
    settings = attributes_of(node)
    activations = [activation.lower() for activation in settings.get("activations", [])]
    if (
        settings.get("input_forget")
        or settings.get("layout")
        or activations != _USUAL_ACTIVATIONS[: len(activations)]
    ):
        sink.omit(f"{name}/steps", "it has coupled gates, other activations or batch-first layout")
        return
    x, weights, recurrent = map(value_of, node.input[:3])
    count, size = len(weights), recurrent.shape[-1]

    def optional(place: int, default: Array) -> Array:
        return (
            value_of(node.input[place])
            if place < len(node.input) and node.input[place]
            else default
        )

    bias = optional(3, np.zeros((count, 8 * size))).reshape(count, 2, -1).sum(1, np.float64)
    lengths = optional(4, np.full(x.shape[1], len(x)))
    hidden, cell = (optional(place, np.zeros((count, 1, size))) for place in (5, 6))
    peepholes = optional(7, np.zeros((count, 3 * size))).reshape(count, 3, size)[:, [0, 2, 1]]
    gates = np.arange(4 * size).reshape(4, size)[[0, 2, 3, 1]].ravel()  # ONNX has i, o, f, c
    for index in range(count):
        reverse = index == 1 or settings.get("direction") == b"reverse"
        one = Cell(
            weights[index, gates],
            recurrent[index, gates],
            bias[index, gates],
            peepholes[index],
            clip=settings.get("clip"),
        )
        steps = one.unroll(x, hidden[index], cell[index], lengths, reverse)
        stepped = give_steps(
            sink,
            name,
            "layer0_reverse" if reverse else "layer0",
            steps,
            number,
            tuple(filter(None, node.input)),
        )
        if node.output[0]:
            check_agreement(name, stepped, value_of(node.output[0])[:, index])
        elif node.output[1]:
            last = stepped[0] if reverse else stepped[lengths - 1, np.arange(len(lengths))]
            check_agreement(name, last, value_of(node.output[1])[index])
