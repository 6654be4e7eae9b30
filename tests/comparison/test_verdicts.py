import re
import shutil

import numpy as np
import pytest
import torch
from float_graphs import samples, save_network
from networks import Apply, image, residual
from torch import nn

import tdq


@pytest.fixture
def golden(out):
    return tdq.dump(residual(), out, image(), bits=8)


@pytest.fixture
def board(tmp_path, golden):
    """A flat folder with the golden's int8 outputs."""
    (tmp_path / "board").mkdir()
    for entry in golden.activations.values():
        if entry.role == "output":
            shutil.copyfile(entry.quantized_path, tmp_path / "board" / entry.quantized_path.name)
    return tmp_path / "board"


def dump_of(folder, x, **options):
    return tdq.dump(Apply(lambda _: x), folder, (), **options)


def test_a_right_board_passes_with_intermediates_missing(golden, board):
    (
        board / golden.activations[":output"].quantized_path.name
    ).unlink()  # fc:output is the same tensor
    comparison = tdq.compare(golden.path, board)
    assert comparison.verdict() == ["PASS: 8 compared, 0 wrong, 20 missing, 0 unmatched"]


def test_a_board_that_stopped_half_way(golden, board):
    for name in (":output", "fc:output"):
        (board / golden.activations[name].quantized_path.name).unlink()
    assert "outputs are missing: :output" in str(tdq.compare(golden, board))
    assert not tdq.compare(golden, board).ok
    assert tdq.compare(golden, board, partial=True).ok


def test_stray_files_and_empty_folders_fail(tmp_path, golden, board):
    (board / "0-stem-Conv2d-output-q10.bin").write_bytes(b"")
    comparison = tdq.compare(golden, board, partial=True)
    assert (comparison.ok, comparison.unmatched) == (False, ["0-stem-Conv2d-output-q10.bin"])
    (tmp_path / "empty").mkdir()
    assert (
        "Nothing was compared" in tdq.compare(golden, tmp_path / "empty", partial=True).problems[0]
    )


def test_the_first_mismatch_in_a_padded_file(tmp_path, out):
    x = np.arange(24, dtype=np.int16).reshape(1, 2, 3, 4)
    entry = dump_of(out, x, layout=tdq.Layout("NCHW", "NHWC", align={"C": 8})).activations[
        ":output"
    ]
    actual = np.full((3, 4, 8), 77, np.int16)  # the padding differs, which is no error
    actual[..., :2] = x[0].transpose(1, 2, 0)
    actual[2, 1, 1] = -2
    actual.tofile(tmp_path / entry.path.name.upper())
    failure = tdq.compare(out, tmp_path / entry.path.name.upper()).first_failure
    assert (
        str(failure.first_mismatch)
        == "at (0, 1, 2, 1), byte 146 (0x92): golden 21 (0x0015), actual -2 (0xfffe)"
    )
    assert (failure.error.mismatches, failure.max_lsb, failure.cause) == (1, 23, None)


@pytest.mark.parametrize("keep", ["all", "quantized"])
def test_twice_the_golden_fails_although_its_int8_bytes_are_equal(tmp_path, out, keep):
    x = image().numpy()
    failure = tdq.compare(
        dump_of(out, x, bits=8), dump_of(tmp_path / "b", 2 * x, bits=8, keep=keep)
    ).first_failure
    assert failure.cause == "scale"
    assert re.search(r"times 2 \(2\^1\)|2 times", failure.evidence)


