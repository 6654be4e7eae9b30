"""The logs come from the real checker."""

import numpy as np
import pytest
import torch
from firmware import Board
from torch import nn

import tdq

LAYERS = ["0:output", "1:output", ":output"]


def make_golden(folder, seed):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Conv2d(2, 3, 1), nn.Tanh())
    return tdq.dump(model, folder, torch.randn(1, 2, 4, 5), bits=16)


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    return make_golden(tmp_path_factory.mktemp("log") / "golden", 0)


@pytest.fixture(scope="module")
def boards(golden):
    folders = [golden.path.with_name(name) for name in ("integers", "floats")]
    for floats, folder in enumerate(folders):
        tdq.export_dump(golden, folder, floats=bool(floats))
    return list(map(Board, folders))


@pytest.fixture
def board(boards):
    boards[0].reset()
    return boards[0]


@pytest.fixture
def compare(golden, tmp_path):
    def compare(lines, against=golden, **options):
        (tmp_path / "uart.log").write_bytes(b"".join(lines))
        return tdq.compare(against, tmp_path / "uart.log", **options)

    return compare


def run(board, golden, wrong=(), names=LAYERS):
    board.reset()
    for name in names:
        values = golden.activations[name].quantized.data.copy()
        values[0, 1, 2, 3] += 2 * (name in wrong)
        board.check(name, values)
    return board.lines


def wrapped(line):
    return b"\r\n".join(line[start : start + 40] for start in range(0, len(line), 40))


NOISES = {
    "none": lambda line: line,
    "carriage returns": lambda line: line.replace(b"\n", b"\r"),
    "timestamps": lambda line: b"[00:00:01.250] <inf> npu: " + line.replace(b"\n", b"\r\n"),
    "colours": lambda line: b"\x1b[0;32m" + line.replace(b" golden", b"\x1b[0m golden"),
    "boot noise": lambda line: b"\xff\x00\xfe tdq: starting\n\x80" + line.strip() + b"dma done",
    "wrapped": wrapped,
    "UTF-16": lambda line: line.decode().encode("utf-16"),
    "echoed": lambda line: line + line,
}


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_the_first_bad_layer_is_found_in_noise(board, golden, compare, noise):
    good = compare(map(noise, run(board, golden)))
    assert (good.ok, [result.name for result in good.results]) == (True, LAYERS)
    bad = compare(map(noise, run(board, golden, LAYERS[1:])))
    first, right = bad.first_failure, golden.activations["1:output"].quantized.data[0, 1, 2, 3]
    assert (bad.ok, bad.problems, first.name, first.max_lsb) == (False, [], "1:output", 2)
    assert first.first_mismatch[:4] == ((0, 1, 2, 3), 2 * 33, right, right + 2)
    assert first.evidence == "1 of 60 values differ, by up to 2."


def test_tolerances(boards, board, golden, compare):
    lines = run(board, golden, LAYERS)
    assert [compare(lines, lsb=lsb).ok for lsb in (1, 2)] == [False, True]

    def floats_pass(error, by="tdq_check", **options):
        boards[1].reset()
        assert not boards[1].check(":output", golden.activations[":output"].array + error, by)
        return compare(boards[1].lines, **options).ok

    assert floats_pass(np.float32(1e-6))
    assert not floats_pass(np.float32(1e-6), "tdq_check_crc")
    assert not floats_pass(np.float32(1e-2))
    assert floats_pass(np.float32(1e-2), atol=0.011)
    assert not floats_pass(np.float32(np.nan), atol=1e30)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (np.zeros_like, "truncated"),
        (lambda x: x.transpose(0, 2, 3, 1), "layout"),
        (lambda x: x.byteswap(), "byte_order"),
        (lambda x: x ^ np.int16(-0x8000), "signedness"),
        (lambda x: x // 2, None),
        (lambda x: x[..., :4], None),
    ],
)
def test_a_crc_can_name_the_cause(board, golden, compare, fault, cause, tmp_path):
    board.check(":output", fault(golden.activations[":output"].quantized.data), "tdq_check_crc")
    comparison = compare(board.lines)
    assert (comparison.first_failure.name, comparison.first_failure.cause) == (":output", cause)
    comparison.save(tmp_path / "report.xml")


def test_no_lost_or_garbled_failure_passes(board, golden, compare):
    names = [*LAYERS, "1:input.0"]
    for place, name in enumerate(names):
        lines = run(board, golden, [name], names)
        line = lines[place]
        forged = line.replace(b"DIFFER", b"MATCH")
        garbled = [forged, line[:40], line[40:], line[1:], line.replace(b"lsb=2", b"lsb=0")]
        for rest in [*garbled, b""] if name != names[-1] else garbled:
            comparison = compare([*lines[:place], rest, *lines[place + 1 :]], partial=True)
            assert (comparison.ok, bool(comparison.problems)) == (False, True)


def test_a_garbled_pass_is_only_missing(board, golden, compare):
    first, *rest = run(board, golden)
    comparison = compare([first[:50] + b"irq!" + first[50:], *rest])
    assert comparison.ok
    assert "0:output" in comparison.missing


def test_a_board_that_stops_short_or_starts_again(board, golden, compare):
    whole, failing = run(board, golden), run(board, golden, LAYERS[1:2])
    assert "outputs are missing" in compare(whole[:1]).problems[0]
    assert compare(whole[:1], partial=True).ok
    assert compare(whole[:1] + whole).ok
    assert not compare(whole + whole[:1]).ok
    assert compare(failing + whole).first_failure.name == "1:output"
    a_checker_each = [run(board, golden, names=[name])[0] for name in LAYERS]
    assert len(compare(a_checker_each).results) == 3


def test_a_log_of_other_goldens_fails(board, golden, compare, tmp_path):
    other = compare(run(board, golden), make_golden(tmp_path / "other", 1))
    assert "another dump's golden" in other.first_failure.evidence
    board.check("misspelled", np.int8([1]))
    assert compare(board.lines).problems == ["No golden tensor matches unknown."]
    with pytest.raises(ValueError, match="no line of the checker"):
        compare([b"booting\n"])


def test_a_log_past_the_limit_is_refused(golden, tmp_path):
    with (tmp_path / "uart.log").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(ValueError, match="limit for a serial log"):
        tdq.compare(golden, tmp_path / "uart.log")
