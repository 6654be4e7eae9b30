"""Tensors and models on a GPU. Skipped where there is none."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from networks import Apply
from reference import assert_same
from torch import nn

import tdq

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def wide():
    """Wide enough for cuDNN to choose its TensorFloat-32 kernels."""
    torch.manual_seed(0)
    layers = (nn.Conv2d(64, 128, 3), nn.BatchNorm2d(128), nn.ReLU(True), nn.Conv2d(128, 64, 3))
    return nn.Sequential(*layers).eval(), torch.randn(2, 64, 32, 32)


def recipe(x):
    x = x.float().cpu().numpy()
    return np.round(x / (np.abs(x).max() / np.float32(127))).astype(np.int8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_quantize(dtype):
    x = torch.randn(300, 70, device="cuda", dtype=dtype, requires_grad=True).T[::2]
    assert_same(tdq.quantize(x).data, recipe(x.detach()))


def test_an_array_of_another_library():
    x = torch.randn(30, 70)
    on_gpu = pytest.importorskip("cupy").asarray(x.numpy())
    assert_same(tdq.quantize(on_gpu).data, recipe(x))
    with pytest.raises(TypeError, match="host's memory"):
        tdq.quantize(x, out=on_gpu.astype("int8"))


def test_out_must_be_on_the_host():
    with pytest.raises(TypeError, match="host's memory"):
        tdq.quantize(torch.ones(4), out=torch.empty(4, dtype=torch.int8, device="cuda"))


@pytest.mark.parametrize("level", ["modules", "ops"])
@pytest.mark.parametrize("given", [torch.Tensor.cuda, torch.Tensor.numpy])
def test_a_dump_agrees_with_the_hosts(tmp_path, level, given):
    model, x = wide()
    host = tdq.dump(model, tmp_path / "host", x, level=level)
    gpu = tdq.dump(model.cuda(), tmp_path / "gpu", given(x), level=level)
    assert [e.record.hash for e in gpu.weights.values()] == [
        e.record.hash for e in host.weights.values()
    ]
    for name in ("0:output", "2:input.0", ":output"):
        assert np.abs(gpu.activations[name].array - host.activations[name].array).max() < 2e-5
    assert level == "ops" or tdq.compare(host, gpu).ok
    assert gpu.manifest.producer["device"] == "cuda"


def test_record_sees_what_the_program_computes_on_its_own_stream(out):
    model, x = (part.cuda() for part in wide())
    torch.cuda.synchronize()
    with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
        expected, before_relu = model(x), model[:2](x)
        with tdq.record(model, out, bits=8):
            assert torch.equal(model(x), expected)
    found = tdq.load(out).activations
    assert_same(found["2:input.0"].array, before_relu.cpu().numpy())
    assert_same(found[":output"].quantized.data, recipe(expected))


def test_autocast(out):
    model, x = (part.cuda() for part in wide())
    with torch.autocast("cuda", torch.bfloat16), torch.no_grad():
        expected, dump = model(x), tdq.dump(model, out, x, bits=8)
    assert dump.activations[":output"].dtype.name == "bfloat16"
    assert_same(dump.activations[":output"].quantized.data, recipe(expected))


def test_lstm_steps(out):
    torch.manual_seed(0)
    lstm, x = nn.LSTM(64, 128, 2), torch.randn(5, 8, 64)
    with torch.no_grad():
        expected = lstm(x)[0][-1].numpy()
    model = Apply(lambda m, x: m.lstm(x), lstm=lstm).cuda()
    dump = tdq.dump(model, out, x.cuda(), lstm_steps=True)
    assert np.abs(dump.activations["lstm/layer1/step4:hidden"].array - expected).max() < 1e-5
    assert np.abs(dump.activations["lstm:output.0"].array[-1] - expected).max() < 1e-5


def test_a_checkpoint_that_was_saved_from_the_gpu(tmp_path):
    model = wide()[0].cuda()
    torch.save(model.state_dict(), tmp_path / "model.pt")
    dump = tdq.dump(tmp_path / "model.pt", tmp_path / "out")
    assert_same(dump.weights["0.weight"].array, model[0].weight.detach().cpu().numpy())


def test_batches_and_calibration(tmp_path):
    model, x = wide()
    samples, gpu = [x.numpy() + i for i in range(6)], copy.deepcopy(model).cuda()
    with ThreadPoolExecutor(3) as executor:
        batch = tdq.dump_batch(gpu, tmp_path / "gpu", samples, executor=executor)
    host = tdq.dump_batch(model, tmp_path / "host", samples)
    for expected, found in zip(host.samples, batch.samples, strict=True):
        assert tdq.compare(expected, found).ok
    with torch.no_grad():
        peak = max(model(torch.from_numpy(sample)).max().item() for sample in samples)
    assert tdq.calibrate(gpu, None, samples).range_of(":output").high == pytest.approx(peak, 1e-5)


def test_export_to_onnx(tmp_path):
    model, x = wide()
    export = tdq.to_onnx(model.cuda(), tmp_path / "model.onnx", x.cuda())
    assert max(export.differences.values()) < 2e-5
