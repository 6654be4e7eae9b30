"""ResNet-50 through tdq and through other tools. Needs bench/requirements.txt."""

import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchlens
from models import resnet50
from timing import Race

import tdq

PROGRAMS = Path(sys.executable).parent


def command(folder: Path, line: str) -> partial[object]:
    program, *arguments = line.split()
    return partial(
        subprocess.run,
        [PROGRAMS / program, *arguments],
        cwd=folder,
        check=True,
        stdout=subprocess.DEVNULL,
    )


def main() -> None:
    warnings.simplefilter("ignore")
    model, x = resnet50(), torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clear = partial(shutil.rmtree, folder / "out", ignore_errors=True)
        print(Race.HEADER)

        @torch.no_grad()
        def trace_and_save() -> None:
            torchlens.save(torchlens.trace(model, x), folder / "out")

        ours = partial(tdq.dump, model, folder / "out", x, level="ops")
        print(
            Race(
                "ResNet-50, every op", ours, {"TorchLens": trace_and_save}, 10, 10, clear, 3
            ).run(),
            flush=True,
        )

        tdq.to_onnx(model, folder / "m.onnx", x)
        np.save(folder / "x.npy", x.numpy())
        polygraphy = "polygraphy run m.onnx --onnxrt --onnx-outputs mark all --save-outputs"
        rivals = {"Polygraphy": command(folder, f"{polygraphy} a.json")}
        ours = command(folder, "tdq dump m.onnx --input x.npy -o out")
        shutil.copy(Path(__file__).with_name("bare_ort.py"), folder)
        floor = {"a bare ORT script": command(folder, "python bare_ort.py m.onnx x.npy out")}
        title = "ResNet-50 ONNX, every tensor, whole process"
        print(Race(title, ours, rivals, 3, 5, clear, 7, floor).run(), flush=True)

        for out in "ab":
            command(folder, f"tdq dump m.onnx --input x.npy -o {out}")()
        shutil.copy(folder / "a.json", folder / "b.json")
        rivals = {"Polygraphy": command(folder, "polygraphy run --load-outputs a.json b.json")}
        tdq.dump({"w": np.ones(1, np.float32)}, folder / "one")
        floor = {"only starting, on one value": command(folder, "tdq compare one one")}
        title, ours = "comparing two such dumps, whole process", command(folder, "tdq compare a b")
        print(Race(title, ours, rivals, 10, 20, clear, 7, floor).run())


if __name__ == "__main__":
    main()
