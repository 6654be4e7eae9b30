"""From a photo to a Horizon board's input, and from that board's files to a verdict.

The board is SIMULATED: `simulate_board` writes what hrt_model_exec would, by its public documents.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from photo import draw
from small_cnn import build

import tdq

WIDTH, HEIGHT, STRIDE = 40, 32, 48
MODEL_INFO = """\
[model name]: small_cnn

input[0]:
name: image
valid shape: (1,3,32,40,)
aligned shape: (1,3,32,48,)
aligned byte size: 2304
tensor type: HB_DNN_IMG_TYPE_NV12
tensor layout: HB_DNN_LAYOUT_NCHW
quanti type: NONE

output[0]:
name: logits
valid shape: (1,10,)
aligned shape: (1,16,)
aligned byte size: 64
tensor type: HB_DNN_TENSOR_TYPE_S32
quanti type: SCALE
stride: (64,4,)
scale data: 0.0001,
"""


def simulate_board(input_file: Path, folder: Path, swaps_u_and_v: bool) -> None:
    frame = np.fromfile(input_file, np.uint8).reshape(-1, STRIDE)[:, :WIDTH]
    rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV21 if swaps_u_and_v else cv2.COLOR_YUV2RGB_NV12)
    image = (torch.from_numpy(rgb).permute(2, 0, 1)[None] - 127.5) / 64
    model = build()
    with torch.no_grad():
        features, logits = model.conv1(image).numpy(), model(image).numpy()
    scale = abs(features).max() / 127
    files = {
        "model_infer_input_0": np.fromfile(input_file, np.uint8),
        "layer-1-Dequantize-conv1-input-0-conv1_output": aligned(features / scale, 64, np.int8),
        "layer-1-Dequantize-conv1-input-1-conv1_scale": np.float32(scale),
        "model_infer_output_0": aligned(logits / 0.0001, 16, np.int32),
    }
    folder.mkdir(exist_ok=True)
    (folder / "model_info.txt").write_text(MODEL_INFO)
    for name, values in files.items():
        values.tofile(folder / f"{name}.bin")


def aligned(steps: np.ndarray, width: int, dtype: type) -> np.ndarray:
    buffer = np.full((*steps.shape[:-1], width), 99, dtype)  # a board's padding holds anything
    buffer[..., : steps.shape[-1]] = np.rint(steps)
    return buffer


folder = Path(sys.argv[1] if len(sys.argv) > 1 else "horizon")
prepared = tdq.prepare(
    draw(folder / "photo.jpg"),
    folder / "input.bin",
    size=(WIDTH, HEIGHT),
    target="horizon-j5",
    format="nv12",
    mean=127.5,
    std=64,
    overwrite=True,
)
golden = tdq.dump(build(), folder / "golden", prepared.floats, target="horizon-j5", overwrite=True)

for suffix, title in (("", "A correct"), ("-faulty", "With U and V swapped, a")):
    board = folder / f"board{suffix}"
    simulate_board(folder / "input.bin", board, swaps_u_and_v=bool(suffix))
    imported = tdq.import_board(
        board,
        folder / f"imported{suffix}",
        model_info=board / "model_info.txt",
        golden=golden,
        overwrite=True,
    )
    print(f"{title} simulated board:\n{tdq.compare(golden, imported)}\n")
