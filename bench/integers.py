"""Calibration and integer execution of pretrained ResNet-50, checked against both oracles."""

import logging
import multiprocessing
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort
import torch
from models import resnet50
from onnx import helper
from onnxruntime.quantization import CalibrationMethod, create_calibrator
from timing import Race, duration, medians

import tdq

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from integer_layers import Q, litert_conv, model_of, run_qlinear
from processes import peak_growth

SHAPE = (1, 3, 224, 224)


def samples(count: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    few = [rng.standard_normal(SHAPE, np.float32) for _ in range(min(count, 10))]
    return (few[index % len(few)] for index in range(count))


def convolutions(dump: tdq.Dump) -> Iterator[tuple[list[Q], dict[str, object], tuple[int, int]]]:
    """Each one's input, weight, bias and output, its attributes, and its clamp."""
    for entry in dump.activations.values():
        if (layer := entry.record.layer) and layer.op == "Conv":
            parts = [dump.find(name)[0].quantized for name in (*layer.operands, entry.name)]
            tensors = [Q(x.data, x.scale, x.zero_point.astype(x.dtype)) for x in parts]
            window = layer.window
            sizes = {"strides": window.stride, "dilations": window.dilation, "pads": window.padding}
            yield tensors, {**sizes, "group": window.groups}, layer.clamp


def check(folder: Path, x: np.ndarray) -> None:
    oracles = {
        "double_round": litert_conv,
        "float32": lambda x, weight, bias, y, **window: run_qlinear(
            "QLinearConv", [x, weight, *y[1:3], bias.array], **window
        ),
    }
    for arithmetic, oracle in oracles.items():
        dump = tdq.dump(folder / "int8.onnx", folder / arithmetic, x, arithmetic=arithmetic)
        wrong = [
            np.clip(oracle(*tensors, **window), *clamp) != tensors[-1].array
            for tensors, window, clamp in convolutions(dump)
        ]
        counts = sum(map(np.count_nonzero, wrong)), sum(map(np.size, wrong))
        print(
            f"{arithmetic}: {counts[0]} of {counts[1]} values of {len(wrong)} convolutions differ"
        )
        assert (len(wrong), counts[0]) == (53, 0)


def conv_integer(dump: tdq.Dump) -> partial[object]:
    """All the convolutions as ConvInteger nodes, in a session that is ready."""
    nodes, feed, constants = [], {}, {}
    for index, ((x, weight, *_), window, _) in enumerate(convolutions(dump)):
        names = [f"{part}{index}" for part in "xwz"]
        feed[names[0]] = np.array(x.array)
        constants |= {names[1]: weight.array, names[2]: x.zero_point}
        nodes.append(helper.make_node("ConvInteger", names, [f"y{index}"], **window))
    options = ort.SessionOptions()
    options.intra_op_num_threads = tdq.num_threads()
    model = model_of(nodes, feed, constants, [node.output[0] for node in nodes])
    return partial(ort.InferenceSession(model.SerializeToString(), options).run, None, feed)


def time_integer_run(folder: Path, x: np.ndarray) -> None:
    out = folder / "out"
    jobs = {
        "integer dump": partial(tdq.dump, folder / "int8.onnx", out, x, arithmetic="double_round"),
        "float dump": partial(tdq.dump, folder / "float.onnx", out, x),
        "ConvInteger": conv_integer(tdq.load(folder / "float32")),
    }
    times = medians(jobs, before=partial(shutil.rmtree, out, ignore_errors=True))
    limit = 2 * times["ConvInteger"] + times["float dump"]
    print(", ".join(f"{name} {duration(time)}" for name, time in times.items()), end="")
    print(f"; the limit is {duration(limit)}\n")


def calibrate_with_ort(folder: Path, method: CalibrationMethod, count: int) -> object:
    feeds = ({"pixel_values": x} for x in samples(count))
    reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
    with redirect_stdout(None):
        calibrator = create_calibrator(folder / "float.onnx", None, folder / "ort.onnx", method)
        calibrator.collect_data(reader)
        return calibrator.compute_data()


def calibrate(folder: Path, method: str, count: int) -> tdq.Calibration:
    return tdq.calibrate(folder / "float.onnx", None, samples(count), method=method)


def time_calibration(folder: Path) -> None:
    ours = partial(calibrate, folder)

    def run_optimized(count: int) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = tdq.num_threads()
        session = ort.InferenceSession(folder / "float.onnx", options)
        for x in samples(count):
            session.run(None, {"pixel_values": x})

    found, wanted = ours("minmax", 3), calibrate_with_ort(folder, CalibrationMethod.MinMax, 3)
    same = sum(
        np.array_equal(np.float32([span.low, span.high]), np.ravel(wanted[name].range_value))
        for name, span in found.ranges.items()
    )
    print(f"{same} of {len(found.ranges)} min-max ranges equal ORT's, bit for bit\n")
    print(Race.HEADER)
    for method, theirs, count in (
        ("minmax", CalibrationMethod.MinMax, 100),
        ("percentile", CalibrationMethod.Percentile, 20),  # ORT keeps every activation
    ):
        peers = {"ORT": partial(calibrate_with_ort, folder, theirs, count)}
        title = f"calibrate ResNet-50, {method}, {count} samples"
        floor = {"only running the optimized model": partial(run_optimized, count)}
        race = Race(title, partial(ours, method, count), peers, 2, 2, rounds=2, floor=floor)
        print(race.run(), flush=True)
    for count in (10, 1000):
        # In a new process, since this one has freed memory that the job would reuse.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            growth = pool.submit(peak_growth, partial(calibrate, folder, "mse", count)).result()
        print(f"mse, {count} samples: {growth >> 20} MiB")


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    x = next(samples(1))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tdq.to_onnx(resnet50(), folder / "float.onnx", torch.from_numpy(x))
        ranges = tdq.calibrate(folder / "float.onnx", None, samples(10))
        tdq.to_qdq(folder / "float.onnx", folder / "int8.onnx", ranges)
        check(folder, x)
        time_integer_run(folder, x)
        time_calibration(folder)


if __name__ == "__main__":
    main()
