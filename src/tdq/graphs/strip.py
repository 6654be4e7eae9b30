"""Removes nodes from the ends of an ONNX model, as a board's compiler does."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tdq.errors import listed, one_of
from tdq.extras import require
from tdq.graphs.saving import check_not_part_of, new_model_file, save_model

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

    from tdq.graphs.graph import Graph

_MOVES = ("Reshape", "Flatten", "Transpose", "Cast")
_AT_INPUTS = ("Quantize", *_MOVES)
_AT_OUTPUTS = ("Dequantize", "Softmax", *_MOVES)


class Stripped(NamedTuple):
    path: Path
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    removed: tuple[str, ...]  # the kind of each node


def strip_onnx(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    remove: str | Iterable[str] = "Dequantize",
    *,
    overwrite: bool = False,
) -> Stripped:
    """Write the model without these kinds of node at its ends, where the inner tensors take over.

    Quantize goes from inputs, Dequantize and Softmax from outputs, and Reshape, Flatten, Transpose
    and Cast from both. Scales stay in the file, so that a dump of it has them.
    """
    require("onnx", "onnx")
    from onnx import helper

    from tdq.graphs.graph import Graph

    choices = dict.fromkeys((*_AT_INPUTS, *_AT_OUTPUTS))
    kinds = {
        one_of("a node to remove", kind.lower().removesuffix("linear"), choices)
        for kind in ([remove] if isinstance(remove, str) else remove)
    }
    if not kinds:
        raise ValueError(f"name the kinds of node to remove: {listed(choices)}")
    graph = Graph.load(Path(model))
    check_not_part_of(out, graph)
    ends = _Ends(graph, kinds)
    inputs = [ends.after_input(name) for name in graph.inputs]
    outputs = list(dict.fromkeys(ends.before_output(name, inputs) for name in graph.outputs))
    removed = tuple(_kind(graph.nodes[index]) for index in sorted(ends.removed))
    if absent := sorted(kinds.difference(removed)):
        last = dict.fromkeys(
            _kind(graph.nodes[graph.producers[n]]) for n in outputs if n in graph.producers
        )
        cause = f"{model} has no {listed(absent)} to remove: it ends in {listed(last)}"
        if not removed:
            raise ValueError(cause)
        warnings.warn(cause, stacklevel=2)
    types = graph.infer_types()
    if unknown := [name for name in (*inputs, *outputs) if name not in types]:
        raise ValueError(
            f"{model} does not tell the type of {listed(unknown)}, so it cannot end there"
        )
    sides = (
        [helper.make_value_info(name, types[name]) for name in side] for side in (inputs, outputs)
    )
    stripped = graph.part(graph.needed_for(outputs, inputs), *sides)
    stripped.metadata_props.extend(graph.model.metadata_props)
    _keep_scales(graph, stripped, ends.quantizers)
    with new_model_file(out, overwrite) as path:
        save_model(stripped, path, graph.path)
    return Stripped(Path(out), tuple(inputs), tuple(outputs), removed)


class _Ends:
    """Walks inwards. Integers end a walk, since their scales describe that very tensor."""

    def __init__(self, graph: Graph, kinds: set[str]) -> None:
        self.removed: set[int] = set()
        self.quantizers: dict[str, NodeProto] = {}  # the removed node that has a tensor's scales
        self._graph = graph
        self._kinds = kinds
        self._uses = Counter([*graph.outputs, *(name for reads in graph.reads for name in reads)])
        self._readers = {name: i for i, reads in enumerate(graph.reads) for name in reads}

    def after_input(self, name: str) -> str:
        while name not in self.quantizers and self._uses[name] == 1 and name in self._readers:
            index = self._readers[name]
            node = self._graph.nodes[index]
            if not self._goes(node, _AT_INPUTS) or node.input[0] != name:
                break
            if node.output[0] in self._graph.outputs:
                break
            name = self._remove(index, node.output[0])
        return name

    def before_output(self, name: str, inputs: list[str]) -> str:
        graph = self._graph
        while name not in self.quantizers and name in graph.producers and name not in inputs:
            index = self._maker_of(name)
            node = graph.nodes[index]
            if not self._goes(node, _AT_OUTPUTS) or node.input[0] not in graph.producers:
                break
            name = self._remove(index, node.input[0])
            # In a QDQ model, the Quantize after a node that goes is a part of that node.
            maker = graph.producers[name]
            if _kind(graph.nodes[maker]) == "Quantize" and name not in inputs:
                inner = graph.nodes[maker].input[0]
                source = graph.producers.get(inner)
                if source is not None and self._goes(graph.nodes[source], ("Softmax", *_MOVES)):
                    self.removed.add(maker)
                    self.quantizers.pop(name, None)
                    name = inner
        return name

    def _maker_of(self, name: str) -> int:
        """Past any Identity, with which exporters name an output."""
        producers, nodes = self._graph.producers, self._graph.nodes
        while (node := nodes[producers[name]]).op_type == "Identity" and node.input[0] in producers:
            name = node.input[0]
        return producers[name]

    def _goes(self, node: NodeProto, allowed: tuple[str, ...]) -> bool:
        return _kind(node) in self._kinds and _kind(node) in allowed

    def _remove(self, index: int, inner: str) -> str:
        node = self._graph.nodes[index]
        self.removed.add(index)
        if _kind(node) in ("Quantize", "Dequantize"):
            self.quantizers[inner] = node
        return inner


def _kind(node: NodeProto) -> str:
    return str(node.op_type).removesuffix("Linear")


def _keep_scales(graph: Graph, model: ModelProto, quantizers: dict[str, NodeProto]) -> None:
    from tdq.graphs.graph import AXIS, BLOCK_SIZE, SCALE, ZERO_POINT, attributes_of

    notes = graph.annotations()
    for name, node in quantizers.items():
        settings = attributes_of(node)
        notes[name] = dict(zip((SCALE, ZERO_POINT), node.input[1:], strict=False)) | {
            key: str(settings[key.lower()]) for key in (AXIS, BLOCK_SIZE) if key.lower() in settings
        }
    kept = model.graph
    made = {value.name for value in (*kept.input, *kept.initializer)}
    made.update(name for node in kept.node for name in node.output)
    for name, pairs in notes.items():
        if name not in made:
            continue
        note = kept.quantization_annotation.add(tensor_name=name)
        for key, value in pairs.items():
            note.quant_parameter_tensor_names.add(key=key, value=value)
            if key in (SCALE, ZERO_POINT) and value and value not in made:
                if value not in graph.weights:
                    raise ValueError(
                        f"the scales of {name} are computed as the model runs, so none can be kept"
                    )
                kept.initializer.append(graph.weights[value])
                made.add(value)
