"""Files of format version 1. Every later release must open them, so never write them anew."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

import tdq

STORED = Path(__file__).parent / "format-1"
RAMP = np.arange(24, dtype=np.float32).reshape(1, 3, 2, 4) / 4 - 2


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part, strict=True))
    return whole == part


@pytest.mark.parametrize("name", ["weights", "integers", "batch", "batch/samples/000001"])
def test_dumps_open_whole(name):
    dump = tdq.load(STORED / name)
    assert dump.verify() == []
    written = json.loads((STORED / name / "manifest.json").read_text())
    assert holds(json.loads(msgspec.json.encode(dump.manifest)), written)


def test_layouts_groups_and_text():
    weights = tdq.load(STORED / "weights").weights
    blocked, grouped = weights["blocked"], weights["grouped"]
    np.testing.assert_array_equal(blocked.array, RAMP)
    np.testing.assert_array_equal(
        blocked.quantized.integers(), np.rint(RAMP / np.float32(3.75 / 127))
    )
    assert (blocked.layout.order, blocked.quantized.data.shape) == ("NCHW4c", (1, 1, 2, 4, 4))
    assert (grouped.quantized.data.size, grouped.quantized.scale.shape) == (12, (3, 2))
    np.testing.assert_allclose(grouped.quantized.dequantize(), RAMP.reshape(3, 8), atol=0.13)
    assert tdq.read_text(weights["half"].path_of("text"), "float32").tolist() == [1.5, -np.inf]
    assert (weights["half"].dtype.name, weights["half"].statistics.nonfinite) == ("bfloat16", 1)
    assert weights["count"].array == 2**40


def test_an_integer_layer():
    dump = tdq.load(STORED / "integers")
    entry = dump.activations["y"]
    layer = entry.record.layer
    assert (layer.op, layer.arithmetic, layer.window.padding) == (
        "Conv",
        "double_round",
        (0, 1, 0, 0),
    )
    assert dump.activations[layer.accumulator].array.ravel().tolist() == [7, 15, 22]
    assert entry.quantized.dequantize().ravel().tolist() == [1, 2, 3]


def test_a_batch_and_a_calibration():
    batch = tdq.load(STORED / "batch")
    assert [sample.activations["y"].array.tolist() for sample in batch.samples] == [
        [2, -3],
        [4, -6],
    ]
    calibration = tdq.Calibration.load(STORED / "calibration.json")
    assert (calibration.samples, calibration.ranges["y"].low, calibration.ranges["y"].high) == (
        2,
        -6,
        4,
    )
    assert json.loads(calibration.encode()) == json.loads((STORED / "calibration.json").read_text())
