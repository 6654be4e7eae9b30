"""Every reader meets every kind of bad file, through the command line, with little memory."""

import faulthandler
import io
import json
import os
import re
import resource
import shutil
import struct
import time
import zipfile
import zlib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from processes import TESTS, python

import tdq
from tdq.cli import main

TERABYTE = 1 << 40
MEMORY_BYTES = 1 << 30  # beyond what the imports take
SECONDS = 10  # for answers that take hundredths
DEEP = 100_000
SAID_BROKEN = "cut short|damaged|is not|must be|cannot be read|holds|has no|larger than|0 names"


class Reader(NamedTuple):
    """`exempt` names the harms that leave a file which means something."""

    file: str
    command: str
    is_text: bool = False
    exempt: tuple[str, ...] = ()
    status: int = 2  # 1 where the file is what is being judged


OUTPUT = "golden/activations/1-node-Add-output.bin"
BOARD = "import board --model-info info.txt -o out"
READERS = {
    "manifest": Reader("golden/manifest.json", "info golden", True),
    "file of a dump": Reader(OUTPUT, "export golden -o out"),
    "calibration": Reader("ranges.json", "convert net.onnx --calibration ranges.json -o out", True),
    "safetensors": Reader("w.safetensors", "dump w.safetensors -o out"),
    "index of shards": Reader("w.index.json", "dump w.index.json -o out", True),
    "shard": Reader("w.safetensors", "dump w.index.json -o out"),
    "torch": Reader("w.pt", "dump w.pt -o out"),
    "old torch": Reader("old.pt", "dump old.pt --trust -o out"),
    "npz": Reader("samples/w.npz", "dump samples/w.npz -o out"),
    "npz sample": Reader("samples/w.npz", "calibrate net.onnx --samples samples -o out"),
    "npy": Reader("x.npy", "quantize x.npy -o out"),
    "npy input": Reader("x.npy", "dump net.onnx --input x.npy -o out"),
    "ONNX": Reader("net.onnx", "dump net.onnx -o out"),
    "external data": Reader(
        "net.data", "dump net.onnx --input x.npy -o out", exempt=("zeros", "grown", "nested")
    ),
    "TFLite": Reader("net.tflite", "dump net.tflite -o out"),
    "MXNet symbol": Reader("m-symbol.json", "dump m-0000.params -o out", True),
    "MXNet params": Reader("m-0000.params", "dump m-0000.params -o out"),
    "mapping": Reader("map.csv", "compare golden y.bin --mapping map.csv", True, ("cut",)),
    "serial log": Reader("uart.log", "compare golden uart.log", exempt=("cut", "folder")),
    "text tensor": Reader("y.txt", "compare golden y.txt --tensor y", True, ("folder", "pipe"), 1),
    "model_info": Reader("info.txt", BOARD, True),
    "board file": Reader("board/model_infer_output_0.bin", BOARD),
    "board text": Reader("board/model_infer_output_1.txt", BOARD, True),
    "board scales": Reader("board/layer-1-Dequantize-n-input-1-s.bin", BOARD),
    "SigmaStar output": Reader("y.bin", "import y.bin --shape 1,4096 -o out"),
    "config": Reader("input_config.ini", "prepare a.png --config input_config.ini -o out", True),
    "PNG": Reader("a.png", "prepare a.png -o out"),
    "JPEG": Reader("a.jpg", "prepare a.jpg -o out"),
    "NV12": Reader("a.nv12", "prepare a.nv12 --frame 8x4 -o out"),
    "index of an export": Reader(
        "table/tdq-export.json", "export golden -o table --overwrite", True
    ),
}


