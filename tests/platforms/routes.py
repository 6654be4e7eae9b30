"""Each way to get the library builds and runs the program of docs/cpp.md.

`make routes` runs this. It is not part of `make test`, since it compiles the library three times.
"""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import tdq

ROOT = Path(__file__).parent.parent.parent
NATIVE = ROOT / "build/cpp"
MANUAL = (ROOT / "docs/cpp.md").read_text()
QUICK = "-DTDQ_OPTIMIZATION=-O0"


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("CMakeLists.txt").write_text(blocks("cmake"))
    Path("rig.cpp").write_text(blocks("cpp"))
    exec(blocks("python"), {})


def check_rig(*options):
    run("cmake", "-B", "build", "-G", "Ninja", *options)
    run("cmake", "--build", "build")
    said = run("build/rig", env={**os.environ, "TDQ_DUMP_INTERMEDIATE": "1"})
    assert said == blocks("text")
    comparison = tdq.compare("golden", "rig-output")
    assert comparison.ok
    assert comparison.results


def test_installed_and_then_moved():
    run("cmake", "--install", NATIVE, "--prefix", "prefix")
    moved = Path("prefix").rename("moved prefix").absolute()
    check_rig(f"-DCMAKE_PREFIX_PATH={moved}")


def test_subdirectory_keeps_its_bits_under_a_parents_flags():
    here = Path(__file__).parent
    project = blocks("cmake").replace(
        "find_package(tdq REQUIRED)", f'add_subdirectory("{ROOT}" tdq)'
    )
    Path("CMakeLists.txt").write_text(
        f"""{project}
        target_compile_options(rig PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Werror)
        add_executable(digest "{here}/hosted.cpp" "{here}/digest.cpp")
        target_link_libraries(digest PRIVATE tdq::tdq)
        """
    )
    flags = "-Ofast -march=native -ffp-contract=fast -flto -fno-exceptions -funsigned-char"
    check_rig(f"-DCMAKE_CXX_FLAGS={flags}", "-DCMAKE_CXX_STANDARD=20")
    assert run("build/digest") == run(NATIVE / "tests/platforms/digest")


def test_wheel_made_from_the_sdist(tmp_path):
    make_sdist = f"from scikit_build_core import build; build.build_sdist({str(tmp_path)!r})"
    run(sys.executable, "-c", make_sdist, cwd=ROOT)
    [sdist] = Path().glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert not {Path(name).parts[1] for name in archive.getnames()} & {"build", ".venv"}
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-cache-dir"]
    run(
        *pip,
        "--no-build-isolation",
        "--target=site",
        f"--config-settings=cmake.args={QUICK}",
        sdist,
    )

    # Without `site`, the editable install is out of sight, and its dependencies are not.
    paths = os.pathsep.join([str(tmp_path / "site"), *sys.path])
    ask = "import tdq; print(tdq.get_cmake_dir(), tdq.get_include(), sep='\\n')"
    answer = run(sys.executable, "-S", "-c", ask, env={**os.environ, "PYTHONPATH": paths})
    cmake_dir, include = map(Path, answer.splitlines())
    assert cmake_dir.is_relative_to(tmp_path)
    assert (include / "tdq/tdq.hpp").is_file()
    check_rig(f"-Dtdq_DIR={cmake_dir}", QUICK)
