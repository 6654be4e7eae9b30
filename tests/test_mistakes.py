"""What users get wrong in a call must be named, and must cost them nothing."""

import numpy as np
import pytest
import torch
from networks import Apply
from PIL import Image
from torch import nn

import tdq

X = torch.ones(1, 3, 4, 4)
CONV = nn.Conv2d(3, 2, 1)
RED = np.uint8([[[255, 0, 0]] * 2] * 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    tdq.dump(CONV, folder / "golden", X)
    tdq.to_onnx(nn.Sequential(CONV, nn.Softmax(1)), folder / "m.onnx", X)
    tdq.calibrate(folder / "m.onnx", folder / "ranges.json", [X])
    torch.save(CONV, folder / "whole.pt")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tdq.dump(CONV, "golden", overwrite="False"), "overwrite is 'False'"),
        (lambda: tdq.dump_batch(CONV, "golden", [X], overwrite="no"), "overwrite is 'no'"),
        (lambda: tdq.write_text(X, "m.onnx", overwrite="0"), "overwrite is '0'"),
        (lambda: tdq.dump("whole.pt", "new", trust="False"), "trust is 'False'"),
        (lambda: tdq.quantize(X, signed="False"), "signed is 'False', but must be True or False"),
        (lambda: tdq.compare("golden", "golden", partial="False"), "partial is 'False'"),
        (lambda: tdq.dump(CONV, X, "new"), "out is Tensor, but must be a path"),
        (lambda: tdq.to_onnx(CONV, X, "new.onnx"), "out is Tensor"),
        (lambda: tdq.write_text("new.txt", X), "path is Tensor"),
        (lambda: tdq.compare(X, X), "the dump is Tensor"),
        (lambda: tdq.load("golden/manifest.json"), "it is a file"),
        (lambda: tdq.dump(CONV, "new", [X]), "a list is one argument"),
        (lambda: tdq.dump(nn.ReLU, "new", X), "the class ReLU"),
        (lambda: tdq.dump("m.onnx", "new", "photo.jpg"), "is a path: give tdq.prepare"),
        (lambda: tdq.dump(CONV, "new", X, include=nn.Conv2d), "a pattern is text"),
        (lambda: tdq.dump(CONV, "new", X, include=[nn.Conv2d]), "a pattern is text"),
        (lambda: tdq.dump(CONV, "new", bits=8, axis=0), r"tdq.Scheme\(axis="),
        (lambda: tdq.yuv444_to_nv12(RED, planar="False"), "planar is 'False'"),
        (lambda: tdq.nv12_to_yuv444(bytes(6), 2, 2, nv21="False"), "nv21 is 'False'"),
        (lambda: tdq.strip_onnx("m.onnx", None, "Softmax"), "out is NoneType"),
        (lambda: tdq.Layout("NCHW", align=8), "align is 8"),
        (lambda: tdq.quantize(X, np.int8), "bits is .* must be an integer"),
        (lambda: tdq.prepare(None), "imread"),
        (lambda: tdq.load_weights("whole.pt", CONV), "the model is str"),
        (lambda: tdq.load_weights(CONV, "m.onnx"), "is a graph"),
        (lambda: tdq.to_qdq("m.onnx", "m.onnx", "ranges.json", overwrite=True), "that is read"),
        (lambda: tdq.strip_onnx("m.onnx", "./m.onnx", "Softmax", overwrite=True), "that is read"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(folder, monkeypatch, call, message):
    monkeypatch.chdir(folder)
    before = contents(folder)
    with pytest.raises((TypeError, ValueError), match=message):
        call()
    assert contents(folder) == before


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "CMYK"])
def test_an_image_of_pillows_keeps_its_colors(mode):
    image = Image.fromarray(RED).convert(mode)
    assert np.array_equal(tdq.prepare(image, format="rgb").data[0], RED)


def test_a_gray_image_of_pillows_keeps_its_values():
    pixels = np.uint8([[1, 2], [3, 200]])
    assert np.array_equal(
        tdq.prepare(Image.fromarray(pixels), format="gray").data.squeeze(), pixels
    )


def test_a_mean_for_pixels_of_0_to_1_is_pointed_out():
    with pytest.warns(UserWarning, match="multiply torchvision's by 255") as caught:
        tdq.prepare(RED, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("as_onnx", [False, True])
def test_a_layout_that_names_only_the_order_is_pointed_out(folder, out, as_onnx):
    with pytest.warns(UserWarning, match='"NCHW", "NHWC"'):
        tdq.dump(folder / "m.onnx" if as_onnx else CONV, out, X, layout=tdq.Layout("NHWC"))


def test_a_text_export_matches_its_dump(folder, tmp_path):
    tdq.export_dump(folder / "golden", tmp_path / "text", "txt")
    assert tdq.compare(folder / "golden", tmp_path / "text").ok


def test_a_boards_own_files_point_to_import(tmp_path):
    golden = tdq.dump(Apply(lambda _, x: -x), tmp_path / "golden", X, target="horizon-j5")
    file = tmp_path / golden.activations[":output"].path.name
    np.arange(77, dtype=np.int32).tofile(file)
    assert "tdq import" in tdq.compare(golden, file).first_failure.evidence


def test_a_forgotten_normalization_is_pointed_out():
    image = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    with pytest.warns(UserWarning, match="most values saturate") as told:
        [tdq.prepare(image, format="s16", scale=1e-4, std=std) for std in (1, 255)]
    assert len(told) == 1
