"""From a torch model to an ONNX file that has been checked against it."""

import inspect
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tdq.arrays.convert import Array, as_array
from tdq.errors import flag, listed
from tdq.extras import require
from tdq.graphs.muting import muted
from tdq.graphs.saving import new_model_file

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]

# Of an output's largest magnitude, by the size of its dtype. Reordered sums stay well below these.
_TOLERANCES = {2: 2e-2, 4: 1e-3, 8: 1e-6}


@dataclass(frozen=True)
class Export:
    """An ONNX file, and the largest difference from torch in each output (none if unchecked)."""

    path: Path
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    differences: dict[str, float]

    def graph(self) -> str:
        """The graph as text, without the weights' values."""
        from tdq.graphs.describe import graph_text

        return graph_text(self.path)


def export_torch(
    model: Any,
    out: str | os.PathLike[str],
    inputs: Any,
    *,
    input_names: Sequence[str] | str | None = None,
    output_names: Sequence[str] | str | None = None,
    dynamic_axes: DynamicAxes | None = None,
    opset: int | None = None,
    check: bool = True,
    overwrite: bool = False,
) -> Export:
    """Export a torch module in eval mode, and keep the file only if ONNX Runtime agrees with torch.

    `dynamic_axes` names the axes of inputs whose size may vary, as in {"image": {0: "batch"}}.
    """
    check = flag("check", check)
    torch = require("torch", "torch")
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require(module, "onnx")
    from tdq.graphs.running import arguments_for, evaluating

    if isinstance(model, torch.export.ExportedProgram):
        model = model.module()
    model = getattr(model, "_orig_mod", model)
    if not isinstance(model, torch.nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise TypeError(
            f"the model is {type(model).__name__}, but ONNX is exported from a torch module or an "
            "exported program, since weights alone have no graph and TorchScript hides its own"
        )
    with evaluating(model), new_model_file(out, overwrite) as path:
        args, kwargs = arguments_for(model, inputs)
        expected = _arrays_in(model(*args, **kwargs))
        args, kwargs = arguments_for(model, inputs)
        given = _arrays_in((args, kwargs))
        names = _names("input", input_names, len(given)) or _parameter_names(model, args, kwargs)
        with _quiet():
            program = torch.onnx.export(
                model,
                args,
                kwargs=kwargs,
                input_names=names,
                output_names=_names("output", output_names, len(expected)),
                dynamic_shapes=_dynamic_shapes(
                    model, args, kwargs, names or [], dynamic_axes or {}
                ),
                opset_version=opset,
                dynamo=True,
                verbose=False,
            )
        if opset not in (None, made := program.model.opset_imports[""]):
            raise ValueError(
                f"torch exports this model at opset {made}, and cannot convert it to {opset}: ask "
                f"for {made}, or use torch.onnx.export with dynamo=False."
            )
        program.save(path)
        graph = program.model.graph
        found_inputs, found_outputs = (
            tuple(value.name for value in side) for side in (graph.inputs, graph.outputs)
        )
        feed = dict(zip(found_inputs, _arrays_in(arguments_for(model, inputs)), strict=False))
        differences = (
            _check(path, feed, dict(zip(found_outputs, expected, strict=False))) if check else {}
        )
    return Export(Path(out), found_inputs, found_outputs, differences)


def _arrays_in(value: Any) -> list[Array]:
    from torch.utils._pytree import tree_leaves

    return [as_array(leaf) for leaf in tree_leaves(value) if hasattr(leaf, "is_quantized")]


def _names(side: str, names: Sequence[str] | str | None, count: int) -> list[str] | None:
    given = [names] if isinstance(names, str) else list(names or ())
    if len(given) > count or len(set(given)) < len(given):
        raise ValueError(
            f"{side}_names is {given}, but the model has {count} {side} tensors, each with one "
            "name of its own"
        )
    return given or None


def _parameter_names(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str] | None:
    """The names in `forward`, if each argument is one tensor."""
    names = [*list(inspect.signature(model.forward).parameters)[: len(args)], *kwargs]
    values = [*args, *kwargs.values()]
    if len(names) != len(values) or any(isinstance(value, (tuple, list, dict)) for value in values):
        return None
    return [
        name for name, value in zip(names, values, strict=True) if hasattr(value, "is_quantized")
    ]


def _dynamic_shapes(
    model: Any, args: tuple[Any, ...], kwargs: dict[str, Any], names: list[str], axes: DynamicAxes
) -> Any:
    from torch.utils._pytree import tree_map

    if unknown := [name for name in axes if name not in names]:
        raise ValueError(
            f"dynamic_axes names {listed(unknown)}, but the inputs are "
            f"{listed(names) or 'not named'}. Outputs follow by themselves."
        )
    remaining = iter(names)

    def axes_of(value: Any) -> dict[int, str] | None:
        name = next(remaining, "") if hasattr(value, "is_quantized") else ""
        wanted = axes.get(name, {})
        labels = (
            wanted if isinstance(wanted, Mapping) else {axis: f"{name}_{axis}" for axis in wanted}
        )
        if outside := [axis for axis in labels if not -value.ndim <= axis < value.ndim]:
            raise ValueError(
                f"dynamic_axes has axis {listed(outside)} for {name}, whose shape is "
                f"{tuple(value.shape)}"
            )
        return {axis % value.ndim: label for axis, label in labels.items()} or None

    if not axes:
        return None
    positional, named = tree_map(axes_of, (args, kwargs))
    return (
        dict(zip(inspect.signature(model.forward).parameters, positional, strict=False), **named)
        if named
        else positional
    )


def _check(path: Path, feed: dict[str, Array], expected: dict[str, Array]) -> dict[str, float]:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    differences = {}
    for (name, wanted), actual in zip(
        expected.items(), session.run(list(expected), feed), strict=True
    ):
        if actual.shape != wanted.shape:
            raise ValueError(
                f"the export gives {name} the shape {actual.shape}, but torch gives {wanted.shape}."
            )
        ours, theirs = wanted.astype(np.float64), actual.astype(np.float64)
        differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        differences[name] = float(np.abs(ours[differs] - theirs[differs]).max(initial=0))
        peak = np.abs(ours[np.isfinite(ours)]).max(initial=0)
        allowed = 0 if wanted.dtype.kind in "biu" else _TOLERANCES[wanted.itemsize] * peak
        if not differences[name] <= allowed:
            raise ValueError(
                f"ONNX Runtime's {name} differs from torch's by {differences[name]:.3g}, where "
                f"values reach {peak:.3g}: "
                "the model may be random or keep state. Pass check=False to keep the file anyway."
            )
    return differences


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on packages and calls that are not the user's."""
    with muted("torch.onnx", "onnxscript.version_converter"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        warnings.filterwarnings("ignore", module="torch.onnx")
        yield
