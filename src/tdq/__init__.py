"""Golden tensors for bringing neural networks up on NPUs, FPGAs and microcontrollers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tdq._core import active_isa, isas, num_threads, set_isa, set_num_threads

if TYPE_CHECKING:
    from tdq.api.batch import dump_batch
    from tdq.api.boards import import_board
    from tdq.api.calibrate import calibrate
    from tdq.api.convert import to_onnx
    from tdq.api.dump import dump, record
    from tdq.api.fixed import stress_inputs, to_qdq
    from tdq.api.prepare import prepare
    from tdq.api.weights import load_weights
    from tdq.arrays.images import nv12_to_yuv444, yuv444_to_nv12
    from tdq.arrays.layout import Layout, pack, unpack
    from tdq.arrays.metrics import measure_error
    from tdq.arrays.quantize import Quantized, absmax, dequantize, quantize
    from tdq.arrays.requantize import requantize, split_factor
    from tdq.arrays.scheme import Rounding, Scheme
    from tdq.comparison.compare import compare
    from tdq.comparison.results import Comparison
    from tdq.comparison.tolerances import Tolerance
    from tdq.embedding import get_cmake_dir, get_include
    from tdq.errors import DumpError
    from tdq.export.exporter import export_dump
    from tdq.graphs.split import split_onnx
    from tdq.graphs.strip import strip_onnx
    from tdq.store.calibration import Calibration
    from tdq.store.entry import Entry
    from tdq.store.reader import Dump, load
    from tdq.store.text import TextFormat, read_text, write_text
    from tdq.targets.inputs import Prepared
    from tdq.targets.presets import layout_preset

__version__ = "0.1.0"
__all__ = [
    "Calibration",
    "Comparison",
    "Dump",
    "DumpError",
    "Entry",
    "Layout",
    "Prepared",
    "Quantized",
    "Rounding",
    "Scheme",
    "TextFormat",
    "Tolerance",
    "absmax",
    "active_isa",
    "calibrate",
    "compare",
    "dequantize",
    "dump",
    "dump_batch",
    "export_dump",
    "get_cmake_dir",
    "get_include",
    "import_board",
    "isas",
    "layout_preset",
    "load",
    "load_weights",
    "measure_error",
    "num_threads",
    "nv12_to_yuv444",
    "pack",
    "prepare",
    "quantize",
    "read_text",
    "record",
    "requantize",
    "set_isa",
    "set_num_threads",
    "split_factor",
    "split_onnx",
    "stress_inputs",
    "strip_onnx",
    "to_onnx",
    "to_qdq",
    "unpack",
    "write_text",
    "yuv444_to_nv12",
]

# Imported on first use, so that a program pays only for what it uses, and --help not for NumPy.
_HOMES = {
    "nv12_to_yuv444": "arrays.images",
    "yuv444_to_nv12": "arrays.images",
    "Layout": "arrays.layout",
    "pack": "arrays.layout",
    "unpack": "arrays.layout",
    "measure_error": "arrays.metrics",
    "Quantized": "arrays.quantize",
    "absmax": "arrays.quantize",
    "dequantize": "arrays.quantize",
    "quantize": "arrays.quantize",
    "requantize": "arrays.requantize",
    "split_factor": "arrays.requantize",
    "Rounding": "arrays.scheme",
    "Scheme": "arrays.scheme",
    "calibrate": "api.calibrate",
    "Calibration": "store.calibration",
    "stress_inputs": "api.fixed",
    "to_qdq": "api.fixed",
    "compare": "comparison.compare",
    "Comparison": "comparison.results",
    "Tolerance": "comparison.tolerances",
    "dump_batch": "api.batch",
    "dump": "api.dump",
    "record": "api.dump",
    "export_dump": "export.exporter",
    "load_weights": "api.weights",
    "to_onnx": "api.convert",
    "split_onnx": "graphs.split",
    "get_cmake_dir": "embedding",
    "get_include": "embedding",
    "prepare": "api.prepare",
    "Prepared": "targets.inputs",
    "import_board": "api.boards",
    "layout_preset": "targets.presets",
    "strip_onnx": "graphs.strip",
    "Entry": "store.entry",
    "DumpError": "errors",
    "Dump": "store.reader",
    "load": "store.reader",
    "TextFormat": "store.text",
    "read_text": "store.text",
    "write_text": "store.text",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'tdq' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"tdq.{_HOMES[name]}"), name)
        return globals()[name]
