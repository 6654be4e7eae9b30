"""Runs code in processes of its own."""

import os
import re
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

TESTS = Path(__file__).parent

# A shell's background job ignores Ctrl-C, and so would its children, which some tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def start(script, *arguments, **environment):
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(TESTS), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()  # or a test that timed out would wait for it


def python(script, *arguments, check=True, **environment):
    with start(script, *arguments, **environment) as process:
        stdout, stderr = process.communicate(timeout=300)
    assert process.returncode == 0 or not check, stderr
    return subprocess.CompletedProcess(script, process.returncode, stdout, stderr)


def peak_growth(job):
    """How many bytes the peak of resident memory, mapped files included, rises by."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    job()
    return status("VmHWM") - before
