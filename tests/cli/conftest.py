import shlex

import pytest

from tdq.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, checks its exit status, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert exit_info.value.code == status, printed
        return printed.err if status == 2 else printed.out

    return run
