"""One run of a model into one dump."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from tdq.api.sources import open_source
from tdq.arrays.scheme import Scheme
from tdq.capture.source import Depth, Level, Source
from tdq.errors import flag, listed
from tdq.patterns import Patterns
from tdq.progress import progress
from tdq.store.calibration import Calibration
from tdq.store.layer import Arithmetics
from tdq.store.options import Keep, Layouts, Policy, Schemes
from tdq.store.reader import Dump
from tdq.store.tensor import Discard
from tdq.store.text import TextFormat
from tdq.store.writer import Writer, writing
from tdq.targets.registry import target_named

SWITCH = "TDQ_DUMP_INTERMEDIATE"


class Options(TypedDict, total=False):
    """What `dump`, `record` and `dump_batch` all take. docs/dumping.md describes each."""

    bits: int | None
    weights: Schemes
    activations: Schemes
    calibration: Calibration | str | os.PathLike[str] | None
    arithmetic: Arithmetics | None
    layout: Layouts
    weight_layout: Layouts
    target: str | None
    dump_intermediate: int | None
    include: Patterns
    exclude: Patterns
    text: bool | TextFormat
    keep: Keep
    queue_bytes: int
    level: Level
    open_attention: bool
    lstm_steps: bool
    until: str | Sequence[str] | None
    memory_bytes: int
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
    `target=` gives activations a board's integers, alignment and file names.
    """
    source, policy, overwrite = set_up(model, options)
    with source.prepared(), _dumping(source, out, policy, overwrite) as writer:
        if inputs is not None:
            source.run(inputs, writer)
    return Dump(Path(out))


@contextmanager
def record(
    model: Any, out: str | os.PathLike[str], *, switchable: bool = False, **options: Unpack[Options]
) -> Iterator[Any]:
    """Dump a model's weights, and the activations of every call to it inside the block.

    The block gets what runs the model: the module itself, in whatever mode it is in, a function for
    a model file, or a dict of those for a dict of stages. A `switchable` block obeys
    TDQ_DUMP_INTERMEDIATE: unset or 0 does nothing, 1 writes .bin files, 2 adds .txt files, and 3
    leaves the padding out of those.
    """
    if flag("switchable", switchable):
        setting = os.environ.get(SWITCH, "").strip() or "0"
        if setting == "0":
            with _running_only(model, options) as runnable:
                yield runnable
            return
        options["text"] = _switched_text(setting, options.get("text"))
    source, policy, overwrite = set_up(model, options)
    with _dumping(source, out, policy, overwrite) as writer, source.watching(writer) as runnable:
        yield runnable


def set_up(model: Any, options: Options) -> tuple[Source, Policy, bool]:
    """Check the options, and hand each to the part that it is for."""
    rest: dict[str, Any] = dict(options)
    if unknown := rest.keys() - Options.__annotations__.keys():
        fix = f"a dump takes {', '.join(Options.__annotations__)}"
        if unknown <= Scheme.__dataclass_fields__.keys():
            fix = f"give weights= or activations= a tdq.Scheme({min(unknown)}=...)"
        raise TypeError(f"there is no option {listed(unknown)}: {fix}")
    depth = Depth(**{name: rest.pop(name) for name in Depth.__dataclass_fields__ if name in rest})
    key, trust, overwrite = (
        rest.pop("key", None),
        rest.pop("trust", False),
        rest.pop("overwrite", False),
    )
    source = open_source(model, depth, key, trust, rest.pop("arithmetic", None))
    target = target_named(
        rest.pop("target", None),
        rest.pop("dump_intermediate", None),
        channels_last="litert" in source.producer(),
    )
    return source, Policy(**rest, target=target), overwrite


def check_patterns(policy: Policy, is_empty: bool) -> None:
    unmatched = listed(map(repr, sorted(policy.patterns() - policy.matched)))
    cause = f"no tensor, module or op type matches {unmatched}" if unmatched else ""
    if is_empty:
        raise ValueError(f"there is nothing to dump: {cause or 'no tensor is left'}")
    if cause:
        warnings.warn(cause, stacklevel=5)
    for axes in (layout.axes for layout in policy.unused_layouts()):
        warnings.warn(
            f"no tensor was given the layout {axes}, which needs {len(axes)} axes", stacklevel=5
        )


@contextmanager
def _dumping(
    source: Source, out: str | os.PathLike[str], policy: Policy, overwrite: bool
) -> Iterator[Writer]:
    with progress("tensors") as step, writing(out, policy, overwrite) as writer:
        writer.step = step
        writer.producer |= source.producer()
        source.give_weights(writer)
        yield writer
        check_patterns(policy, not any(writer.counts.values()))


@contextmanager
def _running_only(model: Any, options: Options) -> Iterator[Any]:
    """What `record` yields when it is switched off."""
    if isinstance(model, Mapping):
        with ExitStack() as stack:
            yield {
                name: stack.enter_context(_running_only(stage, options))
                for name, stage in model.items()
            }
    elif isinstance(model, (str, os.PathLike)):
        with set_up(model, options)[0].watching(Discard(), needs_call=False) as runnable:
            yield runnable
    else:
        yield model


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
