"""What a dump needs of a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from tdq.arrays.convert import Array, as_array
from tdq.capture.nesting import is_tensor, tensors_in
from tdq.store.tensor import Integers, Sink, Tensor

Level = Literal["modules", "ops"]


@dataclass(frozen=True)
class Depth:
    """How far inside a model to look."""

    level: Level = "modules"
    open_attention: bool = False

    def __post_init__(self) -> None:
        if self.level not in ("modules", "ops"):
            raise ValueError(f'level is {self.level!r}, but must be "modules" or "ops"')


class Source:
    """Weights by name. A source that can also run overrides the rest."""

    def __init__(self, weights: Mapping[str, Any], description: str = "a state dict") -> None:
        self._weights = weights
        self._description = description

    def producer(self) -> dict[str, str | int]:
        """What the manifest says of the framework."""
        return {}

    def adopt(self, producer: dict[str, str | int]) -> None:
        """In a worker, take over the settings that results depend on."""

    def give_weights(self, sink: Sink) -> None:
        for number, (name, value) in enumerate(named_tensors(self._weights, sink)):
            sink.add(
                Tensor(name, "weight", partial(values_of, value), name.rpartition(".")[0]), number
            )
        sink.flush()

    def run(self, inputs: Any, sink: Sink) -> None:
        raise self._cannot_run()

    def watching(self, sink: Sink) -> AbstractContextManager[None]:
        """Give the sink the activations of whatever calls the model meanwhile."""
        raise self._cannot_run()

    def structure(self) -> str:
        """All that decides the activations, other than weights and inputs."""
        raise self._cannot_run()

    def _cannot_run(self) -> Exception:
        return ValueError(
            f"{self._description} holds weights but no model to run: dump it without inputs, or "
            "load "
            "it into the model and dump that"
        )


class Deferred:
    """A tensor in a file, which is read when it is wanted."""

    def __init__(self, read: Any) -> None:
        self.read = read


def named_tensors(state: Mapping[str, Any], sink: Sink) -> list[tuple[str, Any]]:
    """The tensors of a state dict, also those inside its values."""
    found: dict[str, Any] = {}
    for key, value in state.items():
        name = str(key).replace("_orig_mod.", "")
        inside = (
            [("", value)]
            if isinstance(value, Deferred) or is_tensor(value)
            else tensors_in(value, Deferred)
        )
        if not inside:
            sink.omit(name, f"it is {type(value).__name__}, not a tensor")
        for path, tensor in inside:
            if name + path in found:
                raise ValueError(f"two weights would both be named {name + path!r}: rename one")
            found[name + path] = tensor
    return list(found.items())


def values_of(value: Any) -> Array | Integers:
    if isinstance(value, Deferred):
        return values_of(value.read())
    return _torch_reader()(value) if hasattr(value, "is_quantized") else as_array(value)


@cache
def _torch_reader() -> Callable[[Any], Array | Integers]:
    from tdq.capture.torch.values import torch_values

    return torch_values
