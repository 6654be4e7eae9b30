import csv
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tdq

HOSTILE = '=1+1</td><script>document.title="run"</script>&"\x1b[0m'
X = np.random.default_rng(0).integers(1, 100, (4, 3, 5, 5)).astype(np.int8)


@pytest.fixture
def report(run):
    tdq.dump({"fine": X, HOSTILE: X}, "golden")
    tdq.dump({"fine": X, HOSTILE: X + 3}, "board")
    return run("compare golden board --csv r.csv --junit r.xml --html r.html", 1)


def test_the_terminal_leads_with_the_verdict(run, report):
    assert report.startswith(
        "FAIL: 2 compared, 1 wrong, 0 missing, 0 unmatched\nFirst failure: =1+1"
    )
    assert "Cause: zero_point. Every value is the golden +3" in report
    assert "\x1b" not in report
    assert run("compare golden board --tolerance '=*:lsb=3'").startswith("PASS")
    assert "--overwrite" in run("compare golden board --csv r.csv", 2)


def test_names_stay_text_in_tables(run, report):
    assert json.loads(run("compare golden board --json", 1))["first_failure"] == HOSTILE
    with open("r.csv", newline="") as file:
        _, row = csv.DictReader(file)
    assert (row["name"][:5], row["cause"], row["mismatches"]) == ("'=1+1", "zero_point", "300")
    suite = ElementTree.parse("r.xml").getroot()
    assert [case.get("name")[:17] for case in suite if case.find("failure") is not None] == [
        HOSTILE[:17]
    ]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(report):
    page = Path("r.html").read_text()
    assert not re.search(r"https?:", re.sub(r"data:[^\"]*", "", page))
    probe = """<script>onload = () => {
        document.querySelectorAll("th")[8].click();
        const drawn = [...document.images].filter((image) => image.naturalWidth > 0).length;
        const first = body.rows[0].cells[0].textContent;
        document.body.dataset.seen = [document.title.slice(0, 9), drawn, first];
    }</script>"""
    Path("probe.html").write_text(page + probe)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=profile",
        "--dump-dom",
    ]
    shown = subprocess.run(
        ["chromium", *flags, Path("probe.html").resolve().as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert 'data-seen="tdq: FAIL,2,2"' in shown