@pytest.mark.parametrize(
    ("wanted", "found", "ok"),
    [
        (np.float32([-1e9, 1]), np.float32([-1e9, 0]), False),
        (np.int32([200000]), np.int32([200001]), False),
        (np.int64([2**62]), np.int64([2**62 + 1]), False),
        (np.float32([np.nan, np.inf, 1]), np.float32([np.nan, np.inf, 1 + 1e-6]), True),
        (np.float32([np.nan, 1]), np.float32([0, 1]), False),
        (np.float32([0, 1]), np.float32([np.nan, 1]), False),
        (np.float32([np.finfo(np.float32).min, 1]), np.float32([-np.inf, 1.1]), False),
        (np.float32([1e-8, 2e-8]), np.float32([2e-8, 1e-8]), False),
        (np.float32([0.1, 3]), np.float16([0.1, 3]), True),
        (np.complex64([1 + 2j]), np.complex64([1 + 3j]), False),
        (np.ones((2, 3), np.float32), np.ones((3, 3), np.float32), False),
        (np.float32([1]), np.int8([1]), False),
    ],
)
def test_verdicts(tmp_path, out, wanted, found, ok):
    assert tdq.compare(dump_of(out, wanted), dump_of(tmp_path / "b", found)).ok == ok


def test_between_dumps_the_floats_decide(tmp_path, out):
    x = np.float32([127, 0.5, 3])
    golden, actual = (
        dump_of(out, x, bits=8),
        dump_of(tmp_path / "b", x + np.float32([0, 1e-6, 0]), bits=8),
    )
    assert (
        golden.activations[":output"].quantized.data[1]
        != actual.activations[":output"].quantized.data[1]
    )
    assert tdq.compare(golden, actual).ok


@pytest.mark.parametrize(("factor", "ok"), [(1, True), (2, False)])
def test_floats_against_integers_by_sqnr(tmp_path, out, factor, ok):
    actual = dump_of(tmp_path / "b", image().numpy() * factor, bits=8, keep="quantized")
    (result,) = tdq.compare(dump_of(out, image().numpy()), actual).results
    assert (result.ok, result.judged_by, result.cause) == (
        ok,
        "SQNR from 20 dB",
        None if ok else "scale",
    )


def test_tolerances_overall_and_by_pattern(golden, board):
    entry = golden.activations["stem:output"]
    (entry.quantized.data - (entry.quantized.data > 0)).tofile(board / entry.quantized_path.name)
    assert not tdq.compare(golden, board, tolerances={"fc*": tdq.Tolerance(lsb=1)}).ok
    assert tdq.compare(golden, board, tolerances={"stem": tdq.Tolerance(lsb=1)}).ok
    assert tdq.compare(golden, board, lsb=1).ok


def test_scales_and_text_in_subfolders(tmp_path, golden):
    entry, folder = golden.activations[":output"], tmp_path / "board/activations"
    folder.mkdir(parents=True)
    np.savetxt(folder / f"{entry.path.stem}.txt", entry.array, "%.6f", newline="\r\n")
    entry.quantized.scale.tofile(folder / f"{entry.path.stem}-s.bin")
    assert tdq.compare(golden, folder.parent).ok
    np.nextafter(entry.quantized.scale, np.float32(1)).tofile(folder / f"{entry.path.stem}-s.bin")
    assert tdq.compare(golden, folder.parent).first_failure.cause == "scale"


@pytest.mark.parametrize(
    "table",
    [
        "conv1,conv1_out",
        "\ufeffGolden, Actual\r\n\r\n conv1 , conv1_out\r\n,\r\n",
        "sep=;\nconv1;conv1_out",
        "note;actual;golden\nok;conv1_out;conv1",
    ],
)
def test_names_are_never_guessed_but_can_be_mapped(tmp_path, out, table):
    golden = tdq.dump({"conv1": np.ones(3)}, out)
    actual = tdq.dump({"conv10_out": np.ones(3), "conv1_out": np.zeros(3)}, tmp_path / "b")
    assert tdq.compare(golden, actual).results == []
    (tmp_path / "map.csv").write_bytes(table.encode())
    (result,) = tdq.compare(golden, actual, mapping=tmp_path / "map.csv").results
    assert (result.actual, result.matched_by, result.ok) == ("conv1_out", "mapping", False)


