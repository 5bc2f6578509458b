"""What the tests of the manual and of the notebooks share."""

from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from gpucnv.simulation import cohorts

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def small_and_offscreen(monkeypatch, tmp_path):
    """Examples simulate cohorts worth looking at. Here they get a shape that other tests compile too."""
    simulate = cohorts.simulate
    small = {"probes": 4000, "samples": 32}
    monkeypatch.setattr(cohorts, "simulate", lambda out, **options: simulate(out, **options | small))
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")
