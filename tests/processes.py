"""Runs code in processes of its own."""

import itertools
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


def interrupt_everywhere(job, within=""):
    """Runs `job` once for each place in the files `within` where Python would see a Ctrl-C.

    Returns how many there were. Each must end the job: Python drops one raised in a finalizer.
    """

    def count_down(frame, event, _):
        nonlocal calls_left
        if event in ("call", "c_return") and within in frame.f_code.co_filename:
            calls_left -= 1
            if calls_left == 0:
                signal.raise_signal(signal.SIGINT)

    job()
    for moment in itertools.count(1):
        calls_left = moment
        try:
            sys.setprofile(count_down)
            job()
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
    assert calls_left > 0, f"Ctrl-C number {moment} was lost"
    return moment - 1


def peak_growth(job):
    """How many bytes the peak of resident memory, mapped files included, rises by."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    job()
    return status("VmHWM") - before
