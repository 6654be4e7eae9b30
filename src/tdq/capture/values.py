"""The values of tensors of any framework, in memory or still in a file."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from tdq.arrays.convert import Array, as_array
from tdq.arrays.nesting import is_tensor, tensors_in
from tdq.store.tensor import Integers, Sink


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
