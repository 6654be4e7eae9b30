"""What inference needs of a checkpoint: its nodes, its weights and the inputs left to give."""

from typing import NamedTuple

from tdq.arrays.convert import Array
from tdq.errors import listed
from tdq.graphs.mxnet.checkpoint import Checkpoint
from tdq.graphs.mxnet.params import read_weights
from tdq.graphs.mxnet.symbol import Node, Output, Symbol, read_symbol

# Operators whose second input is a label, which only training reads.
_LABELLED = {
    "SoftmaxOutput", "Softmax", "SVMOutput",
    "LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput",
}  # fmt: skip
# Operators whose inputs after the first are learned.
_WEIGHTED = {
    "Convolution", "Convolution_v1", "Deconvolution", "FullyConnected", "LeakyReLU",
    "BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm", "InstanceNorm", "LayerNorm",
}  # fmt: skip


class Network(NamedTuple):
    operations: list[Node]
    heads: list[Output]
    weights: dict[str, Array]
    inputs: list[str]


def input_names(checkpoint: Checkpoint) -> list[str]:
    """The data inputs, without labels."""
    return read_network(checkpoint).inputs


def read_network(checkpoint: Checkpoint) -> Network:
    symbol = read_symbol(checkpoint.symbol)
    stored = read_weights(checkpoint)
    stored.pop("data", None)  # some scripts save the last batch along with the weights
    nodes = _needed(symbol)
    learned = [source.node for node in nodes for source in _learned_inputs(node)]
    if missing := [node.name for node in learned if node.is_variable and node.name not in stored]:
        raise ValueError(
            f"{checkpoint.params} lacks {listed(dict.fromkeys(missing))}, which "
            f"{checkpoint.symbol} needs: are the two from the same model?"
        )
    variables = dict.fromkeys(node.name for node in nodes if node.is_variable)
    return Network(
        [node for node in nodes if not node.is_variable],
        symbol.heads,
        {name: array for name, array in stored.items() if name in variables},
        [name for name in variables if name not in stored],
    )


def data_inputs(node: Node) -> list[Output]:
    return node.inputs[:1] if node.op in _LABELLED else node.inputs


def _learned_inputs(node: Node) -> list[Output]:
    bilinear = node.op == "UpSampling" and node.attributes.get("sample_type") == "bilinear"
    return node.inputs[1:] if bilinear or node.op in _WEIGHTED else []


def _needed(symbol: Symbol) -> list[Node]:
    """The nodes that reach a head other than through a label."""
    needed = {head.node for head in symbol.heads}
    for node in reversed(symbol.nodes):
        if node in needed:
            needed.update(source.node for source in data_inputs(node))
    return [node for node in symbol.nodes if node in needed]
