import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpucnv import cli


def _write_no_report(patch):
    patch.setattr("gpucnv.page.report.Report.write", lambda *_: None)


@pytest.fixture(scope="module", autouse=True)
def without_reports(request):
    """A thousand reports would take minutes, so only the modules that set `REPORTS` write them."""
    with pytest.MonkeyPatch.context() as patch:
        if not getattr(request.module, "REPORTS", False):
            _write_no_report(patch)
        yield


@pytest.fixture
def no_report(monkeypatch):
    """For a test of many runs in a module that writes reports."""
    _write_no_report(monkeypatch)


@pytest.fixture
def shared_out(request, tmp_path_factory):
    """One result folder for all cases of a test, so that each finds the steps that the last has done."""
    return tmp_path_factory.getbasetemp() / request.module.__name__ / request.function.__name__


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if not os.environ.get("GPUCNV_DATA"):
        pytest.skip("GPUCNV_DATA is not set, so there is no real data to test on")
    return Path(os.environ["GPUCNV_DATA"]).resolve()


@pytest.fixture(scope="session")
def answers():
    """The folder of R's answers on simulated inputs, with the scripts that made them."""
    return Path(__file__).with_name("reference")


@pytest.fixture
def program(tmp_path):
    """Runs another program in the test's folder and returns what it prints, or skips the test without it."""

    def run(name, *arguments):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        return subprocess.run(
            [name, *map(str, arguments)], cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    return run


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs gpucnv in this process. Returns what it printed, or raises SystemExit with its message."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpucnv", *map(str, arguments)])
        try:
            cli.main()
        except SystemExit as stop:
            if stop.code:
                raise
        return capsys.readouterr().out

    return run
