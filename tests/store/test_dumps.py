"""What the writer puts on disk, and what the reader makes of it."""

import json
import os
import re

import numpy as np
import pytest
import reference
import xxhash
from reference import assert_same

import tdq

RNG = np.random.default_rng(0)
STATE = {
    "conv.weight": RNG.standard_normal((5, 3, 2, 2), np.float32),
    "conv.bias": np.float32([1, np.nan, -np.inf, np.finfo(np.float32).min, -2]),
    "count": np.array(2**62 + 1),
}
STATE["tied"] = STATE["conv.weight"].copy()


def edit_manifest(folder, change):
    path = folder / "manifest.json"
    contents = json.loads(path.read_text())
    change(contents)
    path.unlink()
    path.write_text(json.dumps(contents))


def test_files_are_raw_read_only_and_stored_once(out):
    tdq.dump(STATE, out, bits=8)
    weights, x = out / "weights", STATE["conv.weight"]
    scale = np.abs(x).max() / np.float32(127)
    assert (weights / "0-conv.weight.bin").read_bytes() == x.tobytes()
    assert (weights / "0-conv.weight-s.bin").read_bytes() == scale.tobytes()
    assert (weights / "0-conv.weight-q.bin").read_bytes() == np.rint(x / scale).astype(
        np.int8
    ).tobytes()
    assert [path.name for path in weights.glob("2-*")] == ["2-count.bin"]
    assert (weights / "3-tied-q.bin").samefile(weights / "0-conv.weight-q.bin")
    assert not any(path.stat().st_mode & 0o222 for path in out.rglob("*.*"))
    assert sorted(os.listdir(out)) == ["activations", "manifest.json", "weights"]
    assert os.listdir(out.parent) == [out.name]


def test_the_manifest_describes_each_tensor(out):
    tdq.dump(STATE, out, bits=8)
    _, bias, count, _ = json.loads((out / "manifest.json").read_text())["weights"]
    assert bias["statistics"] == {"min": -2, "max": 1, "nans": 1, "negative_infinities": 2}
    assert bias["hash"] == xxhash.xxh3_128_hexdigest(STATE["conv.bias"].tobytes())
    assert bias["quantization"]["scale"] == [float(np.float32(2) / np.float32(127))]
    assert (count["dtype"], count["shape"], count["statistics"]["max"]) == ("int64", [], 2**62 + 1)


def test_entries(out):
    tdq.dump(STATE, out, bits=8)
    dump = tdq.load(out)
    assert list(dump.weights) == list(STATE)
    for name, x in STATE.items():
        assert_same(dump.weights[name].array, x)
        assert not dump.weights[name].array.flags.writeable
    assert dump.weights["conv.bias"].quantized.data.tolist() == [64, 0, -128, -128, -127]
    assert (dump.weights["count"].quantized, dump.weights["count"].quantized_path) == (None, None)
    with pytest.raises(KeyError, match=r"close names: conv\.weight"):
        dump.weights["conv.weights"]


@pytest.mark.parametrize("shape", [(5, 3, 2, 2), (33, 7, 211, 200)], ids=["in memory", "streamed"])
@pytest.mark.parametrize(
    "scheme",
    [
        tdq.Scheme(16),
        tdq.Scheme(axis=0, symmetric=False),
        tdq.Scheme(4, axis=1, group_size=2, packed=True, signed=False),
    ],
)
@pytest.mark.parametrize("layout", [None, tdq.Layout("OIHW", "OHWI", align={"I": 4}, fill=3)])
def test_schemes_and_layouts(out, shape, scheme, layout):
    x = RNG.standard_normal(shape[::-1], np.float32).T
    tdq.dump({"w": x, "twin": x, "b": x[:, 0, 0, 0]}, out, weights=scheme, weight_layout=layout)
    dump = tdq.load(out)
    entry, (scale, zero_point) = dump.weights["twin"], reference.derive(x, scheme)
    integers = reference.quantize(x, scheme, scale, zero_point)
    laid_out = reference.pack(integers, layout)
    assert entry.layout == layout
    assert entry.path.read_bytes() == reference.pack(x, layout).tobytes()
    assert entry.path.samefile(dump.weights["w"].path)
    assert (
        entry.quantized_path.read_bytes()
        == (reference.nibbles(laid_out) if scheme.packed else laid_out).tobytes()
    )
    assert_same(entry.array, x)
    assert_same(
        entry.quantized.dequantize(), reference.dequantize(integers, scheme, scale, zero_point)
    )
    assert dump.weights["b"].quantized.scale.shape == ()
    assert dump.verify() == []


def test_schemes_by_pattern(out):
    dump = tdq.dump(STATE, out, bits=8, weights={"*.bias": None, "conv*": tdq.Scheme(16)})
    assert [entry.quantized and entry.quantized.data.dtype for entry in dump.weights.values()] == [
        np.int16,
        None,
        None,
        np.int8,
    ]


@pytest.mark.parametrize("padded", [True, False])
def test_text_follows_the_layout(out, padded):
    layout = tdq.Layout("OIHW", "OHWI", align={"I": 4})
    options = {
        "weights": tdq.Scheme(4, packed=True),
        "weight_layout": layout,
        "text": tdq.TextFormat(padded=padded),
    }
    entry = tdq.dump(STATE, out, **options).weights["conv.weight"]
    for kind, values in (("text", entry.array), ("quantized_text", entry.quantized.integers())):
        expected = reference.pack(values, layout) if padded else values.transpose(0, 2, 3, 1)
        assert_same(np.loadtxt(entry.path_of(kind), values.dtype), expected.ravel())


