"""Time and memory as the work grows. Each case runs in a process of its own (Linux only)."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import Job, duration

import tdq

GIB_OF_FLOATS = 1 << 28


def stack(layers: int) -> tuple[object, object]:
    import torch

    model = torch.nn.Sequential(*(torch.nn.Conv2d(16, 16, 1) for _ in range(layers))).eval()
    return model, torch.randn(1, 16, 64, 64)


def deep(out: Path, layers: int) -> Job:
    model, x = stack(layers)
    for convolution in model:  # keeps every layer's output different
        convolution.weight.data = convolution.weight.data.flatten(1).svd().U[..., None, None]
    return lambda: tdq.dump(model, out, x, bits=8)


def batch(out: Path, samples: int) -> Job:
    model, x = stack(4)
    return lambda: tdq.dump_batch(model, out, (x + i for i in range(samples)), bits=8)


def checkpoint(out: Path, gibibytes: int) -> Job:
    """Half of it is one tensor."""
    counts = [gibibytes * GIB_OF_FLOATS // 2, *[GIB_OF_FLOATS // 16] * (8 * gibibytes)]
    ends = (4 * np.cumsum(counts)).tolist()
    entries = (
        {"dtype": "F32", "shape": [n // 4096, 4096], "data_offsets": [end - 4 * n, end]}
        for n, end in zip(counts, ends, strict=True)
    )
    header = json.dumps({f"w{i}": entry for i, entry in enumerate(entries)}).encode()
    header += b" " * (-len(header) % 8)
    block, path = (
        np.random.default_rng(0).standard_normal(1 << 22, np.float32),
        out.with_suffix(".safetensors"),
    )
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for offset in range(sum(counts) // block.size):
            file.write(block + np.float32(offset / 100))
    return lambda: tdq.dump(path, out, weights=tdq.Scheme(axis=0))


def generation(out: Path, tokens: int) -> Job:
    import torch
    import transformers

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    options = {
        "input_ids": torch.arange(100, 108)[None],
        "max_new_tokens": tokens,
        "min_new_tokens": tokens,
        "do_sample": False,
    }
    expected = model.generate(**options)

    def job() -> None:
        with tdq.record(model, out, bits=8):
            assert torch.equal(model.generate(**options), expected)

    return job


CASES: dict[str, tuple[Callable[[Path, int], Job], tuple[int, ...]]] = {
    "layers": (deep, (200, 2000)),
    "samples": (batch, (100, 1000)),
    "GiB of checkpoint": (checkpoint, (8,)),
    "tokens of generate": (generation, (64,)),
}


def memory(field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) >> 10


def measure(name: str, size: int) -> None:
    folder = Path(tempfile.mkdtemp())
    try:
        job = CASES[name][0](folder / "out", size)
        Path("/proc/self/clear_refs").write_text("5")
        before, start = memory("VmRSS"), time.perf_counter()
        job()
        print(
            f"| {size} {name} | {duration(time.perf_counter() - start)} | "
            f"{memory('VmHWM') - before} MiB |"
        )
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        print("| Work | Time | Peak memory above the start |\n|---|---|---|", flush=True)
        for name, (_, sizes) in CASES.items():
            for size in sizes:
                subprocess.run([sys.executable, __file__, name, str(size)], check=True)
