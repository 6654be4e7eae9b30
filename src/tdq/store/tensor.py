"""What a source of tensors hands to a dump."""

from collections.abc import Callable
from copy import replace
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from tdq.arrays.convert import Array
from tdq.store.layer import Layer
from tdq.store.manifest import Role


class Integers(NamedTuple):
    """A tensor that was born as integers, with what they mean."""

    array: Array
    scale: Any
    zero_point: Any
    axis: int | None = None
    group_size: int | None = None


def array_of(values: Array | Integers) -> Array:
    return values.array if isinstance(values, Integers) else values


class Tensor(Struct):
    name: str
    role: Role
    read: Callable[[], Array | Integers]  # called only if the tensor is wanted
    owner: str = ""  # the module or node
    op: str = ""
    slot: str = ""  # where an activation is in its call, such as "input.0"
    sources: tuple[str, ...] = ()
    # A weight's output channel: -1 if it has none, and None if its op is unknown.
    output_axis: int | None = None
    is_final: bool = False  # one of the model's own outputs
    module: str | None = None  # the torch module that an exported node came from
    layer: Layer | None = None
    repeat: str = ""  # what ends the name in a later run of a graph, such as "#1"
    port: int | None = None  # its place among the model's own inputs or outputs
    is_lasting: bool = False  # an activation that, like a weight, stays as it is until `flush`
    axes: str = ""  # their order, where the source states it

    @property
    def is_weight(self) -> bool:
        return self.role in ("weight", "buffer")

    @property
    def is_fleeting(self) -> bool:
        return not (self.is_weight or self.is_lasting)

    @property
    def first_name(self) -> str:
        return self.name.removesuffix(self.repeat)

    @property
    def is_model_input(self) -> bool:
        return self.port is not None and self.role == "input"

    def renamed(self, rename: Callable[[str], str], **changes: Any) -> Tensor:
        """With every name of a tensor that it holds changed."""
        return replace(
            self,
            name=rename(self.name),
            sources=tuple(map(rename, self.sources)),
            layer=self.layer and self.layer.renamed(rename),
            **changes,
        )


class Sink(Protocol):
    """Takes tensors as they come. An activation may change as soon as the call returns, and a
    weight once `flush` has."""

    def add(self, tensor: Tensor, number: int) -> None: ...

    def hold(self, tensor: Tensor) -> Callable[[int], None]:
        """Take a tensor whose number is not known yet. Call the result when it is."""

    def omit(self, name: str, reason: str) -> None: ...

    def between_ops[T](self, task: Callable[[], T]) -> T:
        """Call a task that needs none of the framework's threads, so the sink may use them."""

    def flush(self) -> None: ...


class Discard:
    """A sink that keeps nothing."""

    def add(self, tensor: Tensor, number: int) -> None:
        pass

    def hold(self, tensor: Tensor) -> Callable[[int], None]:
        return lambda number: None

    def omit(self, name: str, reason: str) -> None:
        pass

    def between_ops[T](self, task: Callable[[], T]) -> T:
        return task()

    def flush(self) -> None:
        pass
