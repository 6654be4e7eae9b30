"""Builds and runs the programs in examples/."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from firmware import STRICT_C

import tdq

EXAMPLES = Path(__file__).parents[2] / "examples"
NETWORK = EXAMPLES / "network"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    subprocess.run([sys.executable, NETWORK / "make_goldens.py", folder], check=True)
    return folder


def run_network(golden, exported, folder, right="", wrong=""):
    source = (NETWORK / "layers.c").read_text()
    assert not right or source.count(right) == 1
    (folder / "layers.c").write_text(source.replace(right, wrong))
    sources = [NETWORK / "main.c", folder / "layers.c", *exported.glob("*.c")]
    program = folder / "network"
    options = ["-I", NETWORK, "-I", exported, "-lm", "-o", program]
    subprocess.run([*STRICT_C, *sources, *options], check=True)
    with (folder / "uart.log").open("w") as log:
        status = subprocess.run([program], stdout=log).returncode
    return status, tdq.compare(golden, folder / "uart.log")


def test_the_c_network_matches_in_every_bit(made, tmp_path):
    status, comparison = run_network(made / "golden", made / "c", tmp_path)
    assert (status, comparison.ok) == (0, True)
    computed = list(tdq.load(made / "golden").activations)[1:]
    assert [result.name for result in comparison.results] == computed


def test_the_c_network_runs_the_torch_example(tmp_path):
    image = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0)).numpy()
    model = runpy.run_path(EXAMPLES / "small_cnn.py")["build"]()
    floats, integers = tmp_path / "float.onnx", tmp_path / "int8.onnx"
    tdq.to_onnx(model, floats, image)
    tdq.to_qdq(floats, integers, tdq.calibrate(floats, None, [image]))
    golden = tdq.dump(integers, tmp_path / "golden", image, arithmetic="double_round")
    tdq.export_dump(golden, tmp_path / "c")
    status, comparison = run_network(golden, tmp_path / "c", tmp_path)
    assert (status, comparison.ok) == (0, True)


def test_the_c_network_by_crc_alone(made, tmp_path):
    options = {"data": ["weights/*", "image"], "exclude": "*:accumulator"}
    tdq.export_dump(made / "golden", tmp_path / "c", **options)
    status, comparison = run_network(made / "golden", tmp_path / "c", tmp_path)
    assert (status, comparison.ok, len(comparison.results)) == (0, True, 10)


@pytest.mark.parametrize(
    ("right", "wrong", "name", "cause"),
    [
        ("layer->pad_value", "0", "depthwise:accumulator", "padding"),
        ("layer->shifts[side]", "layer->shifts[0]", "residual:accumulator", None),
        ("sum += sum > 0 ? count / 2 : -(count / 2);", "", "average_QuantizeLinear_Output", None),
        (
            "sums[unit] = of_channel(layer->bias, unit)",
            "sums[unit] = 0",
            "classifier:accumulator",
            "bias",
        ),
    ],
)
def test_a_fault_in_the_c_network_is_named(made, right, wrong, name, cause, tmp_path):
    status, comparison = run_network(made / "golden", made / "c", tmp_path, right, wrong)
    first, *later = comparison.failures
    assert (status, first.name, first.cause) == (1, name, cause)
    assert {result.inherited_from for result in later} == {name}


def test_a_layer_is_listed_only_with_all_that_it_reads(made, tmp_path):
    tdq.export_dump(made / "golden", tmp_path / "c", exclude="stem_bias*")
    table = (tmp_path / "c/golden.c").read_text().partition("golden_layers")[2]
    assert '.name = "depthwise"' in table
    assert '.name = "stem"' not in table


def test_the_manuals_first_check(tmp_path):
    page = (EXAMPLES.parent / "docs/rigs.md").read_text()
    blocks = dict(
        reversed(re.findall(r"^```(c|sh|text)\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    )
    (tmp_path / "main.c").write_text(blocks["c"])
    (tmp_path / "examples").symlink_to(EXAMPLES)
    tools = f'python() {{ "{sys.executable}" "$@"; }}; tdq() {{ python -m tdq "$@"; }}\n'
    printed = subprocess.check_output(["sh", "-ec", tools + blocks["sh"]], cwd=tmp_path, text=True)
    assert printed.endswith(blocks["text"])


def test_the_rig(tmp_path):
    model = runpy.run_path(EXAMPLES / "small_cnn.py")["build"]()
    golden = tdq.dump(model, tmp_path / "golden", torch.randn(1, 3, 16, 16))
    tdq.export_dump(golden, tmp_path / "table", data=False)
    tools = Path(sys.executable).parent
    environment = {
        **os.environ,
        "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
        "TDQ_DUMP_INTERMEDIATE": "1",
    }

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=environment).returncode

    places = [f"-DTABLE={tmp_path}/table", f"-Dtdq_DIR={tdq.get_cmake_dir()}"]
    places.append("-DTDQ_OPTIMIZATION=-O0")  # which builds soonest
    assert run("cmake", "-S", EXAMPLES / "rig", "-B", "build", "-G", "Ninja", *places) == 0
    assert run("cmake", "--build", "build") == 0
    assert run("build/rig", "golden", "rig-output") == 0
    comparison = tdq.compare(golden, tmp_path / "rig-output")
    assert (comparison.ok, comparison.results[0].name) == (True, "fc:output")

    tdq.dump(model, tmp_path / "other", torch.zeros(1, 3, 16, 16))
    assert run("build/rig", "other", "rig-output") == 2
