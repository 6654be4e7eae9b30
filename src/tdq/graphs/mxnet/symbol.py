"""The graph in a -symbol.json file, with the differences between versions removed."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from tdq.reading import Limit, read_utf8

_LIMIT = Limit("an MXNet symbol", 64)

# Notes for the optimizer and the scheduler, which share a dictionary with the attributes.
_ANNOTATION = re.compile(
    r"__.*__|(.*_)?(lr_mult|wd_mult|ctx_group|force_mirroring|mirror_stage|profiler_scope)"
)

_Index = Annotated[int, msgspec.Meta(ge=0)]
_Reference = Annotated[list[_Index], msgspec.Meta(min_length=2, max_length=3)]


class _StoredNode(msgspec.Struct):
    op: str
    name: Annotated[str, msgspec.Meta(min_length=1)]
    inputs: list[_Reference]
    attrs: dict[str, str] = {}
    attr: dict[str, str] = {}
    param: dict[str, str] = {}


class _StoredSymbol(msgspec.Struct):
    nodes: list[_StoredNode]
    heads: Annotated[list[_Reference], msgspec.Meta(min_length=1)]
    attrs: dict[str, Any] = {}


@dataclass(eq=False)
class Node:
    op: str
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    inputs: list[Output] = field(default_factory=list, repr=False)

    @property
    def is_variable(self) -> bool:
        return self.op == "null"


class Output(NamedTuple):
    node: Node
    position: int


class Symbol(NamedTuple):
    nodes: list[Node]  # each after its inputs
    heads: list[Output]


def read_symbol(path: Path) -> Symbol:
    stored = _decode(path)
    if stored.attrs.get("is_np_shape") == ["int", 1]:
        raise ValueError(f"{path} was saved in NumPy mode (is_np_shape), which tdq does not read.")
    numbered: list[Node] = []
    nodes: list[Node] = []
    uses: Counter[str] = Counter()

    def resolve(reference: list[int], reader: str) -> Output:
        if reference[0] >= len(numbered):
            raise ValueError(
                f"{path} is damaged: {reader} reads node {reference[0]}, which is not before it."
            )
        return Output(numbered[reference[0]], reference[1])

    for entry in stored.nodes:
        attributes = entry.attr | entry.attrs | entry.param
        node = Node(
            entry.op,
            entry.name,
            {key: value for key, value in attributes.items() if not _ANNOTATION.fullmatch(key)},
            [resolve(reference, entry.name) for reference in entry.inputs],
        )
        if "BatchNorm" in node.op and len(node.inputs) == 3:  # the oldest files imply these two
            implied = [Node("null", f"{node.name}_moving_{moment}") for moment in ("mean", "var")]
            node.inputs += [Output(variable, 0) for variable in implied]
            nodes += implied
        if not node.is_variable:
            if uses[entry.name]:  # Gluon names every call of a block alike
                node.name += f"#{uses[entry.name]}"
            uses[entry.name] += 1
        numbered.append(node)
        nodes.append(node)
    return Symbol(nodes, [resolve(reference, "a head") for reference in stored.heads])


def _decode(path: Path) -> _StoredSymbol:
    try:
        return msgspec.json.decode(read_utf8(path, _LIMIT), type=_StoredSymbol)
    except msgspec.ValidationError as error:
        raise ValueError(f"{path} is not an MXNet symbol: {error}.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{path} is cut short or damaged: {error}.") from None
