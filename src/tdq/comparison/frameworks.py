"""Pairs the tensors of a torch model with those of its ONNX export.

Exporters note the module that a node came from, but fold BatchNorms into convolutions and keep the
old names for the changed weights. So scope proposes, and value confirms. A node that is plainly its
module's own op is paired even if the values differ, or else a fault would only unpair itself.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tdq.arrays.metrics import measure_error
from tdq.store.entry import Entry
from tdq.store.reader import Dump

_CONFIRMING_SQNR = 40.0
_SAME_OPS = {
    "conv": "batchnorm",
    "gemm": "linear",
    "matmul": "linear",
    "add": "linear",
    "batchnormalization": "batchnorm",
}
_FOLDED_INTO = ("Conv", "ConvTranspose", "Gemm")
_CONFIRMED = "scope, confirmed by value"


class Pair(NamedTuple):
    golden: Entry
    actual: Entry
    matched_by: str


def spans_frameworks(golden: Dump, actual: Dump) -> bool:
    frameworks = [
        {"torch", "onnxruntime"} & dump.manifest.producer.keys() for dump in (golden, actual)
    ]
    return frameworks in ([{"torch"}, {"onnxruntime"}], [{"onnxruntime"}, {"torch"}])


def pair_across(golden: Dump, actual: Dump) -> list[Pair]:
    if "torch" in golden.manifest.producer:
        return _pair(golden, actual)
    return [Pair(pair.actual, pair.golden, pair.matched_by) for pair in _pair(actual, golden)]


def _pair(torch: Dump, onnx: Dump) -> list[Pair]:
    pairs = list(_pair_weights(torch, onnx))
    calls: dict[str, list[Entry]] = defaultdict(list)
    for entry in torch.activations.values():
        if match := re.fullmatch(r"([^/]*?)(#\d+)?:output(\..*)?", entry.name):
            calls[match[1]].append(entry)
    norms = _norms_after(torch)
    nodes = list(onnx.activations.values())
    scoped = [(_known(node.record.module, calls), node) for node in nodes if node.record.module]
    present = {module for module, _ in scoped}
    taken: set[str] = set()
    for module, group in itertools.groupby(scoped, lambda item: item[0]):
        node = [node for _, node in group][-1]
        free = [
            call
            for call in calls.get(module, ())
            if call.name not in taken and call.shape == node.shape
        ]
        folded = {
            call.name: norm
            for call in free
            if (norm := norms.get(call.name)) and _module(norm) not in present
        }
        if confirmed := next(
            (call for call in (*free, *folded.values()) if _agree(call, node)), None
        ):
            pairs.append(Pair(confirmed, node, _CONFIRMED))
            taken.update(name for name, norm in folded.items() if norm is confirmed)
        elif free and _is_own_op(free[0], node):
            pairs.append(
                Pair(folded.get(free[0].name, free[0]), node, "scope and call order, not confirmed")
            )
            taken.add(free[0].name)
        taken.update(pair.golden.name for pair in pairs[-1:])
    return pairs + _pair_ends(torch, nodes)


def _pair_weights(torch: Dump, onnx: Dump) -> Iterator[Pair]:
    """Without activations to show a wrong weight, only a folded BatchNorm excuses one."""
    is_run = bool(torch.activations and onnx.activations)
    has_folded = any(n.endswith("running_mean") and n not in onnx.weights for n in torch.weights)
    for name, theirs in onnx.weights.items():
        if (ours := torch.weights.get(name)) is None:
            continue
        if ours.record.hash == theirs.record.hash:
            yield Pair(ours, theirs, "name, confirmed by value")
        elif not is_run and not (has_folded and theirs.op in _FOLDED_INTO):
            yield Pair(ours, theirs, "name, not confirmed")


def _pair_ends(torch: Dump, nodes: list[Entry]) -> list[Pair]:
    """The model's own inputs and outputs: by name, by value, or as the last of a shape."""
    entries = list(torch.activations.values())
    ends = [
        (
            [entry for entry in entries if entry.name.startswith(":input")],
            [node for node in nodes if node.role == "input"],
        ),
        (
            [entry for entry in entries if entry.record.final],
            [node for node in nodes if node.record.final],
        ),
    ]
    pairs = []
    for ours, theirs in ends:
        left, free = [], list(theirs)
        for entry in ours:
            alike = {node.name: node for node in theirs if node.shape == entry.shape}
            key = entry.name.partition(".")[2]
            if key in alike and not key.isdecimal():  # the older exporter numbers its tensors
                pairs.append(Pair(entry, alike[key], "end of the model, by name"))
                free = [node for node in free if node.name != key]
            elif agreeing := [node for node in alike.values() if _agree(entry, node)]:
                closest = max(agreeing, key=partial(_sqnr, entry))
                pairs.append(Pair(entry, closest, "end of the model, confirmed by value"))
                free = [node for node in free if node is not closest]
            else:
                left.append(entry)
        for entry in left:
            others = [node for node in free if node.shape == entry.shape]
            if len(others) == 1 == sum(other.shape == entry.shape for other in left):
                pairs.append(Pair(entry, others[0], "end of the model, not confirmed"))
    return pairs


def _module(entry: Entry) -> str:
    return re.split("[#:]", entry.name)[0]


def _known(module: str | None, calls: dict[str, list[Entry]]) -> str:
    """The older exporter calls the second use of relu relu_1."""
    return module if module and module in calls else re.sub(r"_\d+(?=\.|$)", "", module or "")


def _norms_after(torch: Dump) -> dict[str, Entry]:
    """The output of the BatchNorm that each tensor goes straight into."""
    entries = torch.activations
    return {
        origin: entry
        for entry in entries.values()
        if entry.role == "output" and "BatchNorm" in entry.op
        for source in entry.sources
        for origin in (entries[source].sources if source in entries else ())
    }


def _agree(call: Entry, node: Entry) -> bool:
    return _sqnr(call, node) >= _CONFIRMING_SQNR


def _sqnr(call: Entry, node: Entry) -> float:
    if call.path is None or node.path is None:
        return math.inf if call.record.hash == node.record.hash else -math.inf
    return measure_error(call.array, node.array).sqnr


def _is_own_op(call: Entry, node: Entry) -> bool:
    module, op = call.op.lower(), node.op.lower()
    return module.startswith((op, _SAME_OPS.get(op, op)))
