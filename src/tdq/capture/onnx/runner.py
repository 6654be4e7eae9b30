"""Runs nodes of a graph so that every output is seen, in pieces that fit a budget."""

import ctypes
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, TypeProto, ValueInfoProto, helper, numpy_helper

from tdq.arrays.convert import Array, is_narrow
from tdq.arrays.layout import contiguous
from tdq.graphs.graph import Graph
from tdq.graphs.parsing import is_large_and_plain
from tdq.graphs.shapes import shape_of
from tdq.graphs.signs import without_mixed_signs
from tdq.graphs.weights import Weights

# An array, or whatever else ONNX Runtime made: sequences, maps and strings stay in its hands.
Value = Any

_SESSION_BYTES = 4 << 20  # what one counts as beside its weights, which also bounds their threads


# Runs one node in place of ONNX Runtime, and adds its outputs to the values.
OwnNode = Callable[[dict[str, Value]], None]


class _Kept(NamedTuple):
    kinds: object  # of the inputs that the session was made for
    size: int
    session: Any


class Runner:
    def __init__(
        self, graph: Graph, threads: int, budget: int, own: Mapping[int, OwnNode] | None = None
    ) -> None:
        self._graph = graph
        self._weights = Weights(graph)
        self._own = own or {}
        self._plan: tuple[object, list[list[int]]] = (None, [])
        self._threads = threads
        self._budget = budget
        self._types: dict[str, TypeProto] = {}  # of values that are not arrays
        self._kept: dict[tuple[int, ...], _Kept] = {}

    def run(self, nodes: Sequence[int], values: dict[str, Value], keep: set[str]) -> Iterator[int]:
        """Yield each node once its inputs and outputs are in `values`.

        Values that no later node reads are dropped piece by piece, unless they are to be kept.
        """
        graph = self._graph
        last_use = {name: index for index in nodes for name in graph.reads[index]}
        job = (list(nodes), {name: (x.shape, x.dtype) for name, x in values.items()})
        if self._plan[0] != job:
            self._plan = (job, self._pieces(nodes, values))
        for piece in self._plan[1]:
            if piece[0] in self._own:
                self._own[piece[0]](values)
            else:
                self.run_piece(piece, values)
            yield from piece
            for name in [
                name for name in values if last_use.get(name, -1) <= piece[-1] and name not in keep
            ]:
                del values[name]

    def items_of(self, name: str, value: Value) -> list[Array] | None:
        """The tensors of a sequence, or None for anything else."""
        kind = self._types[name]
        if kind.sequence_type.elem_type.tensor_type.elem_type in (0, TensorProto.STRING):
            return None
        x, y = (helper.make_value_info(side, kind) for side in "xy")
        graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "items", [x], [y])
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 16)])
        return list(self._session(model).run(None, {"x": value})[0])

    def _pieces(self, nodes: Sequence[int], values: Mapping[str, Value]) -> list[list[int]]:
        """A tensor whose size cannot be inferred is taken to be as large as its node's inputs."""
        graph = self._graph
        types = graph.infer_types({name: _type_of(value) for name, value in values.items()})
        sizes = {name: value.nbytes for name, value in values.items()}
        pieces: list[list[int]] = []
        must_cut = False
        used = 0
        for index in nodes:
            guess = max((sizes.get(name, 0) for name in graph.reads[index]), default=0)
            made = {name: _size_of(types.get(name), guess) for name in graph.nodes[index].output}
            weights = [graph.weights[name] for name in graph.reads[index] if name in graph.weights]
            cost = sum(made.values()) + sum(
                _bytes_of(weight.data_type, weight.dims) for weight in weights
            )
            sizes |= made
            if not pieces or used + cost > self._budget or must_cut or index in self._own:
                pieces.append([])
                used = 0
            pieces[-1].append(index)
            used += cost
            # Within a piece, ONNX Runtime hands float16 on unrounded, as no such hardware does.
            touched = (types.get(name) for name in (*made, *graph.reads[index]))
            must_cut = index in self._own or any(
                kind and kind.tensor_type.elem_type == TensorProto.FLOAT16 for kind in touched
            )
        return pieces

    def run_piece(self, piece: list[int], values: dict[str, Value]) -> None:
        graph = self._graph
        feed = {name: values[name] for name in graph.free_names(piece) if name in values}
        outputs = [name for index in piece for name in graph.nodes[index].output if name]
        try:
            session = self._session_for(piece, feed, outputs)
            results = session.run_with_ort_values(
                outputs, {name: _to_ort(value) for name, value in feed.items()}
            )
        except Exception as error:
            cause = str(error).rpartition(" : ")[2].strip()
            raise ValueError(f"ONNX Runtime cannot run {graph.path}: {cause}") from error
        for output, result in zip(session.get_outputs(), results, strict=True):
            value = _from_ort(result)
            values.setdefault(output.name, value)
            if not isinstance(value, np.ndarray):
                self._types[output.name] = _parse_type(output.type)

    def _session_for(self, nodes: list[int], feed: Mapping[str, Value], outputs: list[str]) -> Any:
        """The next sample runs the same pieces, so sessions are kept while their weights fit."""
        graph, key = self._graph, tuple(nodes)
        kinds = {
            name: (x.shape, x.dtype) if isinstance(x, np.ndarray) else self._types[name]
            for name, x in feed.items()
        }
        if key in self._kept and self._kept[key].kinds == kinds:
            return self._kept[key].session
        self._kept.pop(key, None)
        weights = (graph.weights[name] for name in graph.free_names(nodes) if name in graph.weights)
        size = _SESSION_BYTES + sum(_bytes_of(weight.data_type, weight.dims) for weight in weights)
        while (
            self._kept and size + sum(kept.size for kept in self._kept.values()) > self._budget // 4
        ):
            self._kept.popitem()  # the latest, since pieces come round in order
        inputs = [
            helper.make_value_info(
                name, _type_of(x) if isinstance(x, np.ndarray) else self._types[name]
            )
            for name, x in feed.items()
        ]
        lent = self._large_weights(nodes)
        results = [ValueInfoProto(name=name) for name in outputs]
        model = without_mixed_signs(graph.part(nodes, inputs, results, lent))
        names: set[str] = set()
        for node in model.graph.node:  # ONNX allows one name twice, and ONNX Runtime does not
            if node.name in names:
                node.name = ""
            names.add(node.name)
        self._kept[key] = _Kept(kinds, size, self._session(model, lent))
        return self._kept[key].session

    def _large_weights(self, nodes: list[int]) -> dict[str, Any]:
        """Handed over as they are, which is much faster than through a serialized model."""
        graph = self._graph
        return {
            name: _to_ort(self._weights.read(name))
            for name in graph.free_names(nodes)
            if name in graph.weights and is_large_and_plain(graph.weights[name])
        }

    def _session(self, model: Any, lent: Mapping[str, Any] | None = None) -> Any:
        options = ort.SessionOptions()
        if lent:
            options.add_external_initializers(list(lent), list(lent.values()))
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = self._threads
        # An arena spares the next sample its page faults, but one for each piece would hold all.
        options.enable_cpu_mem_arena = len(self._plan[1]) == 1
        options.enable_mem_pattern = False
        options.log_severity_level = 4
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path",
            str(self._graph.path.parent.absolute()),
        )
        return ort.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )


