"""What a board wrote, into a dump."""

import copy
import dataclasses
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tdq.arrays.quantize import dequantize as dequantized
from tdq.capture.relay import Relay
from tdq.errors import flag, listed
from tdq.progress import progress
from tdq.store.options import Policy
from tdq.store.reader import Dump, load
from tdq.store.target import Target
from tdq.store.tensor import Integers, Tensor
from tdq.store.text import TextFormat
from tdq.store.writer import writing
from tdq.targets.horizon.folder import HorizonFolder
from tdq.targets.horizon.model_info import read_model_info
from tdq.targets.horizon.rules import DECIMALS, HorizonJ5
from tdq.targets.registry import target_named
from tdq.targets.sigmastar.config import InputConfig
from tdq.targets.sigmastar.outputs import SigmaStarOutputs
from tdq.targets.sigmastar.rules import SigmaStar


def import_board(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model_info: str | os.PathLike[str] | None = None,
    model_name: str | None = None,
    config: str | os.PathLike[str] | None = None,
    target: str | None = None,
    golden: Dump | str | os.PathLike[str] | None = None,
    shape: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    scale: float | Mapping[str, float] | None = None,
    zero_point: int | Mapping[str, int] | None = None,
    align: Mapping[str, int] | None = None,
    dequantize: bool | TextFormat = False,
    overwrite: bool = False,
) -> Dump:
    """Turn a board's files, in a folder or alone, into a dump of their valid values.

    Horizon's are described by `model_info`, and SigmaStar's by `config`, `shape` and `scale`. What
    those leave out, a `golden` may tell. `dequantize` makes the outputs floats, also as text.
    """
    of_sigmastar: dict[str, Any] = {"shape": shape, "scale": scale, "zero_point": zero_point}
    vendor = _vendor(
        target,
        {"model_info": model_info, "model_name": model_name},
        {"config": config, "align": align or None, **of_sigmastar},
    )
    described = Path(model_info or config or "")
    paths = [path for path in _files(Path(source)) if path.resolve() != described.resolve()]
    reference = golden if golden is None or isinstance(golden, Dump) else load(golden)
    if reference is not None and reference.manifest.batch is not None:
        raise ValueError(f"{reference.path} is a batch: name one of its samples")
    board: HorizonFolder | SigmaStarOutputs
    if isinstance(vendor, SigmaStar):
        if not paths:
            raise ValueError(f"{source} holds no .bin or .txt file to import")
        settings = InputConfig.read(config) if config else None
        board = SigmaStarOutputs(paths, settings, reference, align, **of_sigmastar)
    elif model_info or reference:
        ports = read_model_info(Path(model_info), model_name) if model_info else {}
        board = HorizonFolder(paths, ports, reference)
    else:
        raise ValueError("Horizon's files do not say what they hold: give model_info=")
    text = dequantize if isinstance(dequantize, TextFormat) else None
    if text is None and flag("dequantize", dequantize):
        text = TextFormat(DECIMALS)
    policy = Policy(target=_Valid(vendor=vendor, text=text))
    with progress("tensors") as step, writing(out, policy, overwrite) as writer:
        writer.step = step
        writer.producer["board"] = vendor.name.partition("-")[0]
        board.give(Relay(writer, partial(_taken, as_floats=text is not None)))
        if not writer.counts["activations"]:
            causes = (f"{name} ({reason})" for name, reason in writer.omissions.items())
            raise ValueError(f"{source} holds nothing to import: {listed(causes, 3) or 'no .bin'}")
    return Dump(Path(out))


@dataclasses.dataclass(frozen=True)
class _Valid(Target):
    """The vendor's names, without its padding or its quantizing."""

    vendor: Target = dataclasses.field(default_factory=Target)
    text: TextFormat | None = None

    def stem_of(self, tensor: Tensor, number: int) -> str:
        return self.vendor.stem_of(tensor, number)

    def text_for(self, tensor: Tensor) -> TextFormat | None:
        return self.text if tensor.is_final else None


def _vendor(name: str | None, horizon: dict[str, Any], sigmastar: dict[str, Any]) -> Target:
    signs = {
        kind.name: f"{given[0]}="
        for kind, options in ((HorizonJ5, horizon), (SigmaStar, sigmastar))
        if (given := [option for option, value in options.items() if value is not None])
    }
    if name is not None:
        signs.setdefault(target_named(name).name, f"the target {name}")
    if not signs:
        raise ValueError("say which board wrote the files, with model_info=, config= or target=")
    if len(signs) > 1:
        raise ValueError(f"{' and '.join(signs.values())} are for different boards")
    return target_named(min(signs))


def _files(source: Path) -> list[Path]:
    source.stat()
    if not source.is_dir():
        return [source]
    return sorted(
        path
        for path in source.iterdir()
        if path.suffix.lower() in (".bin", ".txt") and path.name[0] != "."
    )


def _taken(tensor: Tensor, number: int, as_floats: bool) -> tuple[Tensor, int]:
    values = tensor.read()
    if as_floats and tensor.is_final and isinstance(values, Integers):
        values = dequantized(values.array, values.scale, values.zero_point, axis=values.axis)
    return copy.replace(tensor, read=lambda: values, is_lasting=True), number
