"""The examples in the docs run, and print what the docs say."""

import re
import shlex
from pathlib import Path

import pytest

from tdq.cli import main

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"```(python|console)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    names = {}
    for language, code, expected in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            assert capsys.readouterr().out == expected
        for line in re.findall(r"^\$ tdq (.*)", code, re.MULTILINE):
            with pytest.raises(SystemExit, match=r"^0$"):
                main(shlex.split(line))
            capsys.readouterr()