def test_the_suggested_option_reads_the_file(tmp_path, golden):
    padded = np.zeros((2, 6, 6, 16), np.int8)
    padded[..., :4] = golden.activations["stem:output"].quantized.data.transpose(0, 2, 3, 1)
    padded.tofile(tmp_path / "out.bin")
    evidence = tdq.compare(
        golden, tmp_path / "out.bin", tensor="0-stem-Conv2d-output-q.bin"
    ).first_failure.evidence
    assert evidence.endswith("read it with --layout NCHW:NHWC --align C=16.")
    assert tdq.compare(
        golden,
        tmp_path / "out.bin",
        tensor="stem:output",
        layout=tdq.Layout("NCHW", "NHWC", align={"C": 16}),
    ).ok


def test_a_bad_node_in_a_branch_is_named_and_the_rest_inherit(tmp_path):
    def dump(name, left):
        model = Apply(
            lambda self, x: self.last(self.left(x) + self.right(x)),
            left=left,
            right=nn.Tanh(),
            last=nn.Sigmoid(),
        )
        return tdq.dump(model, tmp_path / name, image(), level="ops", exclude="left/*")

    comparison = tdq.compare(dump("a", nn.LeakyReLU(0.1)), dump("b", nn.LeakyReLU(0.2)))
    assert {result.name: result.inherited_from for result in comparison.failures} == {
        "left:output": None,
        **dict.fromkeys(
            ["/add:output", "last:input.0", "last/sigmoid:output", "last:output", ":output"],
            "left:output",
        ),
    }


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("dynamo", [True, False])
def test_torch_against_its_export(tmp_path, golden, dynamo):
    def exported(model, name):
        torch.onnx.export(model, (image(),), tmp_path / f"{name}.onnx", dynamo=dynamo)
        return tdq.dump(tmp_path / f"{name}.onnx", tmp_path / name, image())

    actual = exported(residual(), "right")
    comparison = tdq.compare(golden, actual)
    assert comparison.ok, comparison
    assert tdq.compare(actual, golden).ok
    paired = {
        result.name
        for result in comparison.results
        if result.matched_by == "scope, confirmed by value"
    }
    assert paired >= {
        "stem:output",
        "block.bn:output",
        "block.relu:output",
        "block.relu#1:output",
        "fc:output",
    }
    broken = residual()
    broken.block.bn.bias.data[2] += 1
    failure = tdq.compare(golden, exported(broken, "wrong")).first_failure
    assert (failure.name, failure.cause) == ("block.bn:output", "channel")


def test_neither_a_scale_nor_an_equal_input_stands_for_the_output(tmp_path, out):
    entries = tdq.dump(nn.ReLU(), out, torch.ones(3), bits=8).activations
    (tmp_path / "board").mkdir()
    shutil.copy(entries[":output"].path_of("scale"), tmp_path / "board")
    assert "Nothing was compared" in str(tdq.compare(out, tmp_path / "board"))
    shutil.copy(entries[":input.0"].path, tmp_path / "board")
    assert "outputs are missing" in str(tdq.compare(out, tmp_path / "board"))


def test_equal_bytes_of_another_dtype_fail_by_statistics_too(tmp_path, out):
    golden = dump_of(out, np.uint8([200]), keep="statistics")
    assert tdq.compare(golden, dump_of(tmp_path / "a", np.uint8([200]))).ok
    assert not tdq.compare(golden, dump_of(tmp_path / "b", np.int8([-56]))).ok


def test_no_row_of_a_mapping_is_dropped(golden, board):
    file = golden.activations[":output"].quantized_path.name
    assert not tdq.compare(golden, board, mapping={"drop:output": file, ":output": file}).ok
    assert tdq.compare(golden, board, mapping={":output": file.upper()}).ok
    with pytest.raises(ValueError, match=r"names typo\.bin"):
        tdq.compare(golden, board, mapping={"stem:output": "typo.bin"})


def test_a_buffer_of_filler_was_never_written(tmp_path, golden):
    path = tmp_path / golden.activations["stem:output"].path.name
    path.write_bytes(b"\x60" * golden.activations["stem:output"].array.nbytes)
    comparison = tdq.compare(golden, path)
    comparison.save(tmp_path / "report.html")
    assert comparison.first_failure.cause == "truncated"


