"""Tells the kinds of checkpoint apart, and finds the weights in one."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tdq.arrays.nesting import is_tensor
from tdq.capture.checkpoints import npz, safetensors, shards
from tdq.capture.values import Deferred
from tdq.errors import check_real_file, listed
from tdq.extras import require

# Where training scripts put the weights, in the order in which they are looked for.
_USUAL_KEYS = (
    "state_dict",
    "model_state_dict",
    "model",
    "model_state",
    "module",
    "net",
    "network",
    "weights",
    "params",
)


class Chosen(dict[str, Any]):
    """The weights of a training checkpoint, and the keys beside them that also hold tensors."""

    passed_over: tuple[str, ...] = ()


def read_checkpoint(
    source: str | os.PathLike[str] | Mapping[str, Any], key: str | None, trust: bool
) -> Any:
    """The weights by name, or a whole model if that is what the file holds."""
    if isinstance(source, Mapping):
        return source if isinstance(source, Chosen) else _find_weights(source, key, "the dict")
    path = shards.file_in(Path(source)) if Path(source).is_dir() else Path(source)
    if path.suffix.lower() == ".json":
        contents = shards.read(path, lambda shard: _read_file(shard, trust))
    else:
        contents = _read_file(path, trust)
    return _find_weights(contents, key, str(path))


def read_weights(
    source: str | os.PathLike[str] | Mapping[str, Any], key: str | None, trust: bool
) -> Mapping[str, Any]:
    if not isinstance(source, Mapping) and Path(source).suffix.lower() in (".onnx", ".tflite"):
        raise ValueError(f"{source} is a graph, but weights are loaded from a checkpoint.")
    contents = read_checkpoint(source, key, trust)
    state = contents if isinstance(contents, Mapping) else contents.state_dict
    return state() if callable(state) else state


def _read_file(path: Path, trust: bool) -> Any:
    head = check_real_file(path)
    if head[8:9] == b"{" and not head.startswith(b"PK\3\4"):
        return safetensors.read(path)
    members: list[str] = []
    if head.startswith(b"PK"):
        with npz.open_archive(path) as archive:
            members = archive.namelist()
        if all(name.endswith(".npy") for name in members):
            return npz.read(path)
    elif not head.startswith(b"\x80"):
        raise ValueError(
            f"{path} is not a file that tdq reads: .onnx, .tflite, MXNet, safetensors, torch.save, "
            "TorchScript, .pt2 or .npz. For a compiled model, dump the ONNX that it came from."
        )
    require("torch", "torch")
    from tdq.capture.checkpoints import pickled

    return pickled.read(path, members, trust)


def _find_weights(contents: Any, key: str | None, where: str) -> Any:
    passed_over: list[str] = []
    if key is not None:
        contents = _follow(contents, key, where)
    while key is None and isinstance(contents, Mapping):
        usual = [k for k in _USUAL_KEYS if _holds_weights(contents.get(k))]
        if len(usual) > 1:
            raise ValueError(f"{where} has weights under {listed(usual)}: choose with key=.")
        if not usual:
            break
        passed_over += [
            str(k)
            for k, v in contents.items()
            if k != usual[0] and (_is_tensor(v) or _holds_weights(v))
        ]
        contents = contents[usual[0]]
    if _is_tensor(contents):
        return {key or Path(where).stem: contents}
    if hasattr(contents, "state_dict") or (
        isinstance(contents, Mapping) and any(map(_is_tensor, contents.values()))
    ):
        rivals = (
            [k for k, v in contents.items() if _holds_weights(v)]
            if isinstance(contents, Mapping) and key is None
            else []
        )
        if all(str(rival).endswith("_extra_state") for rival in rivals):
            if (passed_over or key) and isinstance(contents, Mapping):
                contents = Chosen(contents)
                contents.passed_over = tuple(passed_over)
            return contents
    keys = (
        f", only {listed(contents, 20)}: choose with key="
        if isinstance(contents, Mapping) and contents
        else ""
    )
    raise ValueError(
        f"{where} has no weights under {'the usual keys' if key is None else repr(key)}{keys}."
    )


def _follow(contents: Any, key: str, where: str) -> Any:
    """A key, or a dotted path of keys."""
    if isinstance(contents, Mapping):
        if key in contents:
            return contents[key]
        first, _, rest = key.partition(".")
        if first in contents:
            return _follow(contents[first], rest, where)
    known = f", only {listed(contents, 20)}" if isinstance(contents, Mapping) else ""
    raise ValueError(f"{where} has no key {key!r}{known}.")


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Deferred) or is_tensor(value)


def _holds_weights(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return hasattr(value, "state_dict")
    return any(map(_is_tensor, value.values())) or any(
        _holds_weights(value.get(k)) for k in _USUAL_KEYS if value.get(k) is not value
    )
