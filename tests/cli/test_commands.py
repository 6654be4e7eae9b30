import json
import re
import subprocess
import sys
from pathlib import Path

import networks
import numpy as np
import pytest
import torch
from reference import assert_same

import tdq

MODEL = f"{networks.__file__}:residual"
DUMP = f"dump {MODEL} --shape 2,3,8,8 -o golden"


def test_dump_with_weights_and_an_input(run):
    model = networks.residual()
    model.fc.bias.data += 1
    torch.save({"model": model.state_dict()}, "trained.pt")
    np.save("x.npy", networks.image().double().numpy())
    printed = run(
        "dump networks:Residual --weights trained.pt --input image=x.npy -o golden --bits 8 --axis "
        "output --layout NCHW:NHWC --align C=8"
    )
    assert printed.startswith("golden: 10 weights and 18 activations in ")
    dump = tdq.load("golden")
    assert_same(dump.activations[":output"].array, model(networks.image()).detach().numpy())
    assert dump.activations["stem:output"].quantized.data.shape == (2, 6, 6, 8)
    assert dump.weights["fc.weight"].quantized.scale.shape == (5,)


def test_random_inputs_and_weights_follow_the_seed(run):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        run(f"dump networks:Residual --shape 1x3x8x8 --seed {seed} -o {name}")
    a, b, c = (Path(name, "manifest.json").read_text() for name in "abc")
    assert a == b != c


def test_info_show_and_verify(run):
    run(f"{DUMP} --bits 8")
    entry = tdq.load("golden").activations["fc:output"]
    noise = entry.array - entry.quantized.data * np.float64(entry.quantized.scale)
    sqnr = 10 * np.log10((entry.array**2).sum() / (noise**2).sum())
    assert re.search(
        rf"fc:output +\(2, 5\) +float32 .* {entry.quantized.scale:.6g} +{sqnr:.1f}\n",
        run("info golden"),
    )
    assert len(json.loads(run("info golden --json"))["tensors"]) == 28
    assert_same(np.loadtxt(run("show golden fc:output").splitlines(), np.float32), entry.array)
    assert (
        json.loads(run(f"show golden {entry.quantized_path.name} --json"))["values"]
        == entry.quantized.data.tolist()
    )
    scale = run(f"show golden {entry.path_of('scale').name}")
    assert np.float32(scale) == np.fromfile(entry.path_of("scale"), np.float32)
    assert "whole" in run("verify golden")
    entry.path.unlink()
    assert entry.path.name in run("verify golden", 1)


def test_quantize_files(run):
    x = np.float32([[1, 2], [-127, 254]])
    np.save("a.npy", x)
    x.astype(np.float16).tofile("b.bin")
    run("quantize a.npy b.bin --dtype float16 --shape 2,2 --axis 1 -o out")
    for name in "ab":
        assert np.fromfile(f"out/{name}-q.bin", np.int8).tolist() == [1, 1, -127, 127]
        assert np.fromfile(f"out/{name}-s.bin", np.float32).tolist() == [1, 2]
    assert "--overwrite" in run("quantize a.npy -o out", 2)
    run("quantize a.npy -o out --overwrite --scale 2 --zero-point 3")
    assert np.fromfile("out/a-z.bin", np.int32).tolist() == [3]


def test_quantize_picks_a_folders_files_as_the_recipe_does(run):
    picked = [
        "weights/0-fc.weight",
        "activations/0-Linear(in=2)-input-0",
        "activations/1-Conv2d(3,4)-output",
    ]
    for name in [
        *picked,
        "weights/1-fc.bias",
        "weights/2-bn.num_batches_tracked",
        "activations/2-ReLU()-output",
    ]:
        Path(name).parent.mkdir(exist_ok=True)
        np.float32([1, -254]).tofile(f"{name}.bin")
    for _ in range(2):
        run("quantize . --overwrite")
        assert sorted(map(str, Path().rglob("*-q.bin"))) == sorted(
            f"{name}-q.bin" for name in picked
        )
    assert np.fromfile(f"{picked[0]}-q.bin", np.int8).tolist() == [0, -127]


def test_one_bad_file_means_no_output(run):
    np.save("a.npy", [1.0])
    np.save("b.npy", [np.nan])
    assert re.fullmatch(
        r"tdq: b.npy: 1 of 1 values are NaN.*--nonfinite saturate.*\n",
        run("quantize a.npy b.npy", 2),
    )
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "b.npy"]


def test_convert(run):
    printed = run(
        f"convert {MODEL} --shape 2,3,8,8 --dynamic image:0=batch --output-name scores --print -o "
        "m.onnx"
    )
    assert "float[batch,3,8,8] image" in printed
    assert "m.onnx: image -> scores\nONNX Runtime agrees" in printed


def test_a_batch_in_processes(run):
    Path("samples").mkdir()
    for index in (1, 2, 10):
        np.save(f"samples/{index}.npy", networks.image(index).numpy())
    command = f"dump {MODEL} --samples samples --jobs 2 -o golden"
    subprocess.run([sys.executable, "-m", "tdq", *command.split()], check=True)
    assert_same(
        tdq.load("golden").samples[2].activations[":input.0"].array, networks.image(10).numpy()
    )
    assert "3 samples" in run(command)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{DUMP} --bits 20", "bits is 20"),
        (f"{DUMP} --axis 0", "need --bits"),
        (f"{DUMP} --align C=8", "needs --layout"),
        (f"{DUMP} --jobs 2", "--samples"),
        (f"dump {MODEL} --shape 1,4,8,8 -o golden", "failed in stem"),
        (f"dump {MODEL} --shape big -o golden", "such as 1,3,224,224"),
        (f"dump {MODEL} --input junk.npy -o golden", "junk.npy is not a whole .npy"),
        (f"dump {MODEL}x -o golden", "has no residualx"),
        ("dump absent.pt -o golden", "absent.pt: No such file"),
        ("dump junk.npy -o golden", "junk.npy is not a"),
        ("quantize junk.bin", "give --dtype"),
        ("quantize junk.bin --dtype float32", "holds 5 bytes"),
        ("quantize junk.bin --dtype int8", "must be float32"),
        ("quantize .", "name the files"),
        ("info .", "not a dump"),
        ("verify absent", "no such folder"),
    ],
)
def test_bad_use_gives_one_message_and_no_output(run, line, message):
    for name in ("junk.npy", "junk.bin"):
        Path(name).write_text("hello")
    printed = run(line, 2)
    assert printed.startswith("tdq: ")
    assert message in printed
    assert sorted(path.name for path in Path().iterdir()) == ["junk.bin", "junk.npy"]
