import json

import numpy as np
from float_graphs import samples


def test_from_a_float_model_to_integer_goldens(run, network, tmp_path):
    (tmp_path / "data").mkdir()
    for index, x in enumerate(samples(6)):
        np.save(f"data/{index}.npy", x)
    assert "from 6 samples" in run(f"calibrate {network} --samples data --method MSE -o c.json")
    assert "--overwrite" in run(f"calibrate {network} --samples data -o c.json", 2)
    assert "exporting" in run(f"convert {network} --calibration c.json --weights w.pt -o q.onnx", 2)
    printed = run(f"convert {network} --calibration c.json --bits dense=16 -o q.onnx")
    assert "In float (Sigmoid has no integer form): sigmoid" in printed
    how = "--arithmetic double_round --arithmetic Gemm=float64"
    printed = run(f"dump q.onnx --input data/0.npy {how} -o fixed")
    assert "ran in integers (double_round, float64); in float: 1 Sigmoid" in printed
    run(f"dump {network} --input data/0.npy --bits 8 --calibration c.json -o float")
    assert "own SQNR dB" in run("compare float fixed --all --html page.html --csv table.csv")
    rows = json.loads(run("compare float fixed --json"))["results"]
    assert rows[1]["own_sqnr"] > 30
    assert "layers that round" in run("dump q.onnx --arithmetic float32 --stress 3 -o stress")
    assert "need --calibration" in run(f"convert {network} --bits 8 -o other.onnx", 2)
    assert "--arithmetic" in run("dump q.onnx --stress 3 -o other", 2)
