"""An ONNX model, indexed by tensor, and the models that parts of it make."""

import graphlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto, helper

from tdq import _core
from tdq.arrays.convert import Array
from tdq.errors import check_real_file, close_names
from tdq.graphs.constants import lift_constants
from tdq.graphs.parsing import parse_in_place
from tdq.graphs.shapes import types_in
from tdq.reading import Limit

_LIMIT = Limit("ONNX without its external data", 2048)  # protobuf's own
# Shape inference reads the values of tensors this small, such as a Reshape's shape.
_TELLING_ELEMENTS = 1024
# The keys of ONNX's quantization annotations, and two of tdq's for what those cannot say.
SCALE, ZERO_POINT, AXIS, BLOCK_SIZE = "SCALE_TENSOR", "ZERO_POINT_TENSOR", "AXIS", "BLOCK_SIZE"


class Graph:
    """Nodes are referred to by their index in `nodes`, which is in order of execution.

    The model's Constant nodes become weights.
    """

    def __init__(
        self, model: ModelProto, path: Path, views: Mapping[int, Array] | None = None
    ) -> None:
        lift_constants(model.graph)
        self.model = model
        self.path = path
        places = {weight.name: index for index, weight in enumerate(model.graph.initializer)}
        # The values of weights that the model holds empty.
        self.apart = {name: views[i] for name, i in places.items() if views and i in views}
        self.weights = {weight.name: weight for weight in model.graph.initializer}
        self.sparse = {weight.values.name: weight for weight in model.graph.sparse_initializer}
        self.inputs = {
            value.name: value for value in model.graph.input if not self.is_weight(value.name)
        }
        self.outputs = [value.name for value in model.graph.output]
        self.nodes = self._in_order(list(model.graph.node))
        self.reads = [list(dict.fromkeys(_reads(node))) for node in self.nodes]
        self.producers = {
            name: i for i, node in enumerate(self.nodes) for name in node.output if name
        }

    @classmethod
    def load(cls, path: Path, *, to_run: bool = False) -> Graph:
        """External data stays in its files. If it is only `to_run`, large weights are `apart`."""
        _LIMIT.check(path)
        check_real_file(path)
        # Views of a mapping would change if the user exported the model again meanwhile.
        contents = np.fromfile(path, np.uint8) if to_run else _core.map_file(path, False)
        contents.flags.writeable = False
        try:
            model, views = (
                parse_in_place(contents.data)
                if to_run
                else (ModelProto.FromString(contents.data), {})
            )
        except DecodeError:
            model, views = ModelProto(), {}
        if not (model.graph.output and model.opset_import):
            raise ValueError(f"{path} is cut short, damaged or not ONNX: copy or export it again.")
        return cls(model, path, views)

    def is_weight(self, name: str) -> bool:
        return name in self.weights or name in self.sparse

    def readers(self) -> defaultdict[str, list[NodeProto]]:
        """The nodes that read each tensor."""
        found = defaultdict(list)
        for node, reads in zip(self.nodes, self.reads, strict=True):
            for name in reads:
                found[name].append(node)
        return found

    def bodies_of(self, node: NodeProto) -> Iterator[tuple[str, Graph]]:
        """The graphs inside an If, Loop or Scan, by their attributes' names."""
        for attribute in node.attribute:
            if attribute.HasField("g"):
                model = ModelProto(graph=attribute.g)
                model.graph.ClearField("output")  # so that a Constant is a weight even there
                yield attribute.name, Graph(model, self.path)

    def parameters_of(self, index: int) -> int:
        """The elements of the weights that a node reads or holds."""
        read = (self.weights[name] for name in self.reads[index] if name in self.weights)
        bodies = (body for _, body in self.bodies_of(self.nodes[index]))
        held = (body.parameters_of(i) for body in bodies for i in range(len(body.nodes)))
        return sum(math.prod(weight.dims) for weight in read) + sum(held)

    def annotations(self) -> dict[str, dict[str, str]]:
        """The scales of tensors that no node dequantizes."""
        return {
            note.tensor_name: {pair.key: pair.value for pair in note.quant_parameter_tensor_names}
            for note in self.model.graph.quantization_annotation
        }

    def check_tensors(self, names: Iterable[str]) -> None:
        for name in names:
            if self.is_weight(name):
                raise ValueError(f"{name} is a weight of {self.path}: name a node's output")
            if name not in self.producers and name not in self.inputs:
                raise ValueError(
                    f"{self.path} has no tensor {name!r}{close_names(name, self.producers)}"
                )

    def needed_for(self, targets: Iterable[str], given: Collection[str] = ()) -> list[int]:
        """The nodes that compute the targets from the given tensors and the graph's inputs."""
        needed: set[int] = set()
        waiting = list(targets)
        while waiting:
            name = waiting.pop()
            index = self.producers.get(name)
            if index is not None and name not in given and index not in needed:
                needed.add(index)
                waiting += self.reads[index]
        return sorted(needed)

    def free_names(self, nodes: Sequence[int]) -> list[str]:
        """What these nodes read and do not make, weights included."""
        made = {name for index in nodes for name in self.nodes[index].output}
        return list(
            dict.fromkeys(name for index in nodes for name in self.reads[index] if name not in made)
        )

    def part(
        self,
        nodes: Sequence[int],
        inputs: Sequence[ValueInfoProto],
        outputs: Sequence[ValueInfoProto],
        lent: Collection[str] = (),
    ) -> ModelProto:
        """A model of these nodes, with the weights that they read. Those `lent` have no values."""
        model = ModelProto(
            ir_version=max(self.model.ir_version, 4),
            opset_import=self.model.opset_import,
            functions=self.model.functions,
        )
        graph = model.graph
        graph.name = self.model.graph.name or "graph"
        graph.node.extend(self.nodes[index] for index in nodes)
        graph.input.extend(inputs)
        graph.output.extend(outputs)
        given = {value.name for value in inputs}
        for name in dict.fromkeys([*self.free_names(nodes), *(value.name for value in outputs)]):
            if name in lent:
                weight = self.weights[name]
                stub = graph.initializer.add(
                    name=name,
                    dims=weight.dims,
                    data_type=weight.data_type,
                    data_location=onnx.TensorProto.EXTERNAL,
                )
                stub.external_data.add(key="location", value="lent")
            elif name in self.weights and name not in given:
                graph.initializer.add().CopyFrom(self.weights[name])
            elif name in self.sparse:
                graph.sparse_initializer.append(self.sparse[name])
        return model

    def infer_types(self, given: Mapping[str, TypeProto] | None = None) -> dict[str, TypeProto]:
        """What can be known of each tensor without running, taking `given` inputs as they are."""
        types = {name: value.type for name, value in self.inputs.items()} | dict(given or {})
        for name, weight in self.weights.items():
            if math.prod(weight.dims) > _TELLING_ELEMENTS or weight.external_data:
                types[name] = helper.make_tensor_type_proto(weight.data_type, weight.dims)
        nodes = [i for i, node in enumerate(self.nodes) if not types.keys() & node.output]
        model = self.part(nodes, [helper.make_value_info(*item) for item in types.items()], [])
        # These count least, since they go stale when a batch is made dynamic afterwards.
        stated = {value.name: value.type for value in self.model.graph.value_info}
        return stated | types_in(model, self.model.graph.output) | types

    def _in_order(self, nodes: list[NodeProto]) -> list[NodeProto]:
        """Files should list nodes in order, but ONNX Runtime runs those that do not."""
        makers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
        needs = {
            i: [makers[name] for name in _reads(node) if name in makers]
            for i, node in enumerate(nodes)
        }
        if all(maker < i for i in needs for maker in needs[i]):
            return nodes
        try:
            return [nodes[i] for i in graphlib.TopologicalSorter(needs).static_order()]
        except graphlib.CycleError:
            raise ValueError(f"{self.path} is damaged: its nodes form a cycle.") from None


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """These, and those inside their subgraphs."""
    for node in nodes:
        yield node
        for inner in subgraphs(node):
            yield from all_nodes(inner.node)


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _reads(node: NodeProto) -> Iterator[str]:
    """A node's inputs, and what its subgraphs take from around them."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [
            *(name for inner in graph.node for name in _reads(inner)),
            *(value.name for value in graph.output),
        ]
        yield from (name for name in used if name not in own)
