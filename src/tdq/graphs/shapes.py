"""The types and shapes that an ONNX model's tensors can be known to have without running it."""

from collections.abc import Iterable
from contextlib import suppress

from onnx import ModelProto, TypeProto, ValueInfoProto, shape_inference, version_converter

from tdq.graphs.constants import STANDARD_DOMAINS

# The first in which ONNX's inference follows a computed shape into a Reshape.
_FOLLOWING_OPSET = 14
_NOT_CONVERTIBLE = (RuntimeError, version_converter.ConvertError, shape_inference.InferenceError)


def types_in(model: ModelProto, outputs: Iterable[ValueInfoProto]) -> dict[str, TypeProto]:
    """Those that can be inferred. Where that gives no shape, `outputs` keep the one they state."""
    inferred = _infer(model)
    if _is_old(model) and not all(map(_has_shape, inferred)):
        with suppress(*_NOT_CONVERTIBLE):
            newer = _infer(version_converter.convert_version(model, _FOLLOWING_OPSET))
            typed = {value.name for value in inferred}  # an old Dropout's mask would become bool
            inferred += [value for value in newer if value.name in typed]
    return {value.name: value.type for value in sorted([*outputs, *inferred], key=_has_shape)}


def shape_of(kind: TypeProto | None) -> tuple[int | str, ...] | None:
    """An extent that varies is its label, or "?"."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    dims = kind.tensor_type.shape.dim
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or "?"
        for dim in dims
    )


def _infer(model: ModelProto) -> list[ValueInfoProto]:
    graph = shape_inference.infer_shapes(model, data_prop=True).graph
    return [value for value in graph.value_info if value.type.ByteSize()]


def _is_old(model: ModelProto) -> bool:
    return any(
        opset.domain in STANDARD_DOMAINS and opset.version < _FOLLOWING_OPSET
        for opset in model.opset_import
    )


def _has_shape(value: ValueInfoProto) -> bool:
    return shape_of(value.type) is not None
