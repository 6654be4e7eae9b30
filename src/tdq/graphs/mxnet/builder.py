"""An ONNX graph under construction, in which every tensor's shape and dtype is known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tdq.arrays.convert import Array
from tdq.errors import listed

_OPSET = 17
_IR_VERSION = 8


@dataclass(eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, axis: int) -> int:
        """An axis counted from the front."""
        if not -self.rank <= axis < self.rank:
            raise ValueError(f"{self} has no axis {axis}")
        return axis % self.rank

    def __str__(self) -> str:
        return f"{self.name} ({self.dtype} {self.shape})"


class Builder:
    def __init__(self, variables: Iterable[str], weights: Mapping[str, Array]) -> None:
        self._taken = set(variables)
        self._constants = dict(weights)
        self._operands: dict[str, onnx.TensorProto] = {}  # the constants that decide shapes
        self._nodes: list[onnx.NodeProto] = []
        self._results: list[Tensor] = []
        self.scope = ""  # starts the names of helper tensors

    def add(self, op: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        """Append an ONNX node with one output. None stands for an omitted input."""
        name = self._fresh_name(op)
        names = [tensor.name if tensor else "" for tensor in inputs]
        node = helper.make_node(op, names, [name], name, **attributes)
        given = [tensor for tensor in inputs if tensor]
        try:
            inferred = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(op, _OPSET),
                node,
                {tensor.name: _describe(tensor).type for tensor in given},
                {name: self._operands[name] for name in names if name in self._operands},
            )[name].tensor_type
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise ValueError(f"it cannot take {listed(given)}: {error}") from None
        shape = tuple(dimension.dim_value for dimension in inferred.shape.dim)
        if not shape or min(shape) < 1:
            raise ValueError(f"{given[0]} gives a result of shape {shape}")
        self._nodes.append(node)
        self._results.append(
            Tensor(name, shape, helper.tensor_dtype_to_np_dtype(inferred.elem_type))
        )
        return self._results[-1]

    def constant(self, values: Array) -> Tensor:
        name = self._fresh_name("constant")
        self._constants[name] = values
        self._operands[name] = numpy_helper.from_array(values, name)
        return Tensor(name, values.shape, values.dtype)

    def integers(self, values: Iterable[int]) -> Tensor:
        return self.constant(np.array(list(values), np.int64))

    def scalar(self, value: float, like: Tensor) -> Tensor:
        if like.dtype.kind != "f":  # MXNet's versions disagree on the dtype of the result
            raise ValueError(f"tdq implements it for floats only, and got {like}")
        return self.constant(np.array(value, like.dtype))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x if tuple(shape) == x.shape else self.add("Reshape", x, self.integers(shape))

    def swap_axes(self, x: Tensor, first: int, second: int) -> Tensor:
        first, second = x.axis(first), x.axis(second)
        order = [{first: second, second: first}.get(axis, axis) for axis in range(x.rank)]
        return x if first == second else self.add("Transpose", x, perm=order)

    def slice(self, x: Tensor, kept: Mapping[int, range]) -> Tensor:
        """The given indices of each axis, which must all exist."""
        for axis, indices in kept.items():
            if not indices or not all(0 <= indices[end] < x.shape[axis] for end in (0, -1)):
                raise ValueError(f"{x} has no {indices} on axis {axis}")
        # ONNX counts a negative stop from the end, and here it means "down to 0".
        stops = [r.stop if r.stop >= 0 else -x.shape[axis] - 1 for axis, r in kept.items()]
        starts, steps = [r.start for r in kept.values()], [r.step for r in kept.values()]
        return self.add("Slice", x, *map(self.integers, (starts, stops, kept, steps)))

    def publish(self, results: Sequence[Tensor], names: Sequence[str], since: int) -> list[Tensor]:
        """Give MXNet's names to what an operator returned. `since` is `size` before it ran."""
        producers = dict(zip(self._results[since:], self._nodes[since:], strict=True))
        published = []
        for tensor, name in zip(results, names, strict=True):
            if name in self._taken:
                raise ValueError(f"another tensor is named {name} too")
            if tensor not in producers:
                tensor = self.add("Identity", tensor)
                producers[tensor] = self._nodes[-1]
            self._taken.add(name)
            producers[tensor].output[0] = tensor.name = name
            published.append(tensor)
        return published

    @property
    def size(self) -> int:
        return len(self._nodes)

    def model(self, name: str, inputs: list[Tensor], outputs: list[Tensor]) -> onnx.ModelProto:
        model = helper.make_model(
            helper.make_graph(
                self._nodes,
                name,
                [_describe(tensor) for tensor in inputs],
                [_describe(tensor) for tensor in outputs],
                value_info=[_describe(tensor) for tensor in self._results if tensor not in outputs],
            ),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="tdq",
        )
        read = {source for node in self._nodes for source in node.input}
        read.update(tensor.name for tensor in outputs)
        model.graph.initializer.extend(
            numpy_helper.from_array(values, key)
            for key, values in self._constants.items()
            if key in read
        )
        return model

    def _fresh_name(self, kind: str) -> str:
        name, repeat = f"{self.scope}/{kind}", 0
        while name in self._taken:
            repeat += 1
            name = f"{self.scope}/{kind}#{repeat}"
        self._taken.add(name)
        return name


def element_type(dtype: np.dtype[Any]) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def _describe(tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, element_type(tensor.dtype), tensor.shape)
