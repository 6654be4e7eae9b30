"""A TFLite model as a source of tensors, run by LiteRT's reference kernels."""

import hashlib
import math
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import ai_edge_litert
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tdq.arrays.convert import Array
from tdq.capture.inputs import InputSpec, by_name, fit, mismatch
from tdq.capture.source import GraphSource, Layer
from tdq.errors import check_real_file, close_names
from tdq.reading import Limit
from tdq.store.manifest import Role
from tdq.store.tensor import Integers, Sink, Tensor

_LIMIT = Limit("a TFLite model", 32 << 10)
_OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_OUTPUT_AXES = {
    "CONV_2D": 0,
    "FULLY_CONNECTED": 0,
    "TRANSPOSE_CONV": 0,
    "DEPTHWISE_CONV_2D": 3,
    "EMBEDDING_LOOKUP": 0,
    "CONV_3D": 4,
}


class TfliteSource(GraphSource):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        _LIMIT.check(path)
        if check_real_file(path)[4:8] != b"TFL3":
            raise ValueError(f"{path} is not a TFLite model: it lacks the mark TFL3.")
        self._contents = path.read_bytes()
        interpreter = self._interpreter()
        try:
            self._details = {detail["index"]: detail for detail in interpreter.get_tensor_details()}
            self._read_graph()
        except (LookupError, ValueError, struct.error) as error:
            raise ValueError(f"{path} is damaged ({error!r:.100}): copy it again.") from None

    def _read_graph(self) -> None:
        model = schema.ModelT.InitFromPackedBuf(self._contents)
        graph, self._graph_count = model.subgraphs[0], len(model.subgraphs)
        self._inputs, self._outputs = _indices(graph.inputs), _indices(graph.outputs)
        self._ops = [
            (
                _op_name(model.operatorCodes[op.opcodeIndex]),
                _indices(op.inputs),
                _indices(op.outputs),
            )
            for op in graph.operators or ()
        ]
        self._composites = [
            cast(bytes, op.builtinOptions2.name or b"").decode(errors="replace")
            for op in graph.operators or ()
            if isinstance(op.builtinOptions2, schema.StableHLOCompositeOptionsT)
        ]
        self._weights = [
            i for i, tensor in enumerate(graph.tensors) if _has_data(model.buffers[tensor.buffer])
        ]
        self._names: list[str] = []
        taken: set[str] = set()
        for index, tensor in enumerate(graph.tensors):  # names may be empty or repeated
            name = (tensor.name or b"").decode(errors="replace")
            self._names.append(name if name and name not in taken else f"{name}@{index}")
            taken.add(name)
        used = (index for _, reads, writes in self._ops for index in (*reads, *writes))
        if (last := max((*self._inputs, *self._outputs, *used), default=-1)) >= len(self._names):
            raise IndexError(f"there is no tensor {last}")

    def producer(self) -> dict[str, str | int]:
        return {"litert": ai_edge_litert.__version__, "threads": 1}

    def structure(self) -> str:
        return f"{hashlib.sha256(self._contents).hexdigest()[:32]} {self.depth}"

    def input_specs(self) -> list[InputSpec]:
        return [self._spec(index) for index in self._inputs]

    def closed_ops(self) -> list[str]:
        return [op for op, _, _ in self._ops] + self._composites

    def give_weights(self, sink: Sink) -> None:
        interpreter = self._interpreter()
        users: dict[int, str] = {}
        for op, reads, writes in reversed(self._ops):  # float16 weights are widened before use
            users |= dict.fromkeys(reads, users.get(writes[0], op) if op == "DEQUANTIZE" else op)
        for number, index in enumerate(self._weights):
            op = users.get(index, "")
            if tensor := self._tensor(interpreter, index, "weight", op, sink):
                tensor.output_axis = _OUTPUT_AXES.get(op, -1)
                sink.add(tensor, number)
        for number in range(1, self._graph_count):
            sink.omit(f"subgraph {number}", "only the first subgraph is captured")
        sink.flush()

    def run(self, inputs: Any, sink: Sink) -> dict[str, Any]:
        finals = [self._index_of(name) for name in self.depth.until] or self._outputs
        given = by_name(self.input_specs(), inputs)
        made = (self._names[index] for _, _, writes in self._ops for index in writes)
        if middle := next((name for name in made if name in given), None):
            raise mismatch(
                self.input_specs(),
                f"a TFLite model runs as a whole, so it cannot start at {middle}: give its inputs",
            )
        interpreter = self._interpreter(fit(self.input_specs(), given))
        for number, index in enumerate(self._inputs):
            if tensor := self._tensor(interpreter, index, "input", "", sink):
                tensor.slot, tensor.port = "input", number
                sink.add(tensor, number)
        waiting = set(finals)
        for number, (op, reads, writes) in enumerate(self._ops, len(self._inputs)):
            for place, index in enumerate(writes):
                if tensor := self._tensor(interpreter, index, "output", op, sink):
                    tensor.slot = "output" if len(writes) == 1 else f"output.{place}"
                    tensor.sources = tuple(self._names[read] for read in reads)
                    tensor.is_final = index in finals
                    tensor.port = finals.index(index) if tensor.is_final else None
                    sink.add(tensor, number)
            waiting -= set(writes)
            if self.depth.until and not waiting:
                break
        return {self._names[index]: interpreter.get_tensor(index) for index in finals}

    def layers(self, inputs: Any) -> Iterator[Layer]:
        yield from (Layer(spec, "input", 0) for spec in self.input_specs())
        weights = set(self._weights)
        for op, reads, writes in self._ops:
            count = sum(
                math.prod(self._details[i]["shape"].tolist()) for i in reads if i in weights
            )
            yield from (
                Layer(self._spec(index), op, 0 if place else count)
                for place, index in enumerate(writes)
            )

    def _interpreter(self, inputs: dict[str, Array] | None = None) -> Any:
        """A new one each time, so that no state is left from an earlier run."""
        try:
            interpreter = Interpreter(
                model_content=self._contents,
                experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
                experimental_preserve_all_tensors=True,
            )
        except ValueError as error:
            raise ValueError(
                f"{self.path} is cut short, damaged or too new for LiteRT: {error}"
            ) from None
        if inputs is None:
            return interpreter
        try:
            for index in self._inputs:
                interpreter.resize_tensor_input(index, inputs[self._names[index]].shape)
            interpreter.allocate_tensors()
            for index in self._inputs:
                interpreter.set_tensor(index, inputs[self._names[index]])
            interpreter.invoke()
        except RuntimeError as error:
            raise ValueError(f"LiteRT cannot run {self.path}: {error}") from None
        return interpreter

    def _index_of(self, name: str) -> int:
        if name not in self._names:
            raise ValueError(f"{self.path} has no tensor {name!r}{close_names(name, self._names)}")
        return self._names.index(name)

    def _spec(self, index: int) -> InputSpec:
        detail = self._details[index]
        shape = tuple(
            "?" if extent < 0 else extent for extent in detail["shape_signature"].tolist()
        )
        return InputSpec(self._names[index], shape, np.dtype(detail["dtype"]))

    def _tensor(
        self, interpreter: Any, index: int, role: Role, op: str, sink: Sink
    ) -> Tensor | None:
        name, detail = self._names[index], self._details.get(index)
        if (
            detail is None
            or np.dtype(detail["dtype"]).kind in "OSU"
            or detail["sparsity_parameters"]
        ):
            sink.omit(name, "it holds strings, a resource or sparse data")
            return None
        return Tensor(name, role, partial(_read, interpreter, detail), name, op)


def _read(interpreter: Any, detail: dict[str, Any]) -> Array | Integers:
    array: Array = np.asarray(interpreter.get_tensor(detail["index"]))
    meaning = detail["quantization_parameters"]
    scale, zero_point = meaning["scales"], meaning["zero_points"]
    if not len(scale) or array.dtype.kind not in "iu":
        return array
    if len(scale) == 1:
        return Integers(array, scale[0], zero_point[0])
    return Integers(
        array, scale, zero_point, meaning["quantized_dimension"] if array.ndim > 1 else 0
    )


def _indices(tensors: Any) -> list[int]:
    return [] if tensors is None else [int(index) for index in tensors if index >= 0]


def _has_data(buffer: Any) -> bool:
    return (buffer.data is not None and len(buffer.data) > 0) or buffer.size > 1


def _op_name(code: Any) -> str:
    if code.customCode:
        return str(code.customCode.decode(errors="replace"))
    return str(_OP_NAMES.get(max(code.builtinCode, code.deprecatedBuiltinCode), "UNKNOWN"))
