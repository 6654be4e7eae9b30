"""What the names of hrt_model_exec's files say."""

import re
from pathlib import Path
from typing import NamedTuple

from tdq.targets.spelling import spelled

_PORT = re.compile(r"model_infer_(input|output)_(\d+)(?:_(.+))?", re.IGNORECASE)
# The name of a node may hold hyphens, and so may that of a tensor.
_LAYER = re.compile(r"layer-(\d+)-([^-]+)-(.*?)-(input|output)-(\d+)-(.*)", re.IGNORECASE)
_LUMA = re.compile(r"y0\.data\.bin$")
_CHROMA = re.compile(r"uv0\.data\.bin$")


class BoardFile(NamedTuple):
    """`layer` is None for one of the model's own inputs and outputs."""

    path: Path
    role: str
    place: int  # among the inputs or outputs
    tensor: str
    layer: int | None = None
    op: str = ""
    node: str = ""

    @property
    def is_text(self) -> bool:
        return self.path.suffix.lower() == ".txt"

    @property
    def is_luma(self) -> bool:
        return bool(_LUMA.search(self.path.name))

    @property
    def frame(self) -> str:
        """The name of the tensor that a Y plane is a part of."""
        return spelled(self.tensor).removesuffix("y0").rstrip("._-")


def parsed(path: Path) -> BoardFile | None:
    if path.suffix.lower() not in (".bin", ".txt"):
        return None
    stem = path.stem.removesuffix(".data")
    if match := _PORT.fullmatch(stem):
        return BoardFile(path, match[1].lower(), int(match[2]), match[3] or "")
    if match := _LAYER.fullmatch(stem):
        return BoardFile(
            path, match[4].lower(), int(match[5]), match[6], int(match[1]), match[2], match[3]
        )
    return None


def planes_of(path: Path) -> list[Path]:
    """The files of Y and UV, if this is one of such a pair, or else the file alone."""
    name = _CHROMA.sub("y0.data.bin", path.name)
    if not _LUMA.search(name):
        return [path]
    return [path.with_name(name), path.with_name(_LUMA.sub("uv0.data.bin", name))]
