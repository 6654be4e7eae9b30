"""Inlines those of an ONNX model's own functions that lead to certain ops."""

from collections.abc import Collection

from onnx import FunctionProto, ModelProto, inliner

from tdq.graphs.graph import all_nodes


def inline_down_to(model: ModelProto, ops: Collection[str]) -> ModelProto:
    """A model whose functions use none of these ops. The one that is given may change.

    It goes one level at a time, since only then does each call show which attributes it leaves out.
    """
    for _ in range(len(model.functions)):
        outermost = _outermost_leading_to(model, ops)
        if not outermost:
            break
        _share_opsets(model)
        for function in outermost:
            _prepare(function, model)
        model = inliner.inline_selected_functions(model, [(f.domain, f.name) for f in outermost])
    return model


def _outermost_leading_to(model: ModelProto, ops: Collection[str]) -> list[FunctionProto]:
    calls = [
        (f, {(node.domain, node.op_type) for node in all_nodes(f.node)}) for f in model.functions
    ]
    called = {call for _, own in calls for call in own}
    leading = {call for call in called if call[1] in ops}
    while more := {(f.domain, f.name) for f, own in calls if own & leading} - leading:
        leading |= more
    return [f for f, own in calls if own & leading and (f.domain, f.name) not in called]


def _prepare(function: FunctionProto, model: ModelProto) -> None:
    """Do what ONNX's inliner leaves out."""
    # It drops the defaults of attributes.
    identity = (function.domain, function.name, function.overload)
    for node in all_nodes(model.graph.node):
        if (node.domain, node.op_type, node.overload) == identity:
            given = {attribute.name for attribute in node.attribute}
            node.attribute.extend(a for a in function.attribute_proto if a.name not in given)
    # It gives every call the types that were noted of one.
    del function.value_info[:]


def _share_opsets(model: ModelProto) -> None:
    """The inliner refuses any that differ. ONNX Runtime reads all functions by the model's."""
    versions = {opset.domain: opset.version for opset in model.opset_import}
    for function in model.functions:
        for opset in function.opset_import:
            if opset.domain not in versions:
                model.opset_import.append(opset)
            opset.version = versions.setdefault(opset.domain, opset.version)
