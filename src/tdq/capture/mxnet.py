"""An MXNet checkpoint as a source of tensors, by way of ONNX."""

import copy
import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from tdq.arrays.convert import Array
from tdq.capture.inputs import InputSpec, by_name, fit, mismatch
from tdq.capture.onnx.source import OnnxSource
from tdq.capture.relay import Relay
from tdq.capture.source import GraphSource, Layer
from tdq.graphs import mxnet
from tdq.graphs.graph import Graph
from tdq.graphs.mxnet.network import read_network
from tdq.store.tensor import Sink, Tensor


class MxnetSource(GraphSource):
    def __init__(self, path: Path) -> None:
        checkpoint = mxnet.locate(path)
        assert checkpoint is not None
        super().__init__(checkpoint.params)
        self._checkpoint = checkpoint
        self._arrays = mxnet.read_weights(checkpoint)
        self._inputs = [InputSpec(name) for name in mxnet.input_names(checkpoint)]

        self._last: tuple[object, mxnet.Translation, OnnxSource] | None = None

    def producer(self) -> dict[str, str | int]:
        return {"onnxruntime": onnxruntime.__version__, "threads": self.threads}

    def structure(self) -> str:
        return (
            f"{hashlib.sha256(self._checkpoint.symbol.read_bytes()).hexdigest()[:32]} {self.depth}"
        )

    def input_specs(self) -> list[InputSpec]:
        return self._inputs

    def give_weights(self, sink: Sink) -> None:
        nodes = read_network(self._checkpoint).operations
        users = {
            source.node.name: (node.name, node.op) for node in nodes[::-1] for source in node.inputs
        }
        for number, (name, array) in enumerate(self._arrays.items()):
            node, op = users.get(name, ("", ""))
            axis = {"Convolution": 0, "FullyConnected": 0, "Embedding": 0, "Deconvolution": 1}.get(
                op, -1
            )
            sink.add(
                Tensor(name, "weight", partial(np.asarray, array), node, op, output_axis=axis),
                number,
            )
        sink.flush()

    def translated(self, inputs: Any) -> tuple[mxnet.Translation, OnnxSource, dict[str, Array]]:
        """A symbol has no shapes of its own, so it is translated for those of the inputs."""
        if inputs is None:
            raise mismatch(self._inputs, "an MXNet model needs its inputs, or their shape=")
        given = by_name(self._inputs, inputs)
        data = fit(
            self._inputs,
            {spec.name: given[spec.name] for spec in self._inputs if spec.name in given},
        )
        kinds = {
            name: (x.shape, np.dtype(np.float32) if x.dtype == np.float64 else x.dtype)
            for name, x in data.items()
        }
        if self._last is None or self._last[0] != kinds:
            translation = mxnet.translate(self._checkpoint, kinds)
            source = OnnxSource(
                self._checkpoint.symbol, Graph(translation.model, self._checkpoint.symbol)
            )
            source.depth = self.depth
            source.adopt(self.producer())
            self._last = (kinds, translation, source)
        return self._last[1], self._last[2], given

    def run(self, inputs: Any, sink: Sink) -> dict[str, Any]:
        translation, source, given = self.translated(inputs)
        numbers = {
            name: number
            for number, name in enumerate(
                [*(spec.name for spec in self._inputs), *translation.layers]
            )
        }

        def as_mxnet_has_it(tensor: Tensor, _: int) -> tuple[Tensor, int] | None:
            if layer := translation.layers.get(tensor.name):
                tensor = copy.replace(
                    tensor, owner=layer.node, op=layer.op, sources=layer.inputs, module=None
                )
            return (tensor, numbers[tensor.name]) if tensor.name in numbers else None

        return source.run(given, Relay(sink, as_mxnet_has_it))

    def layers(self, inputs: Any) -> Iterator[Layer]:
        translation, source, given = self.translated(inputs)
        for row in source.layers(given):
            if layer := translation.layers.get(row.output.name):
                yield Layer(
                    row.output,
                    layer.op,
                    sum(self._arrays[name].size for name in layer.inputs if name in self._arrays),
                )
            elif row.op == "input":
                yield row
