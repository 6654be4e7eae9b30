"""Checkpoints in several files, and Hugging Face folders."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from tdq.errors import listed
from tdq.reading import Limit, read_utf8

_LIMIT = Limit("an index of shards", 100)
_IN_ORDER_OF_CHOICE = (
    "model.safetensors.index.json",
    "model.safetensors",
    "*.safetensors.index.json",
    "*.safetensors",
    "pytorch_model.bin.index.json",
    "pytorch_model.bin",
)


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


def file_in(folder: Path) -> Path:
    for pattern in _IN_ORDER_OF_CHOICE:
        found = sorted(folder.glob(pattern))
        if len(found) > 1:
            raise ValueError(
                f"{folder} holds {listed(path.name for path in found)}: name one file, or their "
                "index."
            )
        if found:
            return found[0]
    raise ValueError(
        f"{folder} holds no model.safetensors, pytorch_model.bin or index of shards: name the file."
    )


def read(index: Path, read_shard: Callable[[Path], Mapping[str, Any]]) -> dict[str, Any]:
    """The tensors in the order of the index."""
    try:
        homes = msgspec.json.decode(read_utf8(index, _LIMIT), type=_Index).weight_map
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{index} is not a model, nor an index of shards: {error}.") from None
    shards = {}
    for name in dict.fromkeys(homes.values()):
        if Path(name).name != name or not (index.parent / name).exists():
            raise ValueError(f"{index} names the shard {name!r}, which is not beside it.")
        shards[name] = read_shard(index.parent / name)
    missing = [f"{name} (in {home})" for name, home in homes.items() if name not in shards[home]]
    if missing:
        raise ValueError(f"{index} lists tensors that its shards lack: {listed(missing)}.")
    tensors = {name: shards[home][name] for name, home in homes.items()}
    return tensors | {
        name: value
        for shard in shards.values()
        for name, value in shard.items()
        if name not in homes
    }
