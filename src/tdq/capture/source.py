"""What a dump needs of a model."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tdq import _core
from tdq.capture.inputs import InputSpec
from tdq.capture.relay import Relay
from tdq.capture.values import named_tensors, values_of
from tdq.errors import flag
from tdq.store.tensor import Sink, Tensor

Level = Literal["modules", "ops"]


@dataclass(frozen=True)
class Depth:
    """How far into a model to look."""

    level: Level = "modules"
    open_attention: bool = False
    lstm_steps: bool = False
    until: tuple[str, ...] = ()
    memory_bytes: int = dataclasses.field(default=512 << 20, repr=False)  # changes no result

    def __post_init__(self) -> None:
        if self.level not in ("modules", "ops"):
            raise ValueError(f'level is {self.level!r}, but must be "modules" or "ops"')
        flag("open_attention", self.open_attention)
        flag("lstm_steps", self.lstm_steps)
        object.__setattr__(
            self, "until", (self.until,) if isinstance(self.until, str) else tuple(self.until or ())
        )


class Layer(NamedTuple):
    output: InputSpec
    op: str
    parameters: int


class Source(ABC):
    """Weights by name. A source that can also run overrides the rest."""

    depth = Depth()
    description = "the model"

    @abstractmethod
    def give_weights(self, sink: Sink) -> None: ...

    def look(self, depth: Depth) -> None:
        if depth.until:
            raise ValueError(
                "until= is for ONNX, MXNet and TFLite models: choose tensors with include"
            )
        self.depth = depth

    def prepared(self) -> AbstractContextManager[object]:
        """Put the model in the state that tdq runs it in, and afterwards back."""
        return nullcontext()

    def producer(self) -> dict[str, str | int]:
        """What the manifest says of the framework."""
        return {}

    def adopt(self, producer: dict[str, str | int]) -> None:
        """In a worker, take over the settings that results depend on."""
        if self.producer() != producer:
            raise ValueError(
                f"a worker has {self.producer()}, but the batch is made with {producer}"
            )

    def run(self, inputs: Any, sink: Sink) -> Any:
        raise self._cannot_run()

    def watching(self, sink: Sink, needs_call: bool = True) -> AbstractContextManager[Any]:
        """Yield what runs the model, and give the sink the activations of each call."""
        raise self._cannot_run()

    def structure(self) -> str:
        """All that decides the activations, other than weights and inputs."""
        raise self._cannot_run()

    def _cannot_run(self) -> Exception:
        return ValueError(
            f"{self.description} holds weights but no model to run: dump it without inputs, or "
            "load it into the model and dump that"
        )


class StateDict(Source):
    def __init__(self, weights: Mapping[str, Any], description: str) -> None:
        self._weights = weights
        self.description = description

    def look(self, depth: Depth) -> None:
        super().look(depth)
        if depth.level == "ops" or depth.open_attention or depth.lstm_steps:
            raise ValueError(
                f"{self.description} holds weights but no model to look into: leave out "
                'level="ops", open_attention=True and lstm_steps=True, or load it into the model'
            )

    def give_weights(self, sink: Sink) -> None:
        for key in getattr(self._weights, "passed_over", ()):
            sink.omit(key, "it lies beside the weights: choose it with key=")
        for number, (name, value) in enumerate(named_tensors(self._weights, sink)):
            sink.add(
                Tensor(name, "weight", partial(values_of, value), name.rpartition(".")[0]), number
            )
        sink.flush()


class GraphSource(Source):
    """A model in a file, which declares its inputs. `run` returns its outputs by name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.threads = _core.num_threads()

    def adopt(self, producer: dict[str, str | int]) -> None:
        self.threads = int(producer["threads"])
        super().adopt(producer)

    @abstractmethod
    def input_specs(self) -> list[InputSpec]: ...

    @abstractmethod
    def layers(self, inputs: Any) -> Iterator[Layer]: ...

    def closed_ops(self) -> Iterable[str]:
        """The types of the graph's ops, except those that tdq can look inside."""
        return ()

    def look(self, depth: Depth) -> None:
        """A graph's dump has every op, so only a fused one can fall short of an option."""
        for option, word in (("open_attention", "attention"), ("lstm_steps", "lstm")):
            ops = self.closed_ops() if getattr(depth, option) else ()
            if fused := next((op for op in ops if word in op.lower()), None):
                raise ValueError(
                    f"{option}=True cannot open the fused {fused} of {self.path}: dump the torch "
                    "model, or export it with that as separate ops."
                )
        self.depth = depth

    def __reduce__(self) -> tuple[Callable[..., Source], tuple[Path], dict[str, Depth]]:
        """Workers read the file themselves."""
        return type(self), (self.path.absolute(),), {"depth": self.depth}

    @contextmanager
    def watching(self, sink: Sink, needs_call: bool = True) -> Iterator[Callable[..., Any]]:
        calls = 0
        next_number = 0

        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal calls
            suffix, first_number = f"#{calls}" if calls else "", next_number
            made: set[str | None] = set()
            calls += 1

            def counted(tensor: Tensor, number: int) -> tuple[Tensor, int]:
                nonlocal next_number
                next_number = max(next_number, first_number + number + 1)
                made.update((tensor.name, tensor.layer.stands_for if tensor.layer else None))
                if suffix:
                    tensor = tensor.renamed(lambda n: n + suffix * (n in made), repeat=suffix)
                return tensor, first_number + number

            if args and kwargs:
                raise TypeError("give a graph's inputs in order or by name, not both")
            return self.run(kwargs or (args[0] if len(args) == 1 else args), Relay(sink, counted))

        yield call
        if not calls and needs_call:
            raise ValueError(f"{self.path} was not called, so there is nothing to dump")
        if not calls:
            sink.omit("", "it was not called")
