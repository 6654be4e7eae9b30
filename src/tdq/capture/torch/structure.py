"""What a model is made of, whether it is eager, compiled, scripted or exported."""

import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from tdq.capture import fingerprint


def named_modules(
    model: nn.Module, remove_duplicate: bool = True
) -> Iterator[tuple[str, nn.Module]]:
    """Modules by the names that they had before `torch.compile`, without its wrappers."""
    for name, module in model.named_modules(remove_duplicate=remove_duplicate):
        if "_orig_mod" not in module._modules:
            yield f"{name}.".replace("_orig_mod.", "")[:-1], module


def op_of(module: nn.Module) -> str:
    exported = getattr(module, "_ty", None) if _is_unflattened(module) else None
    name = module.original_name if isinstance(module, torch.jit.ScriptModule) else exported
    return str(name or type(module).__name__).rpartition(".")[2]


def is_opaque(module: nn.Module) -> bool:
    """Whether the module is a graph of ops, which never calls its children from Python."""
    if isinstance(module, torch.fx.GraphModule):
        return any(isinstance(node.target, torch._ops.OpOverload) for node in module.graph.nodes)
    return isinstance(module, torch.jit.ScriptModule)


def check_not_frozen_in_training(model: nn.Module) -> None:
    """Refuse a graph that recorded training mode as a constant, which `eval()` cannot undo."""
    for module in _outermost_graphs(model):
        for op, arguments in _constant_arguments(module):
            is_training = arguments.get("train") is True or arguments.get("training") is True
            is_random = arguments.get("p", arguments.get("dropout", 0)) != 0
            if is_training and (is_random or arguments.get("running_mean") is not None):
                raise ValueError(
                    f"the model was traced or exported in training mode, so its {op} stays in it "
                    "and "
                    "the results cannot be repeated: call .eval(), then trace or export it again"
                )


def describe(model: nn.Module) -> str:
    """A hash of the modules' types, attributes and code."""
    own = {*vars(nn.Module()), "_compiled_call_impl", "_flat_weight_refs"}
    parts: list[object] = []
    for name, module in named_modules(model):
        if isinstance(module, torch.jit.ScriptModule):
            details: object = re.sub(r"___torch_mangle_\d+\.", "", getattr(module, "code", ""))
        elif is_opaque(module) or _is_unflattened(module):
            details = str(getattr(module, "graph", ""))
        else:
            details = (
                module.forward,
                {key: value for key, value in vars(module).items() if key not in own},
            )
        parts.append((name, op_of(module), details))
    return fingerprint.of_value(parts)


def hidden_tensors(modules: dict[str, nn.Module]) -> tuple[dict[str, torch.Tensor], list[str]]:
    """Weights that `state_dict` lacks, and the graphs whose packed weights cannot be reached."""
    found: dict[str, torch.Tensor] = {}
    packed = []
    for name, module in modules.items():
        prefix = f"{name}." if name else ""
        attributes = vars(module)
        if torch.Tensor in map(type, attributes.values()):  # which is seldom, and quick to ask
            found |= {
                prefix + key: value
                for key, value in attributes.items()
                if type(value) is torch.Tensor
            }
        if isinstance(module, torch.jit.ScriptModule) and hasattr(module, "forward"):
            graph: Any = module.graph
            constants = (node.output().toIValue() for node in graph.findAllNodes("prim::Constant"))
            tensors = (value for value in constants if isinstance(value, torch.Tensor))
            found |= {f"{prefix}constant.{number}": value for number, value in enumerate(tensors)}
            if "PackedParams" in str(graph):
                packed.append(f"{prefix}_packed_params")
    return found, packed


def _is_unflattened(module: nn.Module) -> bool:
    return type(module).__module__ == "torch.export.unflatten"


def _outermost_graphs(module: nn.Module) -> Iterator[nn.Module]:
    if is_opaque(module) or _is_unflattened(module):
        yield module
    if not (isinstance(module, torch.jit.ScriptModule) and hasattr(module, "forward")):
        for child in module.children():
            yield from _outermost_graphs(child)


def _constant_arguments(module: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each op of a graph, with its arguments by name. Those that vary are `...`."""
    if not isinstance(module, torch.jit.ScriptModule):
        for node in getattr(getattr(module, "graph", None), "nodes", ()):
            if isinstance(node.target, torch._ops.OpOverload):
                names = (argument.name for argument in node.target._schema.arguments)
                yield (
                    node.target.__name__.partition(".")[0],
                    dict(zip(names, node.args, strict=False), **node.kwargs),
                )
    elif hasattr(module, "forward"):
        graph = module.inlined_graph
        for node in graph.nodes():
            if " train" in node.schema():
                names = (
                    argument.name for argument in torch._C.parse_schema(node.schema()).arguments
                )
                values = (
                    v.toIValue() if v.node().kind() == "prim::Constant" else ...
                    for v in node.inputs()
                )
                yield node.kind().removeprefix("aten::"), dict(zip(names, values, strict=False))
