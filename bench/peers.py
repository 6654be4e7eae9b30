"""The best ways to do tdq's jobs with other libraries."""

import ctypes
import ctypes.util
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnx.parser
import onnxruntime
import torch

import tdq


def session(graph: str) -> onnxruntime.InferenceSession:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = tdq.num_threads()
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def ort_per_tensor(x: np.ndarray, out: np.ndarray | None = None) -> Callable[[], object]:
    runner = session(
        "g (float[N] x) => (uint8[N] q, float s, uint8 z) { q, s, z = DynamicQuantizeLinear(x) }"
    )
    if out is None:
        return lambda: runner.run(None, {"x": x})
    binding = runner.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("q", "cpu", 0, np.uint8, out.shape, out.ctypes.data)
    binding.bind_output("s")
    binding.bind_output("z")
    return lambda: runner.run_with_iobinding(binding)


def ort_per_channel(x: np.ndarray) -> Callable[[], np.ndarray]:
    runner = session("""g (float[M, N] x) => (int8[M, N] q)
    <int64[1] axes = {1}, float top = {127}> {
        high = ReduceMax<keepdims = 0>(x, axes)
        low = ReduceMin<keepdims = 0>(x, axes)
        depth = Neg(low)
        peak = Max(high, depth)
        scale = Div(peak, top)
        shape = Shape(scale)
        zero = ConstantOfShape<value = int8[1] {0}>(shape)
        q = QuantizeLinear<axis = 0>(x, scale, zero)
    }""")
    return lambda: runner.run(None, {"x": x})[0]


def torch_per_tensor(x: torch.Tensor) -> torch.Tensor:
    low, high = torch.aminmax(x)
    return torch.quantize_per_tensor(x.float(), max(-low.item(), high.item()) / 127, 0, torch.qint8)


def torch_per_channel(x: torch.Tensor) -> torch.Tensor:
    scale = torch.maximum(x.amax(1), -x.amin(1)) / 127
    return torch.quantize_per_channel(
        x, scale, torch.zeros(len(x), dtype=torch.long), 0, torch.qint8
    )


def numpy_per_tensor(x: np.ndarray) -> tuple[np.ndarray, np.float32]:
    scale = np.float32(np.abs(x).max() / 127)
    return np.round(x / scale).astype(np.int8), scale


def opencv_nv12(y: np.ndarray, uv: np.ndarray) -> np.ndarray:
    return cv2.merge([y, cv2.resize(uv, y.shape[::-1], interpolation=cv2.INTER_NEAREST)])


def libyuv_nv12(y: np.ndarray, uv: np.ndarray) -> Callable[[], np.ndarray] | None:
    """None where the library is not installed. It has no single call, so this takes three."""
    name = ctypes.util.find_library("yuv")
    if name is None:
        return None
    library = ctypes.CDLL(name)
    height, width = y.shape
    halves = np.empty((2, height // 2, width // 2), np.uint8)
    wholes = np.empty((2, height, width), np.uint8)

    def plane(array: np.ndarray) -> tuple[ctypes.c_void_p, int]:
        return ctypes.c_void_p(array.ctypes.data), array.strides[0]

    def convert() -> np.ndarray:
        out = np.empty((height, width, 3), np.uint8)
        library.SplitUVPlane(
            *plane(uv), *plane(halves[0]), *plane(halves[1]), width // 2, height // 2
        )
        for half, whole in zip(halves, wholes, strict=True):
            library.ScalePlane(
                *plane(half), width // 2, height // 2, *plane(whole), width, height, 0
            )
        library.MergeRGBPlane(
            *plane(y), *plane(wholes[0]), *plane(wholes[1]), *plane(out), width, height
        )
        return out

    return convert


def hooks_and_numpy(model: torch.nn.Module, x: torch.Tensor, out: Path) -> None:
    """The usual recipe: hooks that call tofile, then a pass that quantizes the float files."""
    floats = []

    def save(path: Path, tensor: torch.Tensor) -> None:
        tensor.numpy().tofile(path)
        if tensor.is_floating_point():
            floats.append(path)

    for folder in ("weights", "activations"):
        (out / folder).mkdir(parents=True)
    for number, (name, tensor) in enumerate(model.state_dict().items()):
        save(out / f"weights/{number}-{name}.bin", tensor)
    calls = []

    def hook(module: torch.nn.Module, inputs: tuple[object, ...], output: object) -> None:
        label = "".join(str(module).split())[:200]
        slots = {f"input-{i}": value for i, value in enumerate(inputs)} | {"output": output}
        for slot, value in slots.items():
            if isinstance(value, torch.Tensor):
                save(out / f"activations/{len(calls)}-{label}-{slot}.bin", value)
        calls.append(module)

    handles = [module.register_forward_hook(hook) for module in model.modules()]
    with torch.no_grad():
        model(x)
    for handle in handles:
        handle.remove()
    for path in floats:
        values = np.fromfile(path, np.float32)
        with np.errstate(invalid="ignore"):
            integers, scale = numpy_per_tensor(values)
        integers.tofile(path.with_name(f"{path.stem}-q.bin"))
        scale.tofile(path.with_name(f"{path.stem}-s.bin"))
