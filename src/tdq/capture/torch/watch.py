"""Attaches a call log to a model, and takes it off again."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn

from tdq.capture.source import Depth
from tdq.capture.torch.calls import CallLog
from tdq.capture.torch.lstm import give_lstm_steps
from tdq.capture.torch.ops import OpWatcher
from tdq.capture.torch.structure import is_opaque, named_modules, op_of
from tdq.graphs.running import switched, undoing
from tdq.store.tensor import Sink

# Module.__call__ goes through this attribute if it is set. Hooks would do, except that torch turns
# the transformer's fast path off when it sees any, which changes the results.
_CALL = "_compiled_call_impl"
_NOTHING = nullcontext()
_CONTAINERS = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)


@contextmanager
def watching(model: nn.Module, sink: Sink, depth: Depth, needs_call: bool) -> Iterator[nn.Module]:
    modules = list(named_modules(model))
    weights = (
        (f"{name}.{key}".removeprefix("."), weight)
        for name, module in modules
        for key, weight in (*module._parameters.items(), *module._buffers.items())
        if weight is not None
    )
    log = CallLog(sink, weights)
    replaced: list[tuple[nn.Module, object]] = []
    with undoing(partial(_restore, replaced)), switched(partial(_turn_off_shortcuts, depth)):
        for name, module in modules:
            before = vars(module).get(_CALL)
            if isinstance(before, partial) and before.func is _call:
                raise ValueError("the model is already being recorded: end that block first")
            call = partial(_call, log, depth, module, name, op_of(module), is_opaque(module))
            replaced.append((module, before))
            vars(module)[_CALL] = call
        yield model
    if needs_call and not log.counts:
        raise ValueError(
            "the model was not called, so there is nothing to dump: call model(x), not .forward(x)"
        )
    graphs = tuple(f"{name}." if name else "" for name, module in modules if is_opaque(module))
    for name, module in modules:
        if name not in log.counts and not isinstance(module, _CONTAINERS):
            in_graph = name.startswith(graphs)
            sink.omit(
                name,
                "it is inside a graph, whose ops were captured instead"
                if in_graph
                else "it was not called",
            )


def _restore(replaced: list[tuple[nn.Module, object]]) -> None:
    for module, before in replaced:
        vars(module).pop(_CALL, None)
        if before is not None:
            vars(module)[_CALL] = before


def _call(
    log: CallLog,
    depth: Depth,
    module: nn.Module,
    name: str,
    op: str,
    is_graph: bool,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    thread = log.thread
    call = log.between_ops(log.enter, name, op, args, kwargs)
    thread.stack.append(call)
    try:
        is_first_to_see = (depth.level == "ops" or is_graph) and not thread.sees_ops
        with switched(partial(_see_ops, log)) if is_first_to_see else _NOTHING:
            result = module._call_impl(*args, **kwargs)  # type: ignore[no-untyped-call]
            number = log.between_ops(log.leave, call, result)
        if depth.lstm_steps and isinstance(module, nn.LSTM):
            arguments = [*args, *(kwargs[key] for key in ("input", "hx") if key in kwargs)]
            log.saving(
                give_lstm_steps,
                log.sink,
                module,
                call.name,
                number,
                tuple(call.inputs),
                arguments,
                result,
            )
    except Exception as error:
        log.sink.omit(call.name, "it raised an exception, which the model caught")
        if not hasattr(error, "__notes__"):
            shapes = [
                f"{str(x.dtype).removeprefix('torch.')} {tuple(x.shape)}"
                for x in (*args, *kwargs.values())
                if isinstance(x, torch.Tensor) and not x.is_nested
            ]
            is_listed = len(args) == 1 and isinstance(args[0], list)
            error.add_note(
                f"The forward pass failed in {call.name or 'the model'} ({op}), "
                f"given {', '.join(shapes) or 'no tensor'}. Check the inputs"
                + (": a list is one argument, and a tuple several." if is_listed else ".")
            )
        raise
    finally:
        thread.stack.pop()
    return result


def _turn_off_shortcuts(depth: Depth, undo: ExitStack) -> None:
    if "torch._dynamo" in sys.modules:  # or else nothing is compiled
        undo.enter_context(torch.compiler.set_stance("force_eager"))
    if depth.open_attention:
        undo.enter_context(torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH))
        undo.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)


def _see_ops(log: CallLog, undo: ExitStack) -> None:
    log.thread.sees_ops = True
    undo.callback(setattr, log.thread, "sees_ops", False)
    # TorchScript's optimizer would fuse ops out of sight.
    undo.enter_context(torch.jit.optimized_execution(False))
    undo.enter_context(OpWatcher(log))
