"""tdq dump"""

import dataclasses
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import tdq
from tdq.cli import flags, parsing
from tdq.cli.groups import with_groups


@with_groups
def dump(
    model: flags.Model,
    out: Annotated[Path, Option("--out", "-o", help="The dump's folder.")],
    *,
    inputs: flags.Inputs = None,
    shapes: flags.Shapes = None,
    samples: flags.Samples = None,
    loading: flags.Loading,
    images: flags.Images,
    bits: flags.Bits = None,
    weight_bits: Annotated[int | None, Option(help="As --bits, for weights only.")] = None,
    quantizing: flags.Quantizing,
    layouts: flags.Layouts,
    target: flags.Target = None,
    dump_intermediate: Annotated[
        int | None,
        Option(
            metavar="0..3",
            help="As on a Horizon board: no layers, aligned bin, aligned bin and txt, valid bin "
            "and txt.",
        ),
    ] = None,
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="Take the activations' scales from this file.")
    ] = None,
    arithmetic: Annotated[
        list[str] | None,
        Option(
            metavar="[PATTERN=]NAME",
            help="Run a QDQ model in integers: double_round, single_round, float32 or float64.",
        ),
    ] = None,
    stress: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Dump up to N inputs that exercise ties and saturation."),
    ] = None,
    level: flags.Level = "modules",
    open_attention: Annotated[
        bool, Option("--open-attention", help="Run fused attention as separate ops.")
    ] = False,
    lstm_steps: Annotated[
        bool, Option("--lstm-steps", help="Also each LSTM's gates and states at every step.")
    ] = False,
    until: Annotated[
        list[str] | None, Option(metavar="TENSOR", help="Stop a graph at this tensor.")
    ] = None,
    start: Annotated[
        list[str] | None,
        Option("--from", metavar="TENSOR=FILE", help="Start a graph at this tensor."),
    ] = None,
    memory_mb: Annotated[
        int, Option(min=1, help="Run a graph in pieces with about this many MiB of tensors.")
    ] = 512,
    include: flags.Include = None,
    exclude: flags.Exclude = None,
    keep: Annotated[
        str, Option(metavar="all|quantized|statistics", help="Which files to write.")
    ] = "all",
    text: Annotated[bool, Option("--text", help="Write .txt files too.")] = False,
    indented: Annotated[
        bool, Option("--indented", help="Text under headings for batch and channel.")
    ] = False,
    decimals: flags.Decimals = None,
    line_axis: flags.LineAxis = None,
    workers: flags.Workers,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Write a model's weights, and with inputs its activations, as raw files."""
    from tdq.cli import models, reports
    from tdq.targets.registry import target_named

    weight_bits = bits if weight_bits is None else weight_bits
    scheme = quantizing.scheme(
        8 if weight_bits is None else weight_bits, target_named(target).rounding
    )
    if weight_bits is None and quantizing != flags.Quantizing():
        raise ValueError("the flags for quantizing need --bits")
    wants_text = text or indented or decimals is not None or line_axis is not None
    options: dict[str, Any] = {
        "weights": None
        if weight_bits is None
        else {p: dataclasses.replace(scheme, axis=axis) for p, axis in quantizing.axes().items()},
        "activations": None
        if bits is None
        else dataclasses.replace(
            scheme, bits=bits, axis=None, group_size=None, packed=scheme.packed and bits == 4
        ),
        **layouts.options(),
        "target": target,
        "dump_intermediate": dump_intermediate,
        "text": wants_text
        and tdq.TextFormat(decimals, line_axis, "indented" if indented else "plain"),
        "calibration": calibration,
        "arithmetic": parsing.by_pattern(arithmetic, str.lower),
        "level": level,
        "open_attention": open_attention,
        "lstm_steps": lstm_steps,
        "until": until,
        "memory_bytes": memory_mb << 20,
        "include": include or None,
        "exclude": exclude,
        "keep": keep,
        "overwrite": overwrite,
    }
    if not all("=" in text for text in start or []):
        raise ValueError("--from names a tensor and its data, as in --from relu_3=relu_3.npy")
    inputs = [*(inputs or []), *(start or [])]
    if samples is not None and (inputs or shapes):
        raise ValueError("--samples already gives the inputs: leave out --input and --shape")
    if stress and (samples is not None or not arithmetic):
        raise ValueError("--stress makes the samples of a QDQ model: give it --arithmetic alone")
    if workers != flags.Workers() and samples is None and not stress:
        raise ValueError("--jobs and --scheduler spread the --samples of a batch")
    with redirect_stdout(sys.stderr if json else sys.stdout):  # the model's own prints
        opened = models.open_model(model, loading)
        given = (
            None if samples else models.read_inputs(inputs, shapes, loading.seed, opened, images)
        )
        batch: Iterable[Any] | Path | None = samples
        if stress:
            how = options["arithmetic"]
            found = tdq.stress_inputs(
                opened, given, arithmetic=how, count=stress, seed=loading.seed
            )
            print(found)
            batch = found.samples
        elif samples is not None:
            options["images"] = images.options()
        if batch is None:
            made = tdq.dump(opened, out, given, **options)
        else:
            from tdq.cli.executors import executor_for

            with executor_for(workers) as executor:
                made = tdq.dump_batch(opened, out, batch, executor=executor, **options)
    reports.summarize(made, out, json)
