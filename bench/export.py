"""Exporting pretrained ResNet-50's int8 weights, against writing the same text when it is ready."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from models import resnet50
from timing import Race

import tdq


def write_ready_text(texts: dict[Path, bytes]) -> None:
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)


def check(format: str, golden: tdq.Dump, out: Path) -> None:
    """The largest tensor's text reads back as its integers."""
    entry = max(golden.weights.values(), key=lambda entry: np.prod(entry.shape))
    expected = entry.quantized.data.ravel()
    if format == "hex":
        text = (out / "weights" / entry.quantized_path.name).with_suffix(".hex").read_text()
        assert bytes.fromhex(text) == expected.tobytes()
        return
    start = f"golden_{entry.name.replace('.', '_')}_data[{expected.size}] = {{"
    [text] = (text for path in out.glob("*.c") if start in (text := path.read_text()))
    literals = text.partition(start)[2].partition("}")[0].split(",")[:-1]
    assert np.array_equal(list(map(int, literals)), expected)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        weights = tdq.Scheme(8, axis="output")
        golden = tdq.dump(resnet50(), Path(folder, "golden"), weights=weights, keep="quantized")
        out = Path(folder, "out")
        clear = partial(shutil.rmtree, out, ignore_errors=True)
        print(Race.HEADER)
        for format in ("c", "hex"):
            clear()
            ours = partial(tdq.export_dump, golden.path, out, format)
            texts = {path: path.read_bytes() for path in ours().files}
            check(format, golden, out)
            megabytes = sum(map(len, texts.values())) / 1e6
            title = f"ResNet-50's int8 weights as {format}: {megabytes:.0f} MB, {len(texts)} files"
            floor = {"writing that text": partial(write_ready_text, texts)}
            print(Race(title, ours, floor, 0.5, 1, clear, 9).run())


if __name__ == "__main__":
    main()
