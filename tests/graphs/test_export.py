import os

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from networks import Apply, image, residual
from torch import nn

import tdq


def test_names_and_dynamic_axes(tmp_path):
    model = residual().train()
    export = tdq.to_onnx(
        model,
        tmp_path / "m.onnx",
        image(),
        input_names="pixels",
        output_names=["scores"],
        dynamic_axes={"pixels": {0: "batch"}},
    )
    session = onnxruntime.InferenceSession(export.path)
    assert [
        (value.name, value.shape[0]) for value in session.get_inputs() + session.get_outputs()
    ] == [("pixels", "batch"), ("scores", "batch")]
    x = torch.randn(5, 3, 8, 8)
    np.testing.assert_allclose(
        session.run(None, {"pixels": x.numpy()})[0], residual()(x).detach(), atol=1e-5
    )
    assert export.differences["scores"] < 1e-5
    assert "Conv" in export.graph()
    assert model.training
    assert os.listdir(tmp_path) == ["m.onnx"]
    with pytest.raises(FileExistsError):
        tdq.to_onnx(model, export.path, image())


class Difference(nn.Module):
    def forward(self, left, right, factor=1):
        return {"difference": (left - right) * factor}


def test_inputs_by_name_in_any_order(tmp_path):
    inputs = {"right": torch.ones(2, 3), "factor": 2, "left": torch.zeros(2, 3)}
    export = tdq.to_onnx(
        Difference(),
        tmp_path / "m.onnx",
        inputs,
        dynamic_axes={"left": {0: "n"}, "right": {0: "n"}},
    )
    feed = {"left": np.full((4, 3), 5, np.float32), "right": np.ones((4, 3), np.float32)}
    assert (onnxruntime.InferenceSession(export.path).run(None, feed)[0] == 8).all()


def test_an_export_that_disagrees_with_torch_is_not_kept(tmp_path):
    with pytest.raises(ValueError, match="differs from torch's"):
        tdq.to_onnx(Apply(lambda _, x: x + torch.rand_like(x)), tmp_path / "m.onnx", torch.ones(9))
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_names": ["a", "b"]}, "has 1 input"),
        ({"dynamic_axes": {"x": [0]}}, "the inputs are image"),
        ({"dynamic_axes": {"image": [4]}}, "axis 4"),
    ],
)
def test_bad_names(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        tdq.to_onnx(residual(), tmp_path / "m.onnx", image(), **options)


def test_the_file_has_the_opset_that_was_asked_for(tmp_path):
    model = onnx.load(tdq.to_onnx(nn.Conv2d(3, 4, 3), tmp_path / "m.onnx", image(), opset=11).path)
    assert [each.version for each in model.opset_import] == [11]
    with pytest.raises(ValueError, match="cannot convert it to 11"):
        tdq.to_onnx(Apply(lambda _, x: x.tril()), tmp_path / "new.onnx", image(), opset=11)
    assert os.listdir(tmp_path) == ["m.onnx"]
