"""Activations, and the output layers that are one at inference."""

import math
from functools import partial

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators.checks import Table, check_shape

_ACTIVATIONS = {
    "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh",
    "softrelu": "Softplus", "softsign": "Softsign",
}  # fmt: skip
_LOSS_ATTRIBUTES = (
    "grad_scale", "ignore_label", "use_ignore", "normalization", "out_grad", "smooth_alpha",
    "valid_thresh", "margin", "regularization_coefficient", "use_linear",
)  # fmt: skip


def activation(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.add(_ACTIVATIONS[attributes.choice("act_type", *_ACTIVATIONS)], x)


def leaky_relu(
    graph: Builder, attributes: Attributes, x: Tensor, gamma: Tensor | None = None
) -> Tensor:
    kinds = ("leaky", "prelu", "rrelu", "elu", "selu", "gelu")
    kind = attributes.choice("act_type", *kinds, default="leaky")
    slope = attributes.real("slope", 0.25)
    lower, upper = attributes.real("lower_bound", 0.125), attributes.real("upper_bound", 0.334)
    if (kind == "prelu") != (gamma is not None):
        raise ValueError("act_type=prelu takes a gamma, and the other types do not")
    if gamma:
        return _prelu(graph, x, gamma)
    if kind == "elu":
        return graph.add("Elu", x, alpha=slope)
    if kind == "selu":
        return graph.add("Selu", x)
    if kind == "gelu":
        erf = graph.add("Erf", graph.add("Div", x, graph.scalar(math.sqrt(2), x)))
        half = graph.add("Mul", x, graph.scalar(0.5, x))
        return graph.add("Mul", half, graph.add("Add", erf, graph.scalar(1, x)))
    return graph.add("LeakyRelu", x, alpha=slope if kind == "leaky" else (lower + upper) / 2)


def _prelu(graph: Builder, x: Tensor, gamma: Tensor) -> Tensor:
    if gamma.shape == (1,):
        return graph.add("PRelu", x, gamma)
    check_shape(gamma, (x.shape[x.axis(1)],), x)
    return graph.add("PRelu", x, graph.reshape(gamma, gamma.shape + (1,) * (x.rank - 2)))


def hard_sigmoid(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    alpha, beta = attributes.real("alpha", 0.2), attributes.real("beta", 0.5)
    return graph.add("HardSigmoid", x, alpha=alpha, beta=beta)


def softmax(op: str, graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    attributes.require_off("use_length")
    attributes.choice("dtype", x.dtype.name, default=x.dtype.name)
    if (temperature := attributes.real("temperature", 1.0)) != 1:
        x = graph.add("Div", x, graph.scalar(temperature, x))
    return graph.add(op, x, axis=x.axis(attributes.integer("axis", -1)))


def softmax_activation(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    mode = attributes.choice("mode", "instance", "channel", default="instance")
    # MXNet's manual has an instance span all axes but the first. Its kernels take the last one.
    return graph.add("Softmax", x, axis=x.axis(1 if mode == "channel" else -1))


def softmax_output(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    attributes.ignore(*_LOSS_ATTRIBUTES)
    over_channels, over_last = attributes.flag("multi_output"), attributes.flag("preserve_shape")
    if over_channels or over_last:
        return graph.add("Softmax", x, axis=x.axis(1 if over_channels else -1))
    rows = graph.reshape(x, (x.shape[0], math.prod(x.shape[1:])))
    return graph.reshape(graph.add("Softmax", rows, axis=1), x.shape)


def loss(op: str, graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    attributes.ignore(*_LOSS_ATTRIBUTES)
    return graph.add(op, x)


def dropout(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    attributes.choice("mode", "training", default="training")
    attributes.ignore("p", "axes")
    return x


OPERATORS: Table = {
    "Activation": activation,
    "LeakyReLU": leaky_relu,
    "hard_sigmoid": hard_sigmoid,
    "softmax": partial(softmax, "Softmax"),
    "log_softmax": partial(softmax, "LogSoftmax"),
    "SoftmaxActivation": softmax_activation,
    "SoftmaxOutput": softmax_output,
    "Softmax": softmax_output,
    "LogisticRegressionOutput": partial(loss, "Sigmoid"),
    **dict.fromkeys(
        ["LinearRegressionOutput", "MAERegressionOutput", "SVMOutput", "MakeLoss", "make_loss"],
        partial(loss, "Identity"),
    ),
    "Dropout": dropout,
}
