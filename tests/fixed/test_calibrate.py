import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from float_graphs import samples
from networks import Apply, image, residual
from processes import python
from torch import nn

import tdq


def range_of(batches, **options):
    found = tdq.calibrate(nn.Identity(), None, batches, **options).ranges[":output"]
    return found.low, found.high


def test_minmax_holds_every_sample(network, tmp_path):
    calibration = tdq.calibrate(network, tmp_path / "ranges.json", samples(5))
    batch = tdq.dump_batch(network, tmp_path / "batch", samples(5))
    assert list(calibration.ranges) == list(batch.samples[0].activations)
    for name, found in calibration.ranges.items():
        values = np.stack([sample.activations[name].array for sample in batch.samples])
        assert (np.float32(found.low), np.float32(found.high)) == (values.min(), values.max())
    assert tdq.Calibration.load(tmp_path / "ranges.json") == calibration


def test_a_folder_of_images(network, tmp_path):
    for level in (10, 200):
        cv2.imwrite(str(tmp_path / f"{level}.png"), np.full((40, 30, 3), level, np.uint8))
    found = tdq.calibrate(network, None, tmp_path, images={"mean": 100, "std": 10}).ranges["x"]
    assert (found.low, found.high) == (-9, 10)


def test_a_torch_model_with_several_inputs():
    model = Apply(lambda self, a, b: self.relu(a - b), relu=nn.ReLU(inplace=True))
    pairs = [(torch.tensor([1.0, -3]), torch.tensor([0.5, 1])), (torch.ones(2), -torch.ones(2))]
    ranges = tdq.calibrate(model, None, pairs).ranges
    assert [(ranges[name].low, ranges[name].high) for name in ("relu:input.0", ":output")] == [
        (-4, 2),
        (0, 2),
    ]


@pytest.mark.parametrize("share", [99, 99.9])
def test_percentiles_lie_within_a_bin_of_numpys(rng, share):
    batches = [rng.standard_t(3, 50_000).astype(np.float32) * gain + 0.5 for gain in (1, 30, 0.1)]
    tail = (100 - share) / 2
    found = range_of(batches, method="percentile", percentile=share)
    np.testing.assert_allclose(found, np.percentile(batches, [tail, 100 - tail]), rtol=0.01)
    found = range_of(batches, method="percentile", percentile=share, symmetric=True)
    clip = np.percentile(np.abs(batches), share)
    np.testing.assert_allclose(found, [-clip, clip], rtol=0.01)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("floor", [-np.inf, 0])
def test_mse_is_as_good_as_a_search_over_the_data(rng, bits, symmetric, floor):
    x = np.maximum(rng.laplace(size=100_000), floor).astype(np.float32)

    def error(low, high):
        step = (
            max(-low, high) / (2 ** (bits - 1) - 1) if symmetric else (high - low) / (2**bits - 1)
        )
        return np.mean((np.clip(np.rint(x / step) * step, low, high) - x) ** 2)

    best = min(error(max(-clip, x.min()), clip) for clip in np.linspace(1, x.max(), 60))
    assert error(*range_of([x], method="mse", bits=bits, symmetric=symmetric)) < 1.03 * best


@pytest.mark.parametrize("method", ["minmax", "percentile", "mse"])
def test_odd_tensors(method):
    masked = np.float32([np.finfo(np.float32).min, np.nan, np.inf, -2, 3])
    found = tdq.calibrate(nn.Identity(), None, [masked], method=method).ranges[":output"]
    assert (found.min, found.max, found.nonfinite) == (-2, 3, 3)
    for empty in (np.zeros(0, np.float32), np.zeros(9, np.float32)):
        assert range_of([empty], method=method) == (0, 0)


@pytest.mark.parametrize(
    "executor",
    [
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
    ],
    ids=["threads", "processes"],
)
def test_workers_give_the_serial_file(network, tmp_path, executor):
    tdq.calibrate(network, tmp_path / "serial", samples(11), method="mse")
    with executor() as pool:
        tdq.calibrate(network, tmp_path / "spread", samples(11), method="mse", executor=pool)
    assert (tmp_path / "serial").read_bytes() == (tmp_path / "spread").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"serial", "spread"}


def test_stages_with_python_between_them(network, tmp_path):
    first, second = tdq.split_onnx(network, tmp_path / "stages", [["sum"]])

    def forward(run, x):
        outputs = run["a"](x)
        for gain in (1, 2):
            run["b"](**{name: gain * values for name, values in outputs.items()})

    ranges = tdq.calibrate({"a": first, "b": second}, None, samples(3), forward=forward).ranges
    assert np.float32(ranges["b/sum"].high) == 2 * np.float32(ranges["a/sum"].high)
    assert not any("#" in name for name in ranges)


def test_a_dump_takes_its_scales_from_the_file(tmp_path, out):
    ranges = tdq.calibrate(residual(), tmp_path / "c.json", [image(1) / 2]).ranges
    dump = tdq.dump(residual(), out, image(), bits=8, calibration=tmp_path / "c.json")
    for name, entry in dump.activations.items():
        scale = np.float32(max(-ranges[name].low, ranges[name].high)) / np.float32(127)
        assert entry.quantized.scale == scale
        expected = np.clip(np.rint(entry.array / scale), -128, 127)
        np.testing.assert_array_equal(entry.quantized.data, expected)
    with pytest.raises(ValueError, match="no range for stem/convolution"):
        tdq.dump(
            residual(),
            tmp_path / "d",
            image(),
            bits=8,
            calibration=tmp_path / "c.json",
            level="ops",
        )
    with pytest.raises(ValueError, match="also give bits"):
        tdq.dump(residual(), tmp_path / "d", image(), calibration=tmp_path / "c.json")


