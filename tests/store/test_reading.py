"""What the reader shares between tensors and files must not hide what is wrong with one."""

import shutil

import numpy as np
import pytest

import tdq

VALUES = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)


@pytest.fixture
def twins(out):
    scheme, layout = tdq.Scheme(symmetric=False), tdq.Layout("OIHW", "OHWI")
    return tdq.dump({"a": VALUES, "b": VALUES + 0}, out, weights=scheme, weight_layout=layout)


def replace_file(path, contents):
    path.unlink()
    path.write_bytes(contents)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"bits":8', b'"bits":99', r"bits is 99.*weights\[1\]\.quantization"),
        (b'"bits":8', b'"bits":"8"', r"got `str` for `bits`.*weights\[1\]\.quantization"),
        (b'"order":"OHWI"', b'"order":"O!"', r"not 'O!'.*weights\[1\]\.files"),
        (
            b'"zero_point":[',
            b'"zero_point":[2147483648,',
            r"weights\[1\]\.quantization\.zero_point",
        ),
    ],
)
def test_a_bad_description_is_found_after_a_good_one(twins, old, new, message):
    path = twins.path / "manifest.json"
    before, _, after = path.read_bytes().rpartition(old)
    replace_file(path, before + new + after)
    with pytest.raises(tdq.DumpError, match=message):
        tdq.load(twins.path)


def test_a_twin_that_is_no_longer_a_link_is_read(twins, tmp_path):
    golden = tdq.dump({"a": VALUES, "b": VALUES}, tmp_path / "floats")
    assert tdq.compare(golden, twins)
    replace_file(twins.weights["b"].path, bytes(VALUES.nbytes))
    assert [result.name for result in tdq.compare(golden, twins).failures] == ["b"]
    (problem,) = twins.verify()
    assert "1-b.bin is damaged: its hash differs" in problem


def test_a_linked_folder_must_stay_in_the_dump(twins, tmp_path):
    weights = twins.path / "weights"
    inside = weights.rename(twins.path / "moved")
    weights.symlink_to(inside)
    assert tdq.load(twins.path).verify() == []
    weights.unlink()
    weights.symlink_to(shutil.move(inside, tmp_path / "elsewhere"))
    with pytest.raises(tdq.DumpError, match="leaves the dump"):
        tdq.load(twins.path).weights["a"].contents("values")


@pytest.mark.parametrize("listed", ["[0.5]", "[]"])
def test_verify_checks_the_scales_that_the_manifest_lists(out, listed):
    tdq.dump({"w": np.float32([127])}, out, bits=8)
    manifest = out / "manifest.json"
    text = manifest.read_text()
    manifest.unlink()
    manifest.write_text(text.replace('"scale":[1.0]', f'"scale":{listed}'))
    (problem,) = tdq.load(out).verify()
    assert "manifest.json is damaged: w: its scale is not that of weights/" in problem
