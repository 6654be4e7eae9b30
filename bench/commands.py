"""Each command as a whole process, on one tensor, on very many, and on one of over 2^31 values."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from timing import duration, medians

import tdq

TDQ = Path(sys.executable).with_name("tdq")
COMMANDS = (
    "dump model.safetensors --bits 8 -o golden",
    "info golden",
    "verify golden",
    "compare golden golden",
    "compare golden golden/weights",
    "export golden --table-only -o table",
    "export golden -o golden.safetensors",
)


def one() -> dict[str, np.ndarray]:
    return {"w": np.linspace(-1, 1, 1000, dtype=np.float32)}


def many() -> dict[str, np.ndarray]:
    rows = np.random.default_rng(0).standard_normal((100_000, 100), np.float32)
    return {f"block{index // 100}.w{index % 100}": row for index, row in enumerate(rows)}


def huge() -> dict[str, np.ndarray]:
    """The largest value comes last, so that a count that wraps would miss it."""
    values = np.resize(np.linspace(-1, 1, 999_983).astype(np.float16), (1 << 31) + 4099)
    values[-1] = 2
    return {"w": values}


def run(folder: Path, line: str) -> str:
    start = time.perf_counter()
    subprocess.run([TDQ, *line.split()], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return duration(time.perf_counter() - start)


def read_every_file(folder: Path) -> str:
    """For scale, and to show whether the files are still in the system's cache."""
    paths = [item.path for item in os.scandir(folder)]
    start = time.perf_counter()
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            while file.read(1 << 16):
                pass
    return duration(time.perf_counter() - start)


def column(folder: Path, tensors: dict[str, np.ndarray]) -> list[str]:
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    name, values = tensors.popitem()
    tail, peak = values[-5000:].astype(np.float32), np.float32(np.abs(values[-5000:]).max())
    del tensors, values
    cells = [run(folder, line) for line in COMMANDS]
    cells.append(read_every_file(folder / "golden/weights"))
    found = tdq.load(folder / "golden").weights[name].quantized.data[-5000:]
    assert np.array_equal(found, np.rint(tail / (peak / np.float32(127))))
    shutil.rmtree(folder)
    return cells


def main() -> None:
    compileall.compile_dir(Path(tdq.__file__).parent, quiet=1)  # as installing a wheel does
    programs = {
        "import numpy": [sys.executable, "-c", "import numpy"],
        "import tdq": [sys.executable, "-c", "from tdq import quantize"],
        "tdq --help": [TDQ, "--help"],
    }
    jobs = {
        name: lambda words=words: subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        for name, words in programs.items()
    }
    print(", ".join(f"{name} {duration(time)}" for name, time in medians(jobs, rounds=9).items()))
    cases = {"1 tensor": one, "100,000 tensors": many, "2^31 + 4099 values": huge}
    with tempfile.TemporaryDirectory() as name:
        columns = [column(Path(name, "case"), make()) for make in cases.values()]
    print(f"\n| Command | {' | '.join(cases)} |\n" + "|---" * (1 + len(cases)) + "|")
    titles = [*(f"`{line}`" for line in COMMANDS), "reading every file in Python"]
    for title, *cells in zip(titles, *columns, strict=True):
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