def _type_of(array: Array) -> TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _parse_type(text: str) -> TypeProto:
    """From ONNX Runtime's spelling, such as seq(tensor(float))."""
    kind, _, inside = text.removesuffix(")").partition("(")
    if kind == "map":
        key, _, value = inside.partition(",")
        return helper.make_map_type_proto(
            TensorProto.DataType.Value(key.upper()), _parse_type(value)
        )
    if kind in ("seq", "optional"):
        wrap = helper.make_sequence_type_proto if kind == "seq" else helper.make_optional_type_proto
        return wrap(_parse_type(inside))
    return helper.make_tensor_type_proto(TensorProto.DataType.Value((inside or kind).upper()), None)


def _bytes_of(element_type: int, shape: Sequence[int]) -> int:
    return (
        math.prod(shape)
        * helper.tensor_dtype_to_np_dtype(element_type or TensorProto.FLOAT).itemsize
    )


def _size_of(kind: TypeProto | None, guess: int) -> int:
    shape = shape_of(kind)
    if kind is None or shape is None:
        return guess
    least = _bytes_of(kind.tensor_type.elem_type, [n for n in shape if isinstance(n, int)])
    return least if all(isinstance(n, int) for n in shape) else max(least, guess)


def _to_ort(value: Value) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.type.__module__ != "ml_dtypes":
        return ort.OrtValue.ortvalue_from_numpy(contiguous(value))
    packed = numpy_helper.from_array(value)
    result = ort.OrtValue.ortvalue_from_shape_and_type(value.shape, packed.data_type)
    ctypes.memmove(result.data_ptr(), packed.raw_data, len(packed.raw_data))
    return result


def _from_ort(value: Any) -> Value:
    if not value.has_value() or not value.is_tensor() or value.element_type() == TensorProto.STRING:
        return value
    dtype = helper.tensor_dtype_to_np_dtype(value.element_type())
    if dtype.name != "bfloat16" and not is_narrow(dtype):
        return value.numpy()
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(
        TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=raw)
    )
