"""An ONNX model as a source of tensors."""

import ast
import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, TypeProto, helper

from tdq.arrays.convert import Array
from tdq.capture.inputs import InputSpec, by_name, fit
from tdq.capture.onnx.lstm import give_lstm_steps
from tdq.capture.onnx.runner import Runner, Value
from tdq.capture.onnx.scales import find_meanings
from tdq.capture.source import GraphSource, Layer
from tdq.graphs.constants import constant_of
from tdq.graphs.graph import Graph, subgraphs
from tdq.graphs.shapes import shape_of
from tdq.graphs.weights import Weights
from tdq.store.tensor import Integers, Sink, Tensor


class OnnxSource(GraphSource):
    def __init__(self, path: Path, graph: Graph | None = None) -> None:
        super().__init__(path)
        self.graph = graph or Graph.load(path, to_run=True)
        self._weights = Weights(self.graph)
        self._meanings = find_meanings(self.graph)
        self._modules = [_module_of(node) for node in self.graph.nodes]
        self._runner: Runner | None = None

    def producer(self) -> dict[str, str | int]:
        return {"onnxruntime": onnxruntime.__version__, "threads": self.threads}

    def structure(self) -> str:
        nodes = b"".join(
            node.SerializeToString(deterministic=True)
            for node in (*self.graph.nodes, *self.graph.model.functions)
        )
        return f"{hashlib.sha256(nodes).hexdigest()[:32]} {self.depth}"

    def input_specs(self) -> list[InputSpec]:
        return [_spec(name, value.type) for name, value in self.graph.inputs.items()]

    def closed_ops(self) -> list[str]:
        return [node.op_type for node in self.graph.nodes if node.op_type != "LSTM"]

    def give_weights(self, sink: Sink) -> None:
        graph, until = self.graph, self.depth.until
        graph.check_tensors(until)
        needed = graph.needed_for(until)
        used = {*graph.free_names(needed), *(n for i in needed for n in graph.nodes[i].output)}
        for number, (name, tensor) in enumerate(self._weights_under("", sink)):
            if name in used or not until:
                tensor.is_final = tensor.name in graph.outputs and not until
                sink.add(tensor, number)
        sink.flush()

    def run(self, inputs: Any, sink: Sink) -> dict[str, Any]:
        graph = self.graph
        finals = list(self.depth.until or graph.outputs)
        nodes, values = self._plan(finals, by_name(self.input_specs(), inputs))
        first_node = len(graph.inputs)
        given = set(values)
        items: dict[str, list[str]] = {}  # the names of a sequence's tensors
        for name in values:
            number = (
                first_node + graph.producers[name]
                if name in graph.producers
                else list(graph.inputs).index(name)
                if name in graph.inputs
                else 0
            )
            sink.add(
                Tensor(
                    name,
                    "input",
                    partial(self._meaning_of, name, values),
                    name,
                    "",
                    "input",
                    is_final=name in finals,
                    port=list(values).index(name),
                ),
                number,
            )
        self._runner = runner = self._runner or self._new_runner()
        for index in runner.run(nodes, values, set(finals)):
            node = graph.nodes[index]
            owner = node.name or next(filter(None, node.output))
            sources = tuple(part for name in graph.reads[index] for part in items.get(name, [name]))
            for place, name in enumerate(node.output):
                if name and name not in given:
                    slot = "output" if len(node.output) == 1 else f"output.{place}"
                    for suffix, read in self._parts(runner, name, values, sink):
                        tensor = Tensor(
                            name + suffix,
                            "output",
                            read,
                            owner,
                            node.op_type,
                            slot + suffix,
                            sources,
                            is_final=name in finals,
                            module=self._modules[index],
                            port=finals.index(name) if name in finals and not suffix else None,
                            is_lasting=True,
                        )
                        for described in self._described(tensor, node):
                            sink.add(described, first_node + index)
                        if suffix:
                            items.setdefault(name, []).append(tensor.name)
            self._look_inside(node, owner, first_node + index, values, sink)
        sink.flush()
        return {name: self._value_of(name, values) for name in finals}

    def layers(self, inputs: Any) -> Iterator[Layer]:
        graph = self.graph
        given = (
            {} if inputs is None else fit(self.input_specs(), by_name(self.input_specs(), inputs))
        )
        types = graph.infer_types(
            {
                name: helper.make_tensor_type_proto(
                    helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in given.items()
            }
        )
        for name in graph.inputs:
            yield Layer(_spec(name, types[name]), "input", 0)
        for index, node in enumerate(graph.nodes):
            count = graph.parameters_of(index)
            for name in filter(None, node.output):
                yield Layer(_spec(name, types.get(name)), node.op_type, count)
                count = 0

    def _weights_under(self, prefix: str, sink: Sink) -> Iterator[tuple[str, Tensor]]:
        """Each with a name of this graph: its own, or an output of the node that it is inside."""
        graph = self.graph
        for name, weight in {**graph.weights, **graph.sparse}.items():
            if getattr(weight, "data_type", None) == TensorProto.STRING:
                sink.omit(prefix + name, "it holds strings")
                continue
            user = self._weights.user_of(name) or NodeProto()
            read = partial(self._meaning_of, name, {})
            axis = self._weights.output_axis(name, len(weight.dims))
            tensor = Tensor(
                prefix + name, "weight", read, user.name, user.op_type, output_axis=axis
            )
            yield name, tensor
        for node in graph.nodes:
            for label, body in graph.bodies_of(node):
                result, inner = next(filter(None, node.output)), OnnxSource(self.path, body)
                for _, tensor in inner._weights_under(f"{prefix}{result}/{label}/", sink):
                    yield result, tensor

    def _new_runner(self) -> Runner:
        return Runner(self.graph, self.threads, self.depth.memory_bytes)

    def _described(self, tensor: Tensor, node: NodeProto) -> Iterator[Tensor]:
        """What a dump gets for one output of a node."""
        yield tensor

    def _plan(self, finals: list[str], given: dict[str, Any]) -> tuple[list[int], dict[str, Value]]:
        """The nodes to run. An input may be any tensor, and what comes before it is not run."""
        graph = self.graph
        graph.check_tensors(self.depth.until)
        middle = [name for name in given if name in graph.producers]
        if not middle and not self.depth.until:
            return list(range(len(graph.nodes))), fit(self.input_specs(), given)
        nodes = graph.needed_for(finals, given)
        needed = {*finals, *(name for index in nodes for name in graph.reads[index])}
        types = graph.infer_types() if middle else {}
        specs = [spec for spec in self.input_specs() if spec.name in needed or spec.name in given]
        specs += [_spec(name, types.get(name)) for name in middle if name in needed]
        return nodes, fit(specs, given)

    def _parts(
        self, runner: Runner, name: str, values: Mapping[str, Value], sink: Sink
    ) -> list[tuple[str, Callable[[], Array | Integers]]]:
        if isinstance(values[name], np.ndarray):
            return [("", partial(self._meaning_of, name, values))]
        items = runner.items_of(name, values[name])
        if items is None:
            sink.omit(name, "it holds strings, a map or nothing")
        return [(f".{i}", partial(np.asarray, item)) for i, item in enumerate(items or ())]

    def _look_inside(
        self, node: NodeProto, name: str, number: int, values: Mapping[str, Value], sink: Sink
    ) -> None:
        if node.op_type == "LSTM" and self.depth.lstm_steps:
            give_lstm_steps(sink, node, name, number, partial(self._value_of, values=values))
        elif "Attention" in node.op_type:
            sink.omit(name, "it is one fused op, whose inside was not captured")
        elif any(True for _ in subgraphs(node)):
            sink.omit(name, "the activations inside If, Loop and Scan are not captured")
        elif any(
            (node.domain, node.op_type) == (f.domain, f.name) for f in self.graph.model.functions
        ):
            sink.omit(name, "the tensors inside a function are not captured")

    def _value_of(self, name: str, values: Mapping[str, Value]) -> Any:
        if name in values:
            return values[name]
        if self.graph.is_weight(name):
            return self._weights.read(name)
        maker = self.graph.nodes[self.graph.producers[name]]
        if maker.op_type == "Identity":  # as exporters share equal constants
            return self._value_of(maker.input[0], values)
        if (constant := constant_of(maker)) is not None:  # an output of the model
            return self._weights.values_of(constant)
        raise KeyError(name)

    def _meaning_of(self, name: str, values: Mapping[str, Value]) -> Array | Integers:
        array: Array = self._value_of(name, values)
        meaning = self._meanings.get(name)
        return meaning.apply(array, partial(self._value_of, values=values)) if meaning else array


def _spec(name: str, kind: TypeProto | None) -> InputSpec:
    element_type = kind.tensor_type.elem_type if kind is not None else 0
    return InputSpec(
        name,
        shape_of(kind),
        helper.tensor_dtype_to_np_dtype(element_type) if element_type else None,
    )


def _module_of(node: NodeProto) -> str | None:
    """The torch module that a node came from, as either of torch's exporters notes it."""
    for note in node.metadata_props:
        if note.key == "pkg.torch.onnx.name_scopes":
            try:
                return str(ast.literal_eval(note.value)[-2])
            except ValueError, SyntaxError, IndexError, TypeError:
                return None
    if not node.name.startswith("/"):
        return None
    path: list[str] = []
    for part in node.name.split("/")[1:-1]:  # as in /layer1/layer1.0/conv1/Conv
        path[-1:] = [part] if path and part.startswith(f"{path[-1]}.") else [*path[-1:], part]
    return ".".join(path)
