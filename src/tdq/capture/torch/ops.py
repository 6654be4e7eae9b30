"""Sees every tensor operation, in eager code and inside graphs alike."""

import re
from typing import Any

from torch._ops import HigherOrderOperator
from torch.utils._python_dispatch import TorchDispatchMode

from tdq.capture.torch.calls import CallLog

_FUSED = re.compile(r"scaled_dot_product|multi_head_attention|transformer_encoder|rnn|lstm|gru")
_ALIASES = ("detach", "alias", "lift_fresh")
# Their results hold whatever was in memory.
_UNINITIALIZED = re.compile(
    r"(new_)?empty(_like|_strided|_permuted|_quantized)?|_empty_\w+|resize(_as)?"
)
# Results after these are workspaces for the backward pass.
_DEFINED_RESULTS = {"mkldnn_rnn_layer": 3, "_cudnn_rnn": 3}


class OpWatcher(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, log: CallLog) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._log = log

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # compiling is off already, and asking torch to skip it imports the compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        log = self._log
        if log.thread.is_saving:
            return func(*args, **(kwargs or {}))
        op = func.__name__.partition(".")[0].removesuffix("_")
        sources = log.sources_of((args, kwargs))
        result = func(*args, **(kwargs or {}))
        if op in _ALIASES:
            log.pass_origin(args[0], result)
        elif _UNINITIALIZED.fullmatch(op):
            if "resize" not in op and not result.is_quantized:
                result.zero_()  # or views of it would differ from run to run
        else:
            defined = result[: _DEFINED_RESULTS[op]] if op in _DEFINED_RESULTS else result
            if "batch_norm" in op and isinstance(result, tuple) and result[1].numel() == 0:
                defined = result[0]  # the batch's statistics are empty outside training
            name = log.between_ops(log.add_op, op, sources, defined)
            if _FUSED.search(op) or isinstance(func, HigherOrderOperator):
                fix = "; open_attention=True shows it" if "attention" in op or "trans" in op else ""
                log.sink.omit(name, f"it is one fused op, whose inside was not captured{fix}")
        return result
