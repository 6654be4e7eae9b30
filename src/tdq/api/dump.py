"""One run of a model into one dump."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from tdq.api.progress import progress
from tdq.api.sources import open_source
from tdq.capture.source import Depth, Level, Source
from tdq.errors import listed
from tdq.store.options import Keep, Layouts, Patterns, Policy, Schemes
from tdq.store.reader import Dump
from tdq.store.text import TextFormat
from tdq.store.writer import Writer, writing

if TYPE_CHECKING:
    from typing_extensions import Unpack

SWITCH = "TDQ_DUMP_INTERMEDIATE"


class Options(TypedDict, total=False):
    """What `dump`, `record` and `dump_batch` all take. docs/dumping.md describes each."""

    bits: int | None
    weights: Schemes
    activations: Schemes
    layout: Layouts
    weight_layout: Layouts
    include: Patterns
    exclude: Patterns
    text: bool | TextFormat
    keep: Keep
    queue_bytes: int
    level: Level
    open_attention: bool
    key: str | None
    trust: bool
    overwrite: bool


def dump(
    model: Any, out: str | os.PathLike[str], inputs: Any = None, **options: Unpack[Options]
) -> Dump:
    """Write a model's weights to the folder `out`, and with `inputs` its activations too.

    `model` is a torch module, a state dict or a model file, and runs in eval mode. `inputs` is one
    tensor, a tuple (positional) or a dict (by name). `bits=8` also quantizes each float tensor, and
    `weights=` and `activations=` take a Scheme instead, or a dict of them by name pattern.
    """
    source, policy, overwrite = prepare(model, options)
    with _dumping(source, out, policy, overwrite) as writer:
        if inputs is not None:
            source.run(inputs, writer)
    return Dump(Path(out), writer.written)


@contextmanager
def record(
    model: Any, out: str | os.PathLike[str], *, switchable: bool = False, **options: Unpack[Options]
) -> Iterator[None]:
    """Dump a model's weights, and the activations of every call to it inside the block.

    The model runs as the block runs it, in whatever mode it is in. A `switchable` block obeys
    TDQ_DUMP_INTERMEDIATE: unset or 0 does nothing, 1 writes .bin files, 2 adds .txt files, and 3
    leaves the padding out of those.
    """
    if switchable:
        setting = os.environ.get(SWITCH, "").strip() or "0"
        if setting == "0":
            yield
            return
        options["text"] = _switched_text(setting, options.get("text"))
    source, policy, overwrite = prepare(model, options)
    with _dumping(source, out, policy, overwrite) as writer, source.watching(writer):
        yield


def prepare(model: Any, options: Options) -> tuple[Source, Policy, bool]:
    """Check the options, and hand each to the part that it is for."""
    rest: dict[str, Any] = dict(options)
    if unknown := rest.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"there is no option {listed(unknown)}: a dump takes "
            f"{listed(Options.__annotations__, 20)}"
        )
    depth = Depth(rest.pop("level", "modules"), rest.pop("open_attention", False))
    key, trust, overwrite = (
        rest.pop("key", None),
        rest.pop("trust", False),
        rest.pop("overwrite", False),
    )
    policy = Policy(**rest)
    return open_source(model, depth, key, trust), policy, overwrite


def check_patterns(policy: Policy, is_empty: bool) -> None:
    unmatched = listed(map(repr, sorted(policy.patterns() - policy.matched)))
    cause = f"no tensor, module or op type matches {unmatched}" if unmatched else ""
    if is_empty:
        raise ValueError(f"there is nothing to dump: {cause or 'no tensor is left'}")
    if cause:
        warnings.warn(cause, stacklevel=5)


@contextmanager
def _dumping(
    source: Source, out: str | os.PathLike[str], policy: Policy, overwrite: bool
) -> Iterator[Writer]:
    with progress("tensors") as step, writing(out, policy, overwrite) as writer:
        writer.step = step
        writer.producer |= source.producer()
        source.give_weights(writer)
        yield writer
        check_patterns(policy, not (writer.weights or writer.activations))


def _switched_text(setting: str, given: bool | TextFormat | None) -> bool | TextFormat:
    if setting not in ("1", "2", "3"):
        raise ValueError(
            f"{SWITCH} is {setting!r}, but must be 0 (off), 1 (bin), 2 (bin and txt) or 3 (bin and "
            "unpadded txt)"
        )
    text = given if isinstance(given, TextFormat) else TextFormat()
    return setting != "1" and TextFormat(
        text.decimals, text.line_axis, text.style, padded=setting == "2"
    )
