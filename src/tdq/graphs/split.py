"""Cuts an ONNX model into stages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tdq.errors import check_no_strangers, check_overwrite, listed
from tdq.extras import require
from tdq.store.ownership import is_litter
from tdq.store.staging import new_folder

if TYPE_CHECKING:
    from tdq.graphs.graph import Graph

_STAGE_FILE = re.compile(r"stage[0-9]+\.onnx(\.data)?")


def split_onnx(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    at: Iterable[str | Sequence[str]],
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Write stage0.onnx, stage1.onnx and so on to the folder `out`, and return their paths.

    Each of `at` is a cut: the tensor or tensors that a stage ends with. A stage also gives whatever
    else later ones need, under its name in the model.
    """
    require("onnx", "onnx")
    from onnx import helper

    from tdq.graphs.graph import Graph
    from tdq.graphs.saving import save_model

    graph = Graph.load(Path(model))
    cuts = [
        [cut] if isinstance(cut, str) else list(cut)
        for cut in ([at] if isinstance(at, str) else at)
    ]
    stages = _stages(graph, cuts)
    types = graph.infer_types()
    reads = [
        [name for name in graph.free_names(nodes) if not graph.is_weight(name)] for nodes in stages
    ]
    wanted = dict.fromkeys(
        [
            *graph.inputs,
            *(name for cut in cuts for name in cut),
            *graph.outputs,
            *(name for names in reads for name in names),
        ]
    )
    if unknown := [name for name in wanted if name not in types]:
        raise ValueError(
            f"{model} does not tell the type of {listed(unknown)}: cut at another tensor."
        )
    with new_folder(
        out, partial(_check_replaceable, model=graph.path, overwrite=overwrite)
    ) as folder:
        for number, (nodes, read) in enumerate(zip(stages, reads, strict=True)):
            inside, inputs = set(nodes), [name for name in wanted if name in read]
            outputs = [name for name in wanted if graph.producers.get(name) in inside]
            sides = (
                [helper.make_value_info(name, types[name]) for name in side]
                for side in (inputs, outputs)
            )
            save_model(graph.part(nodes, *sides), folder / f"stage{number}.onnx", graph.path)
    return [Path(out, f"stage{number}.onnx") for number in range(len(stages))]


def _stages(graph: Graph, cuts: list[list[str]]) -> list[list[int]]:
    stages: list[list[int]] = []
    done: set[int] = set()
    for cut in [*cuts, graph.outputs]:
        graph.check_tensors(cut if cut is not graph.outputs else ())
        own = [index for index in graph.needed_for(cut) if index not in done]
        if not own:
            raise ValueError(
                f"the stage that ends at {listed(cut)} would be empty: give cuts in order, and "
                "inside the model."
            )
        done.update(own)
        stages.append(own)
    return stages


def _check_replaceable(folder: Path, model: Path, overwrite: bool) -> None:
    if model.resolve().is_relative_to(folder.resolve()):
        raise FileExistsError(f"{folder} holds the model that is read: name a new folder.")
    names = (name for name in os.listdir(folder) if not is_litter(name))
    check_no_strangers(folder, (name for name in names if not _STAGE_FILE.fullmatch(name)))
    check_overwrite(folder, overwrite)
