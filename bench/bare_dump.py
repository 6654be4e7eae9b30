"""The least that a dump through tdq's write queue can do: no names, statistics or manifest."""

import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from xxhash import xxh3_128_digest

import tdq
from tdq import _core

LINKS_AT_ONCE = 64


class BareDump:
    """Stores each tensor in float and int8 under a number, with links for repeats."""

    def __init__(self, out: Path) -> None:
        for folder in ("weights", "activations"):
            (out / folder).mkdir(parents=True)
        self.root = f"{out}/"
        self.queue = _core.WriteQueue(256 << 20)
        self.numbers = itertools.count()
        self.stems: dict[bytes, str] = {}
        self.links: list[tuple[str, str]] = []

    def save(self, folder: str, tensor: torch.Tensor) -> None:
        array, stem = tensor.numpy(), f"{folder}/{next(self.numbers)}"
        endings = (".bin", "-q.bin", "-s.bin") if array.dtype.kind == "f" else (".bin",)
        first = self.stems.setdefault(xxh3_128_digest(array), stem)
        if first != stem:
            self.links += [(first + ending, stem + ending) for ending in endings]
            if len(self.links) >= LINKS_AT_ONCE:
                self.link()
            return
        self.queue.write(f"{self.root}{stem}.bin", array, folder == "activations")
        if array.dtype.kind == "f":
            q = tdq.quantize(array)
            xxh3_128_digest(q.data)
            self.queue.write(f"{self.root}{stem}-q.bin", q.data, False)
            self.queue.write(f"{self.root}{stem}-s.bin", np.asarray(q.scale), False)
        self.queue.repay()

    def link(self) -> None:
        self.queue.link(self.root, self.links)
        self.links.clear()

    def call(self, module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
        self.queue.run_beside(partial(self.save, "activations", args[0]))
        result = module._call_impl(*args, **kwargs)
        tensor = result if isinstance(result, torch.Tensor) else result[0]
        self.queue.run_beside(partial(self.save, "activations", tensor))
        return result


@torch.no_grad()
def bare_dump(model: torch.nn.Module, x: torch.Tensor, out: Path) -> None:
    dump, modules = BareDump(out), list(model.modules())
    for weight in model.state_dict().values():
        dump.save("weights", weight)
    for module in modules:
        vars(module)["_compiled_call_impl"] = partial(dump.call, module)
    model(x)
    for module in modules:
        del vars(module)["_compiled_call_impl"]
    dump.link()
    dump.queue.run_beside(dump.queue.wait)
    dump.queue.close()