@pytest.mark.parametrize("kind", ["onnx", "torch"])
@pytest.mark.parametrize("gain", [1, 2])
def test_a_later_stage_inherits_from_an_earlier_one(tmp_path, kind, gain):
    def recorded(name, first_fault=0, second_fault=0):
        x = next(samples(1))
        if kind == "onnx":
            model = save_network(tmp_path / f"{name}.onnx", beta=np.full(8, first_fault))
            stages = tdq.split_onnx(model, tmp_path / f"{name}-stages", ["pooled"])
        else:
            x, stages = torch.from_numpy(x), [Apply(lambda _, x: x.abs() + first_fault), nn.Tanh()]
        with tdq.record(dict(zip("ab", stages, strict=True)), tmp_path / name) as run:
            features = run["a"](x)
            run["b"]((features["pooled"] if kind == "onnx" else features) * gain + second_fault)
        return tmp_path / name

    golden = recorded("golden")
    later = [r for r in tdq.compare(golden, recorded("first", 1)).results if r.name[0] == "b"]
    assert {result.status for result in later if not result.ok} == {"inherited"}
    statuses = [result.status for result in tdq.compare(golden, recorded("second", 0, 1)).failures]
    assert statuses[:2] == ["FAIL", "inherited"]


def test_a_stage_that_reads_the_same_input_does_not_inherit(tmp_path):
    for name, fault in (("golden", 0), ("board", 1)):
        stages = {"a": Apply(lambda _, x, fault=fault: x.abs() + fault), "b": nn.Tanh()}
        with tdq.record(stages, tmp_path / name) as run:
            run["a"](image())
            run["b"](image() + fault)
    failures = tdq.compare(tmp_path / "golden", tmp_path / "board").failures
    assert [r.name for r in failures if r.status == "FAIL"] == ["a/:output", "b/:input.0"]


def test_linked_folders_and_broken_links_are_not_passed_over(tmp_path, golden, board):
    name = golden.activations["stem:output"].quantized_path.name
    (tmp_path / "layers").mkdir()
    (board / name).rename(tmp_path / "layers" / name).write_bytes(bytes(288))
    (board / "layers").symlink_to(tmp_path / "layers")
    (board / "layers/back").symlink_to(board)
    assert [result.name for result in tdq.compare(golden, board).failures] == ["stem:output"]
    (board / name).symlink_to(tmp_path / "gone")
    with pytest.raises(FileNotFoundError):
        tdq.compare(golden, board)


def test_outputs_of_one_shape_pair_across_frameworks(tmp_path):
    def model(gain):
        return Apply(lambda _, x: (x * 2, x * 2.001, x.abs() * gain))

    golden = tdq.dump(model(1.5), tmp_path / "torch", image())
    for gain, wrong in ((1.5, []), (3, [":output.2"])):
        path = tdq.to_onnx(model(gain), tmp_path / f"{gain}.onnx", image()).path
        actual = tdq.dump(path, tmp_path / str(gain), image())
        comparison = tdq.compare(golden, actual, partial=True)
        assert [result.name for result in comparison.failures] == wrong


def test_options_that_would_do_nothing(golden, board):
    with pytest.warns(UserWarning, match="matches the tolerance stme$"):
        tdq.compare(golden, board, tolerances={n: tdq.Tolerance(lsb=1) for n in ("stem", "stme")})
    file = next(board.iterdir())
    with pytest.raises(ValueError, match="give one"):
        tdq.compare(golden, file, tensor="stem:output", mapping={"fc:output": file.name})


def test_weights_alone_can_fail_across_frameworks(tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.LayerNorm(6)).eval()
    model[2].weight.data.normal_()
    path = tdq.to_onnx(model, tmp_path / "model.onnx", image()).path
    exported = tdq.dump(path, tmp_path / "onnx")
    assert tdq.compare(tdq.dump(model, tmp_path / "same"), exported).ok
    model[2].weight.data += 1
    failures = tdq.compare(tdq.dump(model, tmp_path / "other"), exported).failures
    assert [result.name for result in failures] == ["2.weight"]