def test_a_batch_is_not_continued_with_other_ranges(network, out):
    first, second = (tdq.calibrate(network, None, samples(1, seed)) for seed in (1, 2))
    tdq.dump_batch(network, out, samples(1), bits=8, calibration=first)
    with pytest.raises(tdq.DumpError, match="options"):
        tdq.dump_batch(network, out, samples(2), bits=8, calibration=second)


def test_memory_does_not_grow_with_the_samples(network):
    script = """
        import sys, numpy as np, tdq
        from float_graphs import samples
        from processes import peak_growth
        tdq.calibrate(sys.argv[1], None, samples(10), method="mse")
        print(peak_growth(lambda: tdq.calibrate(sys.argv[1], None, samples(1000), method="mse")))
    """
    assert int(python(script, network).stdout) < 20 << 20  # the activations come to 95 MB


def test_a_failing_sample_is_named_and_nothing_is_written(network, out):
    with pytest.raises(ValueError, match="does not fit") as failure:
        tdq.calibrate(network, out, [*samples(2), np.zeros(3, np.float32)])
    assert failure.value.__notes__ == ["This was sample 2."]
    with pytest.raises(ValueError, match="empty"):
        tdq.calibrate(network, out, [])
    assert not list(out.parent.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade tdq"),
        ({"format": "tdq-dump"}, "not a calibration"),
        ({"ranges": {"x": {"low": 2, "high": 1}}}, "swap them"),
        ({"ranges": {"x": {"low": 0, "high": 1e99}}}, "high"),
        ({"ranges": {"x": {"low": 0, "hihg": 1}}}, "hihg"),
    ],
)
def test_bad_files(tmp_path, change, message):
    path, ranges = tmp_path / "c.json", {"x": {"low": 0, "high": 1}}
    fields = {
        "format": "tdq-calibration",
        "version": 1,
        "method": "mse",
        "samples": 1,
        "ranges": ranges,
    }
    path.write_text(json.dumps(fields, indent=2), "utf-8-sig", newline="\r\n")
    assert tdq.Calibration.load(path).ranges["x"].high == 1
    path.write_text(json.dumps(fields | change))
    with pytest.raises(ValueError, match=message):
        tdq.Calibration.load(path)


def test_torch_stages_run_in_eval_mode_and_stay_as_they_were():
    model, x = nn.Sequential(nn.BatchNorm2d(3), nn.Dropout()), image() * 5
    found = tdq.calibrate({"a": model}, None, [x], forward=lambda run, x: run["a"](x))
    assert model.training
    assert model[0].running_var.tolist() == [1, 1, 1]
    assert np.float32(found.ranges["a/:output"].high) == model.eval()(x).max().item()


def test_workers_get_each_filling_of_one_buffer(out):
    def refilled():
        buffer = np.zeros(3, np.float32)
        for value in (9, 1, 2):
            buffer[:] = value
            yield buffer

    with ThreadPoolExecutor(1) as pool:
        found = tdq.calibrate(nn.ReLU(), out, refilled(), executor=pool).ranges[":output"]
    assert (found.low, found.high) == (1, 9)


@pytest.mark.parametrize("options", [{"percentile": 99}, {"method": "percentile", "bits": 4}])
def test_a_setting_of_another_method_is_refused(options):
    with pytest.raises(ValueError, match="is not a setting of"):
        range_of([image()], **options)


def test_no_sample_sees_the_state_of_another():
    model = Apply(lambda m, x: m.total.add_(x).clone())
    model.register_buffer("total", torch.zeros(2))
    assert tdq.calibrate(model, None, [torch.ones(2)] * 5).ranges[":output"].high == 1


def test_a_sample_may_skip_a_stage():
    def forward(run, x):
        if run["detector"](x).max() > 0:
            run["reader"](2 * x)

    stages, x = {"detector": nn.ReLU(), "reader": nn.Identity()}, torch.ones(2)
    ranges = tdq.calibrate(stages, None, [x, -x, 3 * x], forward=forward).ranges
    assert (ranges["reader/:output"].min, ranges["reader/:output"].max) == (2, 6)
    with pytest.warns(UserWarning, match="the stage reader has no ranges"):
        tdq.calibrate(stages, None, [-x], forward=forward)


def test_stages_take_their_thread_counts_to_workers(network, tmp_path):
    def forward(run, x):
        run["b"](torch.from_numpy(next(iter(run["a"](x).values()))))

    job = partial(tdq.calibrate, {"a": network, "b": nn.ReLU()}, forward=forward, level="ops")
    before = tdq.num_threads()
    tdq.set_num_threads(before + 1)
    try:
        job(tmp_path / "serial", samples(2))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job(tmp_path / "spread", samples(2), executor=pool)
    finally:
        tdq.set_num_threads(before)
    assert (tmp_path / "serial").read_bytes() == (tmp_path / "spread").read_bytes()
