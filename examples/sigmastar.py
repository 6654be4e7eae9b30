"""From a photo to a SigmaStar board's input, and from that board's output to a verdict.

The board is SIMULATED: `simulate_board` fills a buffer as one would, by its public documents.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from photo import draw
from small_cnn import build

import tdq

WIDTH, HEIGHT, STRIDE = 40, 32, 48
OUTPUT_SCALE = 1e-4
CONFIG = """\
[INPUT_CONFIG]
inputs='image';
training_input_formats=RGB;
input_formats=BGRA;
quantizations=TRUE;
mean=124:116:104;
std_value=58;

[OUTPUT_CONFIG]
outputs=':output';
dequantizations=FALSE;
"""


def simulate_board(input_file: Path, output_file: Path, subtracts_mean: bool) -> None:
    bgra = np.fromfile(input_file, np.uint8).reshape(HEIGHT, STRIDE, 4)
    rgb = torch.from_numpy(bgra[:, :WIDTH, [2, 1, 0]])
    image = (rgb - torch.tensor([124, 116, 104]) * subtracts_mean) / 58
    with torch.no_grad():
        logits = build()(image.permute(2, 0, 1)[None]).numpy()
    buffer = np.zeros((1, 16), np.int16)
    buffer[:, :10] = np.rint(logits / OUTPUT_SCALE)
    buffer.tofile(output_file)


folder = Path(sys.argv[1] if len(sys.argv) > 1 else "sigmastar")
photo, config = draw(folder / "photo.jpg"), folder / "input_config.ini"
config.write_text(CONFIG)
prepared = tdq.prepare(
    photo, folder / "input.bin", size=(WIDTH, HEIGHT), config=config, overwrite=True
)
golden = tdq.dump(build(), folder / "golden", prepared.floats, target="sigmastar", overwrite=True)

for suffix, title in (("", "A correct"), ("-faulty", "Without its mean, a")):
    output = folder / f"output{suffix}.bin"
    simulate_board(folder / "input.bin", output, subtracts_mean=not suffix)
    imported = tdq.import_board(
        output,
        folder / f"imported{suffix}",
        config=config,
        golden=golden,
        scale=OUTPUT_SCALE,
        overwrite=True,
    )
    print(f"{title} simulated board:\n{tdq.compare(golden, imported)}\n")
