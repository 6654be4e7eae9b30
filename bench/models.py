"""Whole dumps of pretrained ResNet-50, which is downloaded on first use."""

import filecmp
import shutil
import tempfile
from functools import partial
from pathlib import Path

import peers
import torch
import transformers
from timing import Race, duration, medians

import tdq


def resnet50() -> torch.nn.Module:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()


def check_weights(ours: Path, recipe: Path) -> int:
    names = sorted(path.name for path in recipe.iterdir())
    assert names == sorted(path.name for path in ours.iterdir())
    same, _, _ = filecmp.cmpfiles(ours, recipe, names, shallow=False)
    assert same == names, set(names) - set(same)
    return len(names)


def main() -> None:
    torch.set_num_threads(tdq.num_threads())
    model, x = resnet50(), torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        ours = partial(tdq.dump, model, out, x, bits=8)
        peers.hooks_and_numpy(model, x, Path(folder, "recipe"))
        count = check_weights(ours().path / "weights", Path(folder, "recipe/weights"))
        shutil.rmtree(Path(folder, "recipe"))
        forward = medians({"": torch.no_grad()(partial(model, x))})[""]
        print(
            f"All {count} weight files equal the recipe's. The forward pass takes "
            f"{duration(forward)}.\n"
        )
        print(Race.HEADER)
        clear = partial(shutil.rmtree, out, ignore_errors=True)
        rivals = {"hooks and NumPy": partial(peers.hooks_and_numpy, model, x, out)}
        print(
            Race(
                "ResNet-50, weights and modules, float and int8", ours, rivals, 3, 5, clear, 15
            ).run()
        )


if __name__ == "__main__":
    main()
