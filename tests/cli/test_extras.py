"""Each extra works without the others, which are hidden from a new interpreter."""

import subprocess
import sys

import numpy as np
import pytest
from tflite_models import tflite_model

EXTRAS = {
    "torch": ["torch"],
    "onnx": ["onnx", "onnxruntime", "onnxscript", "onnx_ir"],
    "tflite": ["ai_edge_litert"],
    "image": ["cv2"],
    "report": ["jinja2", "matplotlib"],
    "dask": ["distributed", "dask"],
}
PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
from tdq import *
from tdq.cli import main
for line in sys.argv[2:]:
    try:
        main(line.split())
    except SystemExit as end:
        print("status", end.code, file=sys.stderr)
"""
DUMP = "dump w.npz --bits 8 -o golden"


@pytest.fixture
def run_with(tmp_path):
    """Runs command lines with one extra or none, and returns their messages and statuses."""
    np.savez(tmp_path / "w.npz", w=np.float32([[1, -2], [3, 4]]))
    np.save(tmp_path / "pixels.npy", np.zeros((4, 4, 3), np.uint8))
    (tmp_path / "m.tflite").write_bytes(tflite_model())
    (tmp_path / "m.onnx").write_bytes(b"\x08\x09")

    def run(extra, *lines):
        hidden = [name for other, names in EXTRAS.items() if other != extra for name in names]
        command = [sys.executable, "-c", PROGRAM, " ".join(hidden), *lines]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr

    return run


@pytest.mark.parametrize(
    ("extra", "lines"),
    [
        (None, [DUMP, "info golden", "export golden -o c", "compare golden golden --junit r.xml"]),
        ("report", [DUMP, "compare golden golden --html r.html"]),
        ("tflite", ["dump m.tflite --shape 1,3 -o golden", "compare golden golden"]),
        ("image", ["prepare pixels.npy --size 2x2 -o seen.png"]),
    ],
)
def test_an_extra_alone(run_with, extra, lines):
    assert run_with(extra, *lines) == "status 0\n" * len(lines)


def test_a_missing_extra_is_named(run_with):
    lines = {
        "torch": "dump model.py:build -o out",
        "onnx": "info m.onnx",
        "tflite": "info m.tflite",
        "image": "prepare pixels.npy --size 2x2 -o seen.png",
        "report": "compare golden golden --html r.html",
    }
    messages = run_with(None, DUMP, *lines.values()).split("status 2\n")[:-1]
    for extra, message in zip(lines, messages, strict=True):
        assert f"'{extra}' extra" in message
