"""Element-wise arithmetic, casts and reductions."""

from functools import partial

import numpy as np

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor, element_type
from tdq.graphs.mxnet.operators.checks import Table, check_shape

_UNARY = {
    "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "softsign": "Softsign",
    "abs": "Abs", "negative": "Neg", "sign": "Sign", "floor": "Floor", "ceil": "Ceil",
    "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "reciprocal": "Reciprocal", "erf": "Erf",
    "sin": "Sin", "cos": "Cos",
    "_copy": "Identity", "identity": "Identity",
    "BlockGrad": "Identity", "stop_gradient": "Identity",
}  # fmt: skip
# Files hold whichever alias was current when they were saved.
_SAME_SHAPE = {
    "Add": "elemwise_add _add _plus _Plus", "Sub": "elemwise_sub _sub _minus _Minus",
    "Mul": "elemwise_mul _mul _Mul", "Div": "elemwise_div _div _Div",
    "Max": "_maximum _Maximum", "Min": "_minimum _Minimum", "Pow": "_power _Power",
    "Sum": "add_n ElementWiseSum",
}  # fmt: skip
_BROADCAST = {
    "Add": "broadcast_add broadcast_plus", "Sub": "broadcast_sub broadcast_minus",
    "Mul": "broadcast_mul", "Div": "broadcast_div", "Pow": "broadcast_power",
    "Max": "broadcast_maximum", "Min": "broadcast_minimum",
}  # fmt: skip
_SCALAR_LAST = {
    "Add": "_plus_scalar _PlusScalar", "Sub": "_minus_scalar _MinusScalar",
    "Mul": "_mul_scalar _MulScalar", "Div": "_div_scalar _DivScalar",
    "Max": "_maximum_scalar _MaximumScalar", "Min": "_minimum_scalar _MinimumScalar",
    "Pow": "_power_scalar _PowerScalar",
}  # fmt: skip
_SCALAR_FIRST = {
    "Sub": "_rminus_scalar _RMinusScalar", "Div": "_rdiv_scalar _RDivScalar",
    "Pow": "_rpower_scalar _RPowerScalar",
}  # fmt: skip
_REDUCTIONS = {
    "ReduceSum": "sum sum_axis", "ReduceMean": "mean", "ReduceProd": "prod",
    "ReduceMax": "max max_axis", "ReduceMin": "min min_axis",
}  # fmt: skip


def direct(op: str, graph: Builder, attributes: Attributes, x: Tensor, *others: Tensor) -> Tensor:
    return graph.add(op, x, *others)


def same_shape(
    op: str, graph: Builder, attributes: Attributes, x: Tensor, *others: Tensor
) -> Tensor:
    for other in others:
        check_shape(other, x.shape, x)  # ONNX would broadcast where MXNet stops
    return graph.add(op, x, *others)


def scalar_last(op: str, graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.add(op, x, _scalar(graph, attributes, x))


def scalar_first(op: str, graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.add(op, _scalar(graph, attributes, x), x)


def _scalar(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    attributes.ignore("is_int")  # it matters for integer tensors only
    return graph.scalar(attributes.real("scalar"), x)


def square(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.add("Mul", x, x)


def rsqrt(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    return graph.add("Reciprocal", graph.add("Sqrt", x))


def clip(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    low, high = attributes.real("a_min"), attributes.real("a_max")
    if low > high:
        raise attributes.refusal("a_min", "values up to a_max")
    return graph.add("Clip", x, graph.scalar(low, x), graph.scalar(high, x))


def cast(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    dtypes = ("float16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool")
    return graph.add("Cast", x, to=element_type(np.dtype(attributes.choice("dtype", *dtypes))))


def reduction(op: str, graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    named = {x.axis(axis) for axis in attributes.integers("axis", ())}
    exclude, keep = attributes.flag("exclude"), attributes.flag("keepdims")
    axes = [axis for axis in range(x.rank) if not named or (axis in named) != exclude]
    if not axes:
        raise attributes.refusal("axis", "one that leaves something to reduce")
    to_scalar = len(axes) == x.rank and not keep  # MXNet's scalars have the shape (1,)
    if op == "ReduceSum":
        y = graph.add(op, x, graph.integers(axes), keepdims=int(keep or to_scalar))
    else:
        y = graph.add(op, x, axes=axes, keepdims=int(keep or to_scalar))
    return graph.reshape(y, (1,)) if to_scalar else y


def arg_extreme(op: str, graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    keep = attributes.flag("keepdims") or x.rank == 1
    indices = graph.add(op, x, axis=x.axis(attributes.integer("axis")), keepdims=int(keep))
    return graph.add("Cast", indices, to=element_type(x.dtype))


OPERATORS: Table = {
    **{name: partial(direct, op) for name, op in _UNARY.items()},
    **{
        name: partial(operator, op)
        for operator, table in [
            (same_shape, _SAME_SHAPE),
            (direct, _BROADCAST),
            (scalar_last, _SCALAR_LAST),
            (scalar_first, _SCALAR_FIRST),
            (reduction, _REDUCTIONS),
        ]
        for op, names in table.items()
        for name in names.split()
    },
    "square": square,
    "rsqrt": rsqrt,
    "clip": clip,
    "Cast": cast,
    "cast": cast,
    "argmax": partial(arg_extreme, "ArgMax"),
    "argmin": partial(arg_extreme, "ArgMin"),
}
