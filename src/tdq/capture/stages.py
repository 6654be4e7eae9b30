"""Several models, with the user's own code between them, as one source."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from tdq.capture.source import Source
from tdq.store.tensor import Sink, Tensor


class Stages(Source):
    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.names = list(sources)
        self._sources = sources
        self._producers = [source.producer() for source in sources.values()]

    def producer(self) -> dict[str, str | int]:
        return {
            key: value
            for source in self._sources.values()
            for key, value in source.producer().items()
        }

    def adopt(self, producer: dict[str, str | int]) -> None:
        """Each stage takes its own settings, since torch's thread count need not be tdq's."""
        for source, own in zip(self._sources.values(), self._producers, strict=True):
            source.adopt(own)

    @contextmanager
    def prepared(self) -> Iterator[None]:
        with ExitStack() as stack:
            for source in self._sources.values():
                stack.enter_context(source.prepared())
            yield

    def give_weights(self, sink: Sink) -> None:
        numbers: dict[tuple[str, int], int] = {}
        for name, source in self._sources.items():
            source.give_weights(_Staged(sink, name, numbers))

    def run(self, inputs: Any, sink: Sink) -> Any:
        raise ValueError("tdq does not know what lies between stages: run them under tdq.record")

    @contextmanager
    def watching(self, sink: Sink, needs_call: bool = True) -> Iterator[dict[str, Any]]:
        numbers: dict[tuple[str, int], int] = {}
        with ExitStack() as stack:
            yield {
                name: stack.enter_context(
                    source.watching(_Staged(sink, name, numbers), needs_call=False)
                )
                for name, source in self._sources.items()
            }
        if needs_call and not numbers:
            raise ValueError("no stage was called, so there is nothing to dump")


class _Staged:
    """Puts a stage's name in front, and numbers the calls of all stages as one series."""

    def __init__(self, sink: Sink, stage: str, numbers: dict[tuple[str, int], int]) -> None:
        self._sink = sink
        self._stage = stage
        self._numbers = numbers
        self.between_ops = sink.between_ops
        self.flush = sink.flush

    def add(self, tensor: Tensor, number: int) -> None:
        self._sink.add(self._renamed(tensor), self._renumbered(number))

    def hold(self, tensor: Tensor) -> Callable[[int], None]:
        release = self._sink.hold(self._renamed(tensor))
        return lambda number: release(self._renumbered(number))

    def omit(self, name: str, reason: str) -> None:
        self._sink.omit(f"{self._stage}/{name}", reason)

    def _renamed(self, tensor: Tensor) -> Tensor:
        prefix = f"{self._stage}/"
        return tensor.renamed(lambda name: prefix + name, owner=prefix + tensor.owner)

    def _renumbered(self, number: int) -> int:
        return self._numbers.setdefault((self._stage, number), len(self._numbers))
