"""Readies a float model for quantizing. A tensor that is left keeps its name and its values."""

import math

import onnx
from onnx import NodeProto, helper
from onnxscript import ir, optimizer, version_converter

from tdq.graphs.external import ExternalData
from tdq.graphs.graph import Graph
from tdq.graphs.muting import muted

_LARGEST_FOLDED = 1 << 28  # elements, so that a transposed or reshaped weight is a weight again
_MOST_FUSED = 4
_ALLOWZERO_OPSET = 14


def folded(graph: Graph, opset: int) -> Graph:
    """With constants and BatchNorms folded, types inferred, nodes named, and this opset or more."""
    _check_size(graph)
    # The optimizer would rename an input that is also an output.
    made = [value for value in graph.model.graph.output if value.name not in graph.inputs]
    whole = graph.part(range(len(graph.nodes)), list(graph.inputs.values()), made)
    ExternalData(graph.path).embed(whole)
    model = ir.from_proto(onnx.shape_inference.infer_shapes(whole))
    if model.opset_imports.get("", 0) < opset:
        _upgrade(model, opset, graph)
    for _ in range(2):  # a BatchNorm is folded only into a Conv or Gemm with weights of its own
        _optimize(model)
        if not (_make_gemms(model.graph) | _unshare_weights(model.graph)):
            break
    result = onnx.shape_inference.infer_shapes(ir.to_proto(model))
    names: set[str] = set()
    for node in result.graph.node:
        node.name = _former_name(graph, node) or node.output[0]
        while node.name in names:
            node.name += f"_{node.output[0]}"
        names.add(node.name)
    return Graph(result, graph.path)


def _check_size(graph: Graph) -> None:
    size = sum(
        math.prod(weight.dims) * helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize
        for weight in graph.weights.values()
    )
    if size > onnx.checker.MAXIMUM_PROTOBUF:
        raise ValueError(
            f"{graph.path} has {size / 1e9:.1f} GB of weights, but is quantized as one protobuf, "
            "which holds 2 GB: split it into stages, and convert each."
        )


def _upgrade(model: ir.Model, opset: int, graph: Graph) -> None:
    with muted(version_converter.__name__):  # it warns of which converter it takes
        version_converter.convert_version(model, opset, fallback=True)
    if model.opset_imports.get("", 0) < opset:
        raise ValueError(
            f"{graph.path} cannot be brought to opset {opset}, which its quantizers need: export "
            "it with that opset."
        )
    model.ir_version = max(model.ir_version, 10 if opset >= 21 else 7)


def _optimize(model: ir.Model) -> None:
    with muted("onnx_ir.passes"):  # one warns of each weight that it passes over
        optimizer.optimize_ir(model, input_size_limit=_LARGEST_FOLDED)
    if model.opset_imports[""] < _ALLOWZERO_OPSET:
        # The optimizer gives Reshape this in any opset. It matters only to an empty tensor.
        for node in model.graph.all_nodes():
            node.attributes.pop("allowzero", None)


def _make_gemms(graph: ir.Graph) -> bool:
    """Of each MatMul of matrices before a BatchNorm, with any bias. True if there was one."""
    found = False
    for product in [node for node in graph if node.op_type == "MatMul"]:
        operands, chain = [value for value in product.inputs if value is not None], [product]
        if any(value.shape is None or len(value.shape) != 2 for value in operands):
            continue
        if (adder := _only_reader(product, "Add")) is not None:
            operands += [x for x in adder.inputs if x is not None and x.producer() is not product]
            chain.append(adder)
        result, norm = chain[-1].outputs[0], _only_reader(chain[-1], "BatchNormalization")
        if norm is None or not all(value.is_initializer() for value in operands[1:]):
            continue
        if result.shape is not None and result.shape == product.outputs[0].shape:
            gemm = ir.Node("", "Gemm", operands)
            ir.convenience.replace_nodes_and_values(
                graph, chain[-1], chain, [gemm], [result], gemm.outputs
            )
            found = True
    return found


def _only_reader(node: ir.Node, op: str) -> ir.Node | None:
    readers = [reader for reader, _ in node.outputs[0].uses()]
    is_private = len(readers) == 1 and not node.outputs[0].is_graph_output()
    return readers[0] if is_private and readers[0].op_type == op else None


def _unshare_weights(graph: ir.Graph) -> bool:
    """Each reader may need a float weight at another scale, or as it is. True if any was shared."""
    count = len(graph.initializers)
    for weight in list(graph.initializers.values()):
        uses = list(weight.uses()) if weight.dtype == ir.DataType.FLOAT else []
        for number, (node, place) in enumerate(uses[1:], 1):
            name = f"{weight.name}_{number}"
            while name in graph.initializers:
                name += "_"
            assert weight.const_value is not None
            values = ir.tensor(weight.const_value.numpy(), name=name)
            own = ir.Value(name=name, shape=weight.shape, type=weight.type, const_value=values)
            graph.register_initializer(own)
            node.replace_input_with(place, own)
    return len(graph.initializers) > count


def _former_name(graph: Graph, node: NodeProto) -> str:
    """A Conv that took in its BatchNorm is still called what the user calls it."""
    chain: list[NodeProto] = []
    name = node.output[0]
    while name in graph.producers and name not in node.input and len(chain) < _MOST_FUSED:
        chain.append(graph.nodes[graph.producers[name]])
        name = next((read for read in chain[-1].input if not graph.is_weight(read)), "")
    alike = [former for former in chain if former.op_type == node.op_type]
    return str([*alike, *chain[::-1], node][0].name)