def test_keeping_less(tmp_path):
    quantized = tdq.dump(STATE, tmp_path / "q", bits=8, keep="quantized").weights
    assert quantized["count"].array == STATE["count"]
    assert_same(quantized["tied"].quantized.data, tdq.quantize(STATE["tied"]).data)
    with pytest.raises(tdq.DumpError, match="only the quantized file of tied"):
        quantized["tied"].array  # noqa: B018
    statistics = tdq.dump(STATE, tmp_path / "s", bits=8, keep="statistics").weights
    assert not list((tmp_path / "s").rglob("*.bin"))
    assert statistics["tied"].statistics.max == STATE["tied"].max()
    with pytest.raises(tdq.DumpError, match="only the statistics"):
        statistics["tied"].array  # noqa: B018


def test_statistics_need_a_scheme_that_fits_but_no_layout(out):
    state = {"w": np.full((3, 4), 254, np.float32)}
    too_small = tdq.Layout("OI", size=8)
    kept = tdq.dump(state, out, bits=8, keep="statistics", weight_layout=too_small)
    assert kept.manifest.weights[0].quantization.scale == (2.0,)
    with pytest.raises(ValueError, match="axis"):
        tdq.dump(state, out, weights=tdq.Scheme(axis=2), keep="statistics", overwrite=True)


def test_any_name_gives_a_safe_and_distinct_file(out):
    names = [
        "a/b",
        "a_b",
        "A_B",
        "../up",
        "卷积.weight",
        "x" * 300,
        "x" * 301,
        "con",
        'a"{"name":\n',
        "a_b-q",
    ]
    dump = tdq.dump({name: np.float32([i]) for i, name in enumerate(names)}, out, bits=8, text=True)
    files = os.listdir(out / "weights")
    assert len({name.lower() for name in files}) == 5 * len(names)
    assert all(re.fullmatch(r"[\w.~-]{1,255}", name, re.ASCII) for name in files)
    assert {name: entry.array[0] for name, entry in tdq.load(dump.path).weights.items()} == {
        n: i for i, n in enumerate(names)
    }


def test_a_queue_of_no_size_still_works(out):
    assert tdq.dump(STATE, out, bits=8, queue_bytes=0).verify() == []


def test_patterns_that_match_nothing(out):
    with pytest.raises(ValueError, match=r"nothing to dump.*'cnov\*'"):
        tdq.dump(STATE, out, include="cnov*")
    with pytest.warns(UserWarning, match="matches 'fc'"):
        assert list(tdq.dump(STATE, out, include=["conv", "fc"], exclude="*bias").weights) == [
            "conv.weight"
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bits": 99}, "from 2 to 16"),
        ({"bit": 8}, "no option bit"),
        ({"weights": 8}, "takes a tdq.Scheme"),
        ({"weights": tdq.Scheme(axis=5)}, "axis is 5(.|\n)*dumping conv.weight"),
        ({"weights": tdq.Scheme(axis="output")}, "needs the model"),
        ({"keep": "quantized"}, "needs something to be quantized"),
        ({"inputs": 1}, "no model to run"),
    ],
)
def test_bad_options_leave_nothing(out, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tdq.dump(STATE, out, **options)
    assert os.listdir(out.parent) == []


def first(contents):
    return contents["weights"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=2, weights="new"), "format version 2.*upgrade tdq"),
        (lambda m: m.update(format="other"), "not a tdq manifest"),
        (lambda m: m.pop("weights"), "damaged.*weights"),
        (lambda m: first(m).update(shape=[-1]), "damaged"),
        (lambda m: first(m).update(shape=[2**40, 2**40]), "more than 2\\^56"),
        (lambda m: first(m).update(shape=[7]), "needs 28"),
        (lambda m: first(m).update(dtype="object"), "no dtype"),
        (lambda m: first(m).update(name="tied"), "same name"),
        (lambda m: first(m)["quantization"]["scheme"].update(bits=99), "bits is 99"),
        *(
            (lambda m, p=p: first(m)["files"]["values"].update(path=p), "not inside")
            for p in ("/etc/hosts", "weights/../../x", "weights/..")
        ),
    ],
)
def test_a_damaged_manifest(out, change, message):
    tdq.dump(STATE, out, bits=8)
    edit_manifest(out, change)
    with pytest.raises(tdq.DumpError, match=f"manifest.json.*{message}"):
        tdq.load(out).weights["conv.weight"].array  # noqa: B018


@pytest.mark.parametrize(
    "contents", [None, b"", b'{"format": "tdq-d', b"\xff\xfe", b'{"a":' * 100_000]
)
def test_what_is_not_a_dump(out, contents):
    out.mkdir()
    if contents is not None:
        (out / "manifest.json").write_bytes(contents)
    with pytest.raises(tdq.DumpError, match=r"manifest\.json"):
        tdq.load(out)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: None, "is missing"),
        (lambda path: path.write_bytes(bytes(8)), "hash differs"),
        (lambda path: path.write_bytes(bytes(7)), "holds 7 bytes"),
        (lambda path: path.symlink_to(__file__), "leaves the dump"),
    ],
)
def test_verify_names_the_damaged_file(out, damage, message):
    path = tdq.dump(STATE, out).weights["count"].path
    path.unlink()
    damage(path)
    (problem,) = tdq.load(out).verify()
    assert re.search(f"2-count.bin.*{message}", problem)
