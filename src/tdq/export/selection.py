"""Which tensors go out, and which file of each."""

from tdq.errors import DumpError, close_names
from tdq.patterns import Patterns, as_patterns, matches
from tdq.store.raw import RawFile
from tdq.store.reader import Dump


def tensors_of(dump: Dump, floats: bool) -> list[RawFile]:
    """Weights, then activations in order of execution: their integers, or `floats` if kept."""
    tensors = []
    for entry in (*dump.weights.values(), *dump.activations.values()):
        kept = entry.record.files
        if "values" in kept and (floats or "quantized" not in kept):
            tensors.append(RawFile(entry, "values"))
        elif "quantized" in kept:
            tensors.append(RawFile(entry, "quantized"))
    if not tensors:
        raise DumpError(f'{dump.path} holds no values to export: dump again with keep="all".')
    return tensors


def matching(tensors: list[RawFile], patterns: Patterns) -> set[RawFile]:
    """A pattern is tried on the name, the module, the op type and the file's path."""
    found: set[RawFile] = set()
    for pattern in as_patterns(patterns):
        chosen = [
            tensor
            for tensor in tensors
            if matches(pattern, (*tensor.entry.labels, tensor.file.path))
        ]
        if not chosen:
            names = (tensor.entry.name for tensor in tensors)
            raise ValueError(f"no tensor matches {pattern!r}{close_names(pattern, names)}")
        found.update(chosen)
    return found
