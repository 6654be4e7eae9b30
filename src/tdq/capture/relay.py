"""Changes tensors on their way to a dump."""

from collections.abc import Callable

from tdq.store.tensor import Sink, Tensor


class Relay:
    """A sink for a source that numbers its tensors at once. `change` may drop one with None."""

    def __init__(
        self, sink: Sink, change: Callable[[Tensor, int], tuple[Tensor, int] | None]
    ) -> None:
        self._sink = sink
        self._change = change
        self.omit = sink.omit
        self.between_ops = sink.between_ops
        self.flush = sink.flush

    def add(self, tensor: Tensor, number: int) -> None:
        if changed := self._change(tensor, number):
            self._sink.add(*changed)

    def hold(self, tensor: Tensor) -> Callable[[int], None]:
        return lambda number: self.add(tensor, number)