def test_a_fault_inside_a_later_stage_is_its_own(tmp_path):
    for name, fault in (("golden", 0), ("board", 1)):
        first = Apply(lambda _, x, fault=fault: x.abs() + fault)
        second = Apply(lambda self, x, fault=fault: self.act(x * 2 + fault), act=nn.Tanh())
        with tdq.record({"a": first, "b": second}, tmp_path / name) as run:
            run["a"](image())
            run["b"](image())
    failures = tdq.compare(tmp_path / "golden", tmp_path / "board").failures
    assert [r.name for r in failures if r.status == "FAIL"] == ["a/:output", "b/act:input.0"]


def test_an_export_with_swapped_output_names_fails(tmp_path):
    model = Apply(lambda _, x: {"boxes": x * 2, "scores": x.abs()})
    golden = tdq.dump(model, tmp_path / "torch", image())
    for names, failures in ((["boxes", "scores"], 0), (["scores", "boxes"], 2)):
        path = tdq.to_onnx(model, tmp_path / f"{names[0]}.onnx", image(), output_names=names).path
        actual = tdq.dump(path, tmp_path / names[0], image())
        assert len(tdq.compare(golden, actual).failures) == failures


@pytest.mark.parametrize(("kind", "cause"), [("quantized", "truncated"), ("scale", "scale")])
def test_wrong_integers_in_a_copy_of_the_dump(tmp_path, golden, kind, cause):
    copy = tdq.load(shutil.copytree(golden.path, tmp_path / "copy"))
    assert tdq.compare(golden, copy).ok
    path = copy.activations[":output"].path_of(kind)
    size = path.stat().st_size
    path.unlink()
    path.write_bytes(bytes(size))
    assert [(r.name, r.cause) for r in tdq.compare(golden, copy).failures] == [(":output", cause)]


@pytest.mark.parametrize(
    ("dtype", "outliers", "lost"),
    [(torch.bfloat16, [200], 64), (torch.float16, [-1e4, 250], 8)],
)
def test_outliers_do_not_hide_the_other_values(tmp_path, out, dtype, outliers, lost):
    x = torch.randn(64, 64, generator=torch.Generator().manual_seed(0))
    x[-1, : len(outliers)] = torch.tensor(outliers)
    golden, broken = dump_of(out, x.to(dtype)), x.clone()
    broken[: lost - 1] = 0
    assert not tdq.compare(golden, dump_of(tmp_path / "broken", broken.to(dtype))).ok
    assert tdq.compare(golden, dump_of(tmp_path / "near", (x * 1.002 + 0.01).to(dtype))).ok


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_most_values_may_cancel_to_noise(tmp_path, out, dtype):
    q = torch.linalg.qr(torch.randn(64, 64, generator=torch.Generator().manual_seed(0))).Q
    coarse = q.to(dtype)
    assert tdq.compare(dump_of(out, q @ q.T), dump_of(tmp_path / "b", coarse @ coarse.T)).ok


@pytest.mark.parametrize(("factor", "ok"), [(1, True), (0, False)])
def test_zeros_do_not_pass_for_two_bits(tmp_path, out, factor, ok):
    x = np.random.default_rng(0).standard_normal((256, 256), np.float32)
    actual = dump_of(tmp_path / "b", x * factor, bits=2, keep="quantized")
    assert tdq.compare(dump_of(out, x), actual).ok == ok


def test_a_tolerance_for_an_output_covers_its_parts(tmp_path, out):
    x = np.float32([1, 2])
    sides = dump_of(out, {"logits": x}), dump_of(tmp_path / "b", {"logits": x + 0.5})
    assert not tdq.compare(*sides).ok
    assert tdq.compare(*sides, tolerances={":output": tdq.Tolerance(atol=1)}).ok
