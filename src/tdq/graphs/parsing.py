"""Parses the bytes of an ONNX file, and leaves its large weights where they lie.

Protobuf would copy each of them as it parses, and again whenever it is read. But a message may be
parsed in parts, so this only finds where those weights start and end, and hands protobuf the rest.
"""

import math
from collections.abc import Iterator

import numpy as np
from google.protobuf.message import Message
from onnx import GraphProto, ModelProto, TensorProto, helper

from tdq.arrays.convert import Array

_LARGE_ELEMENTS = 1 << 14
_PLAIN_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT8, TensorProto.UINT8)
# Past this many fields the search costs more than it saves, and protobuf gets all that follows.
_MOST_FIELDS = {ModelProto: 1 << 8, GraphProto: 1 << 18, TensorProto: 1 << 8}
_VARINT, _SIZED = 0, 2  # protobuf's wire types


def is_large_and_plain(weight: TensorProto) -> bool:
    return (
        weight.data_type in _PLAIN_TYPES
        and not weight.external_data
        and math.prod(weight.dims) >= _LARGE_ELEMENTS
    )


def parse_in_place(contents: memoryview) -> tuple[ModelProto, dict[int, Array]]:
    """A model whose large initializers are empty, and views of their values by their index."""
    model = ModelProto()
    views = {}
    for graph in _merge_but(ModelProto.GRAPH_FIELD_NUMBER, contents, model):
        for tensor in _merge_but(GraphProto.INITIALIZER_FIELD_NUMBER, graph, model.graph):
            weight = model.graph.initializer.add()
            raw = list(_merge_but(TensorProto.RAW_DATA_FIELD_NUMBER, tensor, weight))
            if raw and (view := _view_of(raw[-1], weight)) is not None:
                views[len(model.graph.initializer) - 1] = view
            else:
                weight.ParseFromString(tensor)
    return model, views


def _view_of(raw: memoryview, weight: TensorProto) -> Array | None:
    if not is_large_and_plain(weight) or weight.HasField("raw_data") or min(weight.dims) < 0:
        return None
    dtype = helper.tensor_dtype_to_np_dtype(weight.data_type)
    if len(raw) != math.prod(weight.dims) * dtype.itemsize or weight.HasField("segment"):
        return None
    return np.frombuffer(raw, dtype).reshape(weight.dims)


def _merge_but(number: int, data: memoryview, message: Message) -> Iterator[memoryview]:
    """Parse into `message`, but yield what each large field with this number holds instead.

    Anything unusual ends the search, so that it is protobuf that judges damage.
    """
    merged = start = 0
    for _ in range(_MOST_FIELDS[type(message)]):
        tag, at = _varint(data, start)
        size, at = _varint(data, at)
        end = at + size if tag & 7 == _SIZED else at
        if tag & 7 not in (_VARINT, _SIZED) or end > len(data):
            break
        if tag == number << 3 | _SIZED and size >= _LARGE_ELEMENTS:
            message.MergeFromString(data[merged:start])
            yield data[at:end]
            merged = end
        start = end
    message.MergeFromString(data[merged:])


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """Its value and its end, which lies beyond the data if there is none."""
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    return 0, len(data) + 1
