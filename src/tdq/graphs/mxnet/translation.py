"""A checkpoint as an ONNX model whose tensors have MXNet's names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tdq.arrays.convert import dtype_named
from tdq.errors import listed
from tdq.graphs.mxnet.checkpoint import Checkpoint
from tdq.graphs.mxnet.network import data_inputs, read_network
from tdq.graphs.mxnet.symbol import Node, Output

if TYPE_CHECKING:
    import onnx
    from numpy.typing import DTypeLike


class Layer(NamedTuple):
    node: str
    op: str
    inputs: tuple[str, ...]


class Translation(NamedTuple):
    model: onnx.ModelProto
    layers: dict[str, Layer]  # by tensor name, in order of execution


def translate(
    checkpoint: Checkpoint, inputs: Mapping[str, tuple[Sequence[int], DTypeLike]]
) -> Translation:
    """Translate for inputs of exactly these shapes and dtypes."""
    from tdq.graphs.mxnet.builder import Builder, Tensor
    from tdq.graphs.mxnet.operators import OPERATORS, apply

    network = read_network(checkpoint)
    _check_inputs(checkpoint, network.inputs, inputs)
    unknown = {node.op: node.name for node in network.operations[::-1] if node.op not in OPERATORS}
    if unknown:
        operators = listed(f"{op} (node {name})" for op, name in sorted(unknown.items()))
        raise ValueError(f"{checkpoint.symbol}: tdq does not implement the operator {operators}.")

    variables = {name: Tensor(name, a.shape, a.dtype) for name, a in network.weights.items()}
    for name, (shape, dtype) in inputs.items():
        variables[name] = Tensor(name, tuple(map(int, shape)), dtype_named(dtype))
    graph = Builder(variables, network.weights)
    computed: dict[Output, Tensor] = {}
    layers: dict[str, Layer] = {}

    def tensor(output: Output) -> Tensor:
        if output.node.is_variable:
            return variables[output.node.name]
        if output not in computed:
            raise ValueError(
                f"{checkpoint.symbol} reads output {output.position} of {output.node.name} "
                f"({output.node.op}), which tdq does not compute."
            )
        return computed[output]

    for node in network.operations:
        operands = [tensor(source) for source in data_inputs(node)]
        graph.scope, since = node.name, graph.size
        try:
            results = apply(graph, node, operands)
            results = graph.publish(results, _output_names(node, len(results)), since)
        except ValueError as error:
            raise ValueError(
                f"{checkpoint.symbol}: node {node.name} ({node.op}): {error}."
            ) from None
        for position, result in enumerate(results):
            computed[Output(node, position)] = result
            layers[result.name] = Layer(node.name, node.op, tuple(x.name for x in operands))
    model = graph.model(
        checkpoint.symbol.stem,
        [variables[name] for name in network.inputs],
        list(dict.fromkeys(map(tensor, network.heads))),
    )
    return Translation(model, layers)


def _check_inputs(
    checkpoint: Checkpoint, expected: list[str], given: Mapping[str, tuple[Sequence[int], object]]
) -> None:
    if set(given) != set(expected):
        raise ValueError(
            f"{checkpoint.symbol} takes the inputs {listed(expected) or 'none'}, "
            f"but got {listed(given) or 'none'}."
        )
    for name, (shape, _) in given.items():
        if min(shape, default=0) < 1:
            raise ValueError(
                f"the input {name} has the shape {tuple(shape)}, "
                "but MXNet needs at least one axis and sizes from 1 up."
            )


def _output_names(node: Node, count: int) -> list[str]:
    if node.op in ("SliceChannel", "split"):
        return [f"{node.name}_output{position}" for position in range(count)]
    return [f"{node.name}_loss" if node.op == "make_loss" else f"{node.name}_output"]