def make_good_files():
    import cv2
    import onnx
    import safetensors.numpy
    import torch
    from tflite_models import tflite_model

    for folder in ("board", "samples"):
        Path(folder).mkdir()
    x = np.linspace(-1, 1, 4096, dtype=np.float32)[None]
    np.save("x.npy", x)
    np.savez("samples/w.npz", x=x)
    (x + x).tofile("y.bin")
    np.savetxt("y.txt", (x + x).T)
    safetensors.numpy.save_file({"w": x}, "w.safetensors")
    torch.save({"w": torch.from_numpy(x)}, "w.pt")
    torch.save({"w": torch.from_numpy(x)}, "old.pt", _use_new_zipfile_serialization=False)
    Path("net.tflite").write_bytes(tflite_model())
    for ending in ("-symbol.json", "-0000.params"):
        shutil.copyfile(TESTS / f"graphs/mxnet/fixtures/operators{ending}", f"m{ending}")
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]> g (float[1,4096] x) => (float[1,4096] y) '
        "{ [node] y = Add(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(x, "w"))
    onnx.save(model, "net.onnx", save_as_external_data=True, location="net.data")
    golden = tdq.dump("net.onnx", "golden", x)
    tdq.export_dump(golden, "table", data=False)
    tdq.calibrate("net.onnx", "ranges.json", [x])
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    for name in ("a.png", "a.jpg"):
        cv2.imwrite(name, pixels)
    Path("a.nv12").write_bytes(bytes(48))
    for name in ("model_infer_output_0", "layer-1-Dequantize-n-input-0-a"):
        np.arange(3, dtype=np.int32).tofile(f"board/{name}.bin")
    np.float32([0.5]).tofile("board/layer-1-Dequantize-n-input-1-s.bin")
    port = "output[{}]:\nname: {}\nvalid shape: (3,)\ntensor type: S32\nquanti type: SCALE\n"
    [check] = json.loads(tdq.export_dump(golden, "hex", "hex", include="y").files[-1].read_text())[
        "tensors"
    ]
    tag = re.findall(r"\.tag = 0x(\w+)", Path("table/golden.c").read_text())[-1]
    line = f"tdq:MATCH{check['file']}golden={tag}crc={check['crc32']:08x}n=1failed=0"
    texts = {
        "w.index.json": '{"weight_map":\n{"w": "w.safetensors"}}\n',
        "map.csv": "golden,actual\ny,y.bin\n",
        "uart.log": f"{line} sum={zlib.crc32(line.encode()):08x}\n",
        "info.txt": "".join(f"{port.format(*end)}scale data: 0.5,\n" for end in enumerate("ab")),
        "board/model_infer_output_1.txt": "1\n2\n3\n",
        "input_config.ini": "[INPUT_CONFIG]\ninputs=data;\ninput_formats=BGR;\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text)


def holding(change, size=None):
    def harm(path, good):
        path.write_bytes(change(good))
        if size:
            os.truncate(path, size)

    return harm


def foreign(picture, other):
    return lambda path, _: shutil.copyfile(other if path.stem == "a" else picture, path)


# Each with what the message must say.
HARMS = {
    "empty": (holding(lambda _: b""), "is empty|holds 0 |cut short"),
    "cut": (holding(lambda good: good[: len(good) * 2 // 5]), SAID_BROKEN),
    "foreign": (foreign("a.png", "net.onnx"), SAID_BROKEN),
    "foreign text": (foreign("table/tdq_check.h", "info.txt"), SAID_BROKEN),
    "folder": (lambda path, _: path.mkdir(), "folder|holds no|has no"),
    "pipe": (lambda path, _: os.mkfifo(path), "pipe"),
    "zeros": (holding(lambda _: b"", TERABYTE), SAID_BROKEN),
    "grown": (holding(lambda good: good[: len(good) // 2], TERABYTE), SAID_BROKEN),
    "nested": (holding(lambda _: b'{"a":' + b"[" * DEEP + b"]" * DEEP + b"}"), SAID_BROKEN),
}
UTF_16 = holding(lambda good: good.decode().encode("utf-16")), "UTF-16"
WINDOWS = holding(lambda good: b"\xef\xbb\xbf" + good.replace(b"\n", b"\r\n"))


def npy(shape, descr="'<f4'"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\0" + struct.pack("<H", len(header)) + header + bytes(64)


def zipped(name, contents):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, contents)
    return file.getvalue()


def safetensor(shape, size):
    header = f'{{"w":{{"dtype":"U8","shape":{shape},"data_offsets":[0,{size}]}}}}'.encode()
    return struct.pack("<Q", len(header)) + header + b"\0"


def png_of(side):
    def change(good):
        header = b"IHDR" + struct.pack(">2I", side, side) + good[24:29]
        return good[:12] + header + struct.pack(">I", zlib.crc32(header)) + good[33:]

    return change


def onnx_with(edit):
    def change(good):
        import onnx

        model = onnx.load_from_string(good)
        edit(model)
        return model.SerializeToString()

    return change


def huge_weight(model, **fields):
    weight = model.graph.initializer[0]
    weight.CopyFrom(type(weight)(name="w", data_type=1, dims=[TERABYTE], **fields))


def huge_sparse_weight(model):
    sparse = model.graph.sparse_initializer.add(dims=[TERABYTE])
    sparse.values.MergeFrom(type(sparse.values)(name="s", data_type=1, dims=[0]))
    sparse.indices.MergeFrom(type(sparse.values)(data_type=7, dims=[0]))


def nested_graphs(model):
    graph = model.graph
    for _ in range(200):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g


def deep_pickle(_):
    import torch

    with io.BytesIO() as file:
        torch.save({"w": None}, file, _use_new_zipfile_serialization=False)
        return file.getvalue().replace(b"Ns.", b"]" * DEEP + b"a" * (DEEP - 1) + b"s.")


# Small files that ask for much: the reader, the change to its good file, and the cause.
CLAIMS = {
    "npy of terabytes": ("npy", lambda _: npy((TERABYTE,)), "not a whole"),
    "npy of 17 axes": ("npy", lambda _: npy((1,) * 16 + (16,)), "16"),
    "npy, nested": ("npy", lambda _: npy((1,), "[" * 4000 + "]" * 4000), "not a whole"),
    "npz of terabytes": ("npz", lambda _: zipped("w.npy", npy((TERABYTE,))), "cut short"),
    "header of terabytes": ("safetensors", lambda good: b"\xff" * 8 + good[8:], "claims"),
    "safetensor of terabytes": ("safetensors", lambda _: safetensor([TERABYTE], TERABYTE), "short"),
    "safetensor of 17 axes": ("safetensors", lambda _: safetensor([1] * 17, 1), "16"),
    "safetensor, nested": ("safetensors", lambda _: safetensor("[" * DEEP, 1), "damaged"),
    "pickle, nested": ("old torch", deep_pickle, "no weights|deep"),
    "PNG beyond the limit": ("PNG", png_of(1_000_000), "too large"),
    "PNG within it": ("PNG", png_of(32_000), "cut short"),
    "weight of terabytes": ("ONNX", onnx_with(huge_weight), "damaged"),
    "sparse weight of terabytes": ("ONNX", onnx_with(huge_sparse_weight), "limit"),
    "graphs, nested": ("ONNX", onnx_with(nested_graphs), "damaged"),
    "params of terabytes": ("MXNet params", lambda good: good[:21] + b"\1" + good[22:], "short"),
}  # fmt: skip

CASES = {
    f"{name}: {kind}": (reader, *harm)
    for name, reader in READERS.items()
    for kind, harm in (HARMS | ({"UTF-16": UTF_16} if reader.is_text else {})).items()
    if kind not in reader.exempt
} | {
    title: (READERS[name], holding(change), cause)
    for title, (name, change, cause) in CLAIMS.items()
}


def answer(reader, harm=None):
    """The exit status, the message, the time taken, and a hash of each file that was written."""
    path = Path(reader.file)
    if harm:
        aside = path.rename("aside")
        harm(path, aside.read_bytes())
    said, start = io.StringIO(), time.process_time()
    faulthandler.dump_traceback_later(6 * SECONDS, exit=True)
    with redirect_stdout(said), redirect_stderr(said), pytest.raises(SystemExit) as end:
        main(reader.command.split())
    seconds, out = time.process_time() - start, Path("out")
    written = [zlib.crc32(each.read_bytes()) for each in (out, *sorted(out.rglob("*.bin")))
               if each.is_file()]  # fmt: skip
    for each in (out, path) if harm else (out,):
        shutil.rmtree(each) if each.is_dir() else each.unlink(missing_ok=True)
    if harm:
        aside.rename(path)
    return end.value.code, said.getvalue(), seconds, written


def answer_all(folder):
    os.chdir(folder)
    make_good_files()
    answers = {name: answer(reader) for name, reader in READERS.items()}
    taken = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (taken + MEMORY_BYTES,) * 2)
    answers |= {title: answer(reader, harm) for title, (reader, harm, _) in CASES.items()}
    answers |= {
        f"{name}: Windows": answer(each, WINDOWS) for name, each in READERS.items() if each.is_text
    }
    Path("answers.json").write_text(json.dumps(answers))


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    python("import sys, test_bad_input; test_bad_input.answer_all(sys.argv[1])", folder)
    return json.loads((folder / "answers.json").read_text())


@pytest.mark.parametrize("name", READERS)
def test_a_good_file_is_read_however_windows_saved_it(answers, name):
    status, message, _, written = answers[name]
    assert status == 0, message
    if READERS[name].is_text:
        status, said, _, again = answers[f"{name}: Windows"]
        assert (status, said, again) == (0, message, written)


@pytest.mark.parametrize("title", CASES)
def test_a_bad_file_is_refused_quickly_with_its_name_and_the_cause(answers, title):
    reader, _, cause = CASES[title]
    status, message, seconds, written = answers[title]
    assert (status, written) == (reader.status, [])
    assert Path(reader.file).name in message
    assert re.search(cause, message), message
    assert len(message) < 1000
    assert seconds < SECONDS
