"""The data that an ONNX model keeps in other files."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, external_data_helper, helper, numpy_helper

from tdq import _core
from tdq.arrays.convert import Array, is_narrow
from tdq.errors import size_of
from tdq.graphs.graph import all_nodes, subgraphs


class ExternalData:
    """It is mapped, so that its size does not matter. onnx's own reader refuses linked files."""

    def __init__(self, model_path: Path) -> None:
        self._path = model_path
        self._map = cache(self._map_file)

    def values_of(self, tensor: TensorProto) -> Array:
        where = self._place_of(tensor)
        contents = self._map(where.location)[where.offset or 0 :][: where.length]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        if is_narrow(dtype):  # may be packed, which onnx knows how to undo
            return numpy_helper.to_array(
                TensorProto(
                    dims=tensor.dims, data_type=tensor.data_type, raw_data=contents.tobytes()
                )
            )
        size = math.prod(tensor.dims) * dtype.itemsize
        if where.length not in (None, size):
            raise ValueError(
                f"{self._path} is damaged: {tensor.name} has a length of {where.length}, but "
                f"{dtype} {tuple(tensor.dims)} needs {size}."
            )
        if contents.size < size:
            raise ValueError(
                f"{self._path.parent / where.location} is cut short: copy or download it again."
            )
        return np.ndarray(tuple(tensor.dims), dtype, contents)

    def embed(self, model: ModelProto) -> None:
        """Make the model, or one made of its parts, hold that data itself."""
        for tensor in _external_tensors(model):
            tensor.raw_data = numpy_helper.from_array(self.values_of(tensor)).raw_data
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")

    def files_of(self, model: ModelProto) -> set[Path]:
        return {self._path.parent / self._place_of(x).location for x in _external_tensors(model)}

    def _place_of(self, tensor: TensorProto) -> external_data_helper.ExternalDataInfo:
        try:
            return external_data_helper.ExternalDataInfo(tensor)
        except ValueError as error:
            raise ValueError(f"{self._path} is damaged: {tensor.name}: {error}") from None

    def _map_file(self, location: str) -> Array:
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise ValueError(f"{self._path} keeps weights in {location!r}, outside its folder.")
        size_of(self._path.parent / location)
        return _core.map_file(self._path.parent / location, True)


def _external_tensors(model: ModelProto) -> Iterator[TensorProto]:
    tensors = list(model.graph.initializer)
    for owner in (model.graph, *model.functions):
        for node in all_nodes(owner.node):
            tensors += (weight for body in subgraphs(node) for weight in body.initializer)
            tensors += (x for value in node.attribute for x in (value.t, *value.tensors))
    return filter(external_data_helper.uses_external_data, tensors)
