"""Names the tensors of module calls and of ops, as they happen."""

import itertools
import threading
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from msgspec import Struct, field
from torch._C._functorch import is_functorch_wrapped_tensor

from tdq.arrays.nesting import tensors_in
from tdq.capture.values import values_of
from tdq.store.manifest import Role
from tdq.store.tensor import Sink, Tensor


class Call(Struct):
    """One call of a module that has not returned yet."""

    name: str  # such as "relu#1"
    owner: str
    op: str
    inputs: list[str] = field(default_factory=list)
    held: list[Callable[[int], None]] = field(default_factory=list)
    op_counts: dict[str, int] = field(default_factory=dict)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.stack: list[Call] = []
        self.is_saving = False  # ops that tdq itself causes are not the model's
        self.sees_ops = False
        # Torch gives a thread its count on first use, which would not outlast a parallel region.
        torch.get_num_threads()


class CallLog:
    def __init__(self, sink: Sink, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        self.sink = sink
        self.thread = _ThreadState()
        self.counts: dict[str, itertools.count[int]] = {}
        self._numbers = itertools.count()
        self._origins: dict[int, tuple[weakref.ref[Any], str, int | None]] = {}
        for name, weight in weights:
            self._note_origin(weight, name)

    def enter(self, owner: str, op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        """Save the inputs now, since the call may change them. They are numbered when it ends."""
        call = Call(_nth(owner, next(self.counts.setdefault(owner, itertools.count()))), owner, op)
        for path, value in _inputs_in(args, kwargs):
            if self._is_out_of_reach(call.name, value):
                continue
            origin = self._origin(value)
            tensor = self._tensor(call.name, owner, op, "input", path, value, origin)
            tensor.port = None if self.thread.stack else len(call.inputs)
            call.held.append(self.sink.hold(tensor))
            call.inputs.append(tensor.name)
            if not origin:
                self._note_origin(value, tensor.name)
        return call

    def leave(self, call: Call, result: Any) -> int:
        """Returns the call's number."""
        number = next(self._numbers)
        for release in call.held:
            release(number)
        for place, (path, value) in enumerate(tensors_in(result)):
            sources = self._origin(value) or tuple(call.inputs)
            tensor = self._tensor(call.name, call.owner, call.op, "output", path, value, sources)
            tensor.is_final = len(self.thread.stack) == 1
            tensor.port = place if tensor.is_final else None
            self._add(tensor, value, number)
        return number

    def sources_of(self, arguments: Any) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(
                name for _, value in tensors_in(arguments) for name in self._origin(value)
            )
        )

    def add_op(self, op: str, sources: tuple[str, ...], result: Any) -> str:
        """Returns the name of this call of the op."""
        call = self.thread.stack[-1]
        name = f"{call.name}/{_nth(op, call.op_counts.setdefault(op, 0))}"
        outputs = tensors_in(result)
        if outputs:
            call.op_counts[op] += 1
            number = next(self._numbers)
            for path, value in outputs:
                self._add(
                    self._tensor(name, call.owner, op, "output", path, value, sources),
                    value,
                    number,
                )
        return name

    def pass_origin(self, source: torch.Tensor, alias: torch.Tensor) -> None:
        for name in self._origin(source):
            self._note_origin(alias, name)

    def _is_out_of_reach(self, name: str, value: Any) -> bool:
        if type(value) is torch.Tensor and is_functorch_wrapped_tensor(value):
            self.sink.omit(name, "it ran inside torch.vmap or another transform")
            return True
        return False

    def _add(self, tensor: Tensor, value: Any, number: int) -> None:
        if self._is_out_of_reach(tensor.name, value):
            return
        self.sink.add(tensor, number)
        self._note_origin(value, tensor.name)

    def between_ops[T](self, note: Callable[..., T], *arguments: Any) -> T:
        """Call `enter`, `leave` and `add_op` through this."""
        result: T = self.saving(self.sink.between_ops, partial(note, *arguments))
        return result

    def saving[T](self, save: Callable[..., T], *arguments: Any) -> T:
        self.thread.is_saving = True
        try:
            return save(*arguments)
        finally:
            self.thread.is_saving = False

    @staticmethod
    def _tensor(
        name: str, owner: str, op: str, role: Role, path: str, value: Any, sources: tuple[str, ...]
    ) -> Tensor:
        return Tensor(
            f"{name}:{role}{path}", role, partial(values_of, value), owner, op, role + path, sources
        )

    def _note_origin(self, value: Any, name: str) -> None:
        self._origins[id(value)] = (weakref.ref(value), name, _version(value))

    def _origin(self, value: Any) -> tuple[str, ...]:
        """The name that this very tensor was last saved under, unless it has changed unseen."""
        known, name, version = self._origins.get(id(value), (None, "", None))
        if known is None or known() is not value:
            return ()
        return (name,) if self.thread.sees_ops or version == _version(value) else ()


def _inputs_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[tuple[str, Any]]:
    if len(args) == 1 and not kwargs:  # most calls, which need no search through a dict
        return [(f".0{path}", value) for path, value in tensors_in(args[0])]
    return tensors_in({**dict(enumerate(args)), **kwargs})


def _nth(name: str, index: int) -> str:
    return f"{name}#{index}" if index else name


def _version(value: Any) -> int | None:
    return value._version if isinstance(value, torch.Tensor) and not value.is_inference() else None
