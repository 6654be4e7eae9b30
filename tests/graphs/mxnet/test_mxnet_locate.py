import subprocess
import sys

import pytest

from tdq.graphs.mxnet import locate


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "runs[1],2"
    folder.mkdir()
    for name in ["symbol.json", "0007.params", "9999.params", "10000.params", "v2-20000.params"]:
        (folder / f"r-50-{name}").touch()
    return folder


@pytest.mark.parametrize(
    ("spelling", "epoch"),
    [
        ("r-50", "10000"),
        ("r-50-symbol.json", "10000"),
        ("r-50-0007.params", "0007"),
        ("r-50,7", "0007"),
        ("r-50,0007", "0007"),
    ],
)
def test_spellings(folder, spelling, epoch, monkeypatch):
    names = ["r-50-symbol.json", f"r-50-{epoch}.params"]
    assert list(locate(folder / spelling)) == [folder / name for name in names]
    monkeypatch.chdir(folder)
    assert list(map(str, locate(spelling))) == names


@pytest.mark.parametrize("name", ["", "r", "model.onnx", "config.json", "weights,1", "x" * 300])
def test_other_paths_are_left_to_other_formats(folder, name):
    (folder / "weights,1").touch()
    assert locate(folder / name) is None


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("r-50,8", r"r-50-0008.params is missing.*7, 9999, 10000"),
        ("r-50-v2", "r-50-v2-symbol.json is missing"),
        ("r-50-v2-20000.params", "r-50-v2-symbol.json is missing"),
        ("alone", "alone-NNNN.params is missing"),
    ],
)
def test_a_missing_half_is_named(folder, spelling, message):
    (folder / "alone-symbol.json").touch()
    with pytest.raises(FileNotFoundError, match=message):
        locate(folder / spelling)


def test_only_translation_loads_onnx(saved):
    code = (
        "import sys; from tdq.graphs import mxnet;"
        "print(mxnet.input_names(mxnet.locate(sys.argv[1])), 'onnx' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, saved / "mobilefacenet"])
    assert printed.strip() == b"['data'] False"
