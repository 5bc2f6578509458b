"""The notebooks run from top to bottom, and show what their text says that they show."""

import importlib.util
import subprocess
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from pathlib import Path

import nbformat
import pytest
from examples import ROOT, small_and_offscreen  # noqa: F401

REPORTS = True
NOTEBOOKS = {file.stem: nbformat.read(file, 4) for file in sorted(ROOT.glob("notebooks/*.ipynb"))}
CLAIMS = {
    "1_quick_start": "comparison.events.f1 > 0.8 and (folder / 'calls.bed').exists()",
    "2_waves_and_cnvmix": "ratios['gain'].median() > 0 and scores['loess and CNVmix']['precision'] > 0.8",
    "3_bayesian_breakpoints": "len(posterior.events) == 2 and held > 0.85 and pooled.mean() <= alone.mean()",
    "4_regions_and_association": "association.loci.nsmallest(1, 'p')['locus'].item() == common['locus']",
}


def code(name):
    return [cell for cell in NOTEBOOKS[name].cells if cell.cell_type == "code"]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_runs(name):
    variables = {}
    for cell in code(name):
        exec(compile(cell.source, f"{name} {cell.id}", "exec"), variables)
    assert eval(CLAIMS[name], variables)


def test_all_are_valid_without_outputs_and_install_alike():
    for name in CLAIMS:
        nbformat.validate(NOTEBOOKS[name])
        assert not any(cell.outputs or cell.execution_count for cell in code(name))
    assert len({code(name)[0].source for name in CLAIMS}) == 1


@pytest.fixture
def install(monkeypatch):
    """Runs the first cell beside a clone that is not installed. Returns what pip would be asked for."""

    def run(source, status=0):
        def pip(command, **_):
            asked.extend(command[command.index("install") + 1 :])
            return subprocess.CompletedProcess(command, status, "", "conflicting versions")

        asked = []
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda name: ModuleSpec(name, None, is_package=True))
            patch.setattr(subprocess, "run", pip)
            exec(code("1_quick_start")[0].source.replace('SOURCE = ""', f"SOURCE = {source!r}"), {})
        return asked

    return run


def test_installing_keeps_jax_and_never_asks_for_gpucnv_by_name(install):
    for source in ("", "gpucnv"):
        with pytest.raises(RuntimeError, match="Set SOURCE"):
            install(source)
    Path("gpucnv").mkdir()
    source, *pins = install("gpucnv")
    assert source == str(Path.cwd() / "gpucnv") and f"jax=={version('jax')}" in pins
    assert install("git+file:///clone")[0] == "git+file:///clone"
    with pytest.raises(RuntimeError, match="conflicting versions"):
        install("gpucnv", status=1)
