"""The corrections that treat each sample alone: loess, GC regression and none."""

import jax
import numpy as np
import pandas as pd
import pytest
from planted import Planted

import gpucnv
from gpucnv import GpucnvError
from gpucnv.formats.bed import read_bed
from gpucnv.kernels.loess import robust_loess, tile_for
from gpucnv.methods import GCWaves, Loess
from gpucnv.store import arrays, strips

NOISE = 0.05
loess = jax.jit(robust_loess, static_argnames="tile")


def fit(values, kept, window):
    padding = 0, 1024 - len(values)
    padded = np.pad(values, padding).astype(np.float32)[None], np.pad(kept, padding)[None]
    return np.asarray(loess(*padded, len(values), window, tile_for(window)))[0, : len(values)]


@pytest.fixture(scope="module")
def limma(answers):
    return dict(list(pd.read_csv(answers / "loess.tsv.gz", sep="\t").groupby("series")))


@pytest.mark.parametrize("name", ["published", "odd", "narrow", "wide", "short"])
def test_loess_is_limmas_when_nothing_is_masked(limma, name):
    series = limma[name]
    found = fit(series["y"], series["kept"] == 1, int(series["window"].iloc[0]))
    np.testing.assert_allclose(found, series["fit"], atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["scattered", "thinned", "runs", "half", "ends", "wide runs"])
def test_loess_is_near_limmas_at_unmasked_probes(limma, name):
    series = limma[name]
    kept = series["kept"] == 1
    error = (fit(series["y"], kept, int(series["window"].iloc[0])) - series["fit"])[kept]
    assert np.sqrt((error**2).mean()) < 0.1 * NOISE


def test_a_run_gives_limmas_wave(limma, tmp_path):
    series = limma["published"]
    cohort = gpucnv.from_arrays(series["y"], chrom="1", pos=np.arange(1, len(series) + 1))
    result = gpucnv.run(cohort, tmp_path, waves=Loess.published(pad=False, cutoff=10), until="correct")
    signal = result.signal("1")
    np.testing.assert_allclose(signal.wave.iloc[:, 0], series["fit"], atol=1e-5)
    np.testing.assert_allclose(signal.corrected + signal.wave, signal.raw, atol=1e-6)


@pytest.mark.parametrize("length", [5, 60, 400])
def test_masked_runs_are_bridged(length):
    x = np.arange(1000)
    wave, kept = 0.1 * np.sin(x / 600), (x < 300) | (x >= 300 + length)
    values = wave + np.random.default_rng(0).normal(0, 0.02, len(x)) + 0.6 * ~kept
    assert np.abs(fit(values, kept, 50) - wave)[~kept].max() < 0.025


def test_a_sample_with_nothing_to_fit_has_no_wave():
    assert not fit(np.ones(500), np.zeros(500, bool), 50).any()


def wavy(period=200, spacing=20_000, **options):
    planted = Planted(samples=6, noise=NOISE, spacing=spacing, **options)
    planted.wave = np.outer(
        0.1 * np.sin(2 * np.pi * np.arange(len(planted.pos)) / period), [1, -1, 0.5, 1, 0, 1]
    )
    planted.signal += planted.wave
    return planted


def corrected(planted, out, waves, chrom="1", **options):
    result = gpucnv.run(planted.cohort(**options), out, waves=waves, until="correct")
    return result.signal(chrom).corrected.to_numpy()


@pytest.mark.slow
def test_the_window_follows_the_probes_spacing(tmp_path):
    """A wave of 8 Mb goes on any array, and a window of 1 Mb follows little of the noise."""
    planted = wavy(period=8000, spacing=1000, chromosomes={"1": 12_000})
    left = corrected(planted, tmp_path, "loess") - (planted.signal - planted.wave)
    assert np.sqrt((left[500:-500] ** 2).mean()) < 0.004


@pytest.mark.parametrize(("shift", "probes"), [(0.25, 50), (-0.25, 400), (0.58, 50)])
def test_long_events_survive(tmp_path, shift, probes):
    planted = wavy()
    planted.signal[600 : 600 + probes, [2, 4]] += shift
    assert (
        corrected(planted, tmp_path, "loess")[600 : 600 + probes, [2, 4]].mean(axis=0) / shift > 0.85
    ).all()


@pytest.mark.slow
def test_a_whole_chromosome_survives(tmp_path):
    planted = wavy(chromosomes={"1": 400, "2": 2600})
    planted.signal[:400, 4] += 0.25
    assert corrected(planted, tmp_path, "loess")[:, 4].mean() > 0.23


@pytest.mark.parametrize(
    ("shift", "probes", "least", "most"), [(0.25, 10, 0.85, 1.1), (0.25, 50, 0.1, 0.4), (0.58, 50, 0.9, 1.1)]
)
def test_the_published_loess_erases_long_weak_events(tmp_path, shift, probes, least, most):
    planted = Planted(samples=6, noise=NOISE)
    for sample in range(6):
        planted.signal[600 : 600 + probes, sample] += shift
    assert least < corrected(planted, tmp_path, Loess.published())[600 : 600 + probes].mean() / shift < most


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t600000\t650000\n",
        "track name=known\n1\t600000\t650000\tCNV 1\t0\t+\nchrUn\t1\t5\tother\t0\t+\n",
        "\ufeffChromosome;Start;End\r\n1;600000;650000\r\n",
        "#chrom\tchromStart\tchromEnd\n1\t600000\t650000\n",
        "1 600000 650000\n1 1000 2000\n",
    ],
)
def test_known_cnvs_are_masked(tmp_path, text):
    (tmp_path / "known.bed").write_text(text, encoding="utf-8")
    planted = Planted(samples=6, noise=NOISE)
    planted.signal[600:650] += 0.2
    waves = Loess.published(known=tmp_path / "known.bed")
    assert corrected(planted, tmp_path / "out", waves)[600:650].mean() > 0.18


def test_a_changed_bed_is_read_again(tmp_path):
    planted, waves = Planted(samples=6, noise=NOISE), Loess.published(known=tmp_path / "known.bed")
    planted.signal[600:650] += 0.2
    kept = []
    for text in ("1\t600000\t650000\n", "2\t600000\t650000\n"):
        waves.known.write_text(text)
        kept.append(corrected(planted, tmp_path / "out", waves)[600:650].mean())
    assert kept[0] > 0.18 > 0.1 > kept[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7\t1\t5\n", "has intervals on 7, but"),
        ("chrom\tstart\tend\n", "no rows"),
        ("1\t9\t5\n", "line 1: it ends before"),
        ("1\t1\t5\n1\tx\t9\n", "line 2"),
    ],
)
def test_a_bad_bed_is_refused(tmp_path, text, message):
    (tmp_path / "known.bed").write_text(text)
    with pytest.raises(GpucnvError, match=message):
        corrected(Planted(samples=6), tmp_path / "out", Loess(known=tmp_path / "known.bed"))


def test_strips_of_any_size_give_one_wave(tmp_path, monkeypatch):
    planted = wavy(chromosomes={"1": 9000, "2": 300, "3": 3500, "4": 1500, "MT": 20})

    def waves(out):
        result = planted.call(out, waves="loess", until="correct")
        return np.concatenate([result.signal(chrom).wave for chrom in ("1", "2", "3", "4", "MT")])

    whole = waves(tmp_path / "whole")
    monkeypatch.setattr(arrays, "TILE_VALUES", 1)
    monkeypatch.setattr(strips, "_USUAL_VALUES", 4000)
    monkeypatch.setattr(strips, "_MOST_VALUES", 30_000)
    np.testing.assert_allclose(waves(tmp_path / "cut"), whole, atol=1e-5)
    assert np.isnan(whole).all(axis=1).sum() == 20


@pytest.fixture
def gc_cohort():
    planted = Planted(samples=6, noise=NOISE, chromosomes={"1": 2600, "2": 400})
    planted.gc = planted.rng.normal(41, 5, len(planted.pos)).round(1)
    planted.probes = [f"p{row}" for row in range(len(planted.pos))]
    planted.wave = np.outer(planted.gc - 41, np.linspace(-0.03, 0.03, 6))
    planted.signal += planted.wave
    return planted


def test_gc_regression_removes_the_wave_and_keeps_a_whole_chromosome(gc_cohort, tmp_path):
    gc_cohort.signal[2600:, 0] += 0.4
    found = corrected(gc_cohort, tmp_path, "gc", "2", gc=gc_cohort.gc / 100)
    np.testing.assert_allclose(found, (gc_cohort.signal - gc_cohort.wave)[2600:], atol=0.03)


@pytest.mark.parametrize("route", ["gcmodel", "by position", "map", "signal"])
def test_gc_comes_from_a_model_a_map_or_the_signal(gc_cohort, tmp_path, route):
    planted = gc_cohort
    model = pd.DataFrame(
        {"Name": planted.probes, "Chr": planted.chrom, "Position": planted.pos, "GC": planted.gc}
    )
    model.sample(frac=1, random_state=0).to_csv(tmp_path / "array.gcmodel", sep="\t", index=False)
    left_out = {"by position": ["Name", "GC"], "signal": []}.get(route, ["GC"])
    table = model.drop(columns=left_out).join(pd.DataFrame(planted.signal, columns=planted.names))
    table.to_csv(tmp_path / "signal.csv", index=False)
    options = {"map": {"probes": tmp_path / "array.gcmodel"}, "signal": {}}.get(
        route, {"settings": {"gc.model": str(tmp_path / "array.gcmodel")}}
    )
    result = gpucnv.run(tmp_path / "signal.csv", tmp_path / "out", waves="gc", until="correct", **options)
    np.testing.assert_allclose(result.signal("1").wave, planted.wave[:2600], atol=0.03)


def test_missing_gc_is_explained(gc_cohort, tmp_path):
    with pytest.raises(GpucnvError, match="no GC content.*--set gc.model=FILE"):
        corrected(gc_cohort, tmp_path / "out", "gc")
    with pytest.raises(GpucnvError, match="the same at every probe"):
        corrected(gc_cohort, tmp_path / "out", "gc", gc=np.full(3000, 0.4))
    (tmp_path / "other.gcmodel").write_text("Name\tChr\tPosition\tGC\np1\t1\t2000\t40\n")
    with pytest.raises(GpucnvError, match="has only 1 of the cohort's 3,000 probes"):
        corrected(
            gc_cohort, tmp_path / "out", GCWaves(model=tmp_path / "other.gcmodel"), probes=gc_cohort.probes
        )


def test_no_correction_only_centres(tmp_path):
    planted = wavy()
    planted.signal += 0.1
    np.testing.assert_allclose(corrected(planted, tmp_path, "none"), planted.signal[:1500] - 0.1, atol=0.02)
    as_it_is = corrected(planted, tmp_path, gpucnv.methods.NoWaves.published())
    np.testing.assert_allclose(as_it_is, planted.signal[:1500], atol=1e-6)


def test_the_wave_of_read_depth_is_in_log2(tmp_path):
    rng = np.random.default_rng(0)
    wave = 0.15 * np.sin(2 * np.pi * np.arange(3000) / 1000)
    depth = rng.poisson(np.outer(2**wave, [400, 800, 1600])).astype(float)
    depth[1000:1010] = 0
    cohort = gpucnv.from_arrays(depth, chrom="1", pos=10_000 * np.arange(1, 3001))
    found = gpucnv.run(cohort, tmp_path, waves=Loess.published(window=100), until="correct").signal("1").wave
    assert found[1000:1010].isna().all(axis=None)
    assert found.sub(wave, axis=0).abs().mean().max() < 0.03


def test_signal_to_noise(tmp_path):
    planted = wavy().plant(600, 610, [0, 1], 1)
    result = planted.call(tmp_path, waves="loess", caller="cbs")
    ratios, signal = result.signal_to_noise(), result.signal("1")
    assert ratios["sample"].tolist() == ["s0", "s1"]
    for column, values in (("before", signal.raw - signal.wave.mean()), ("after", signal.corrected)):
        expected = (values[600:610].mean() / values.std(ddof=0)).abs()[["s0", "s1"]]
        np.testing.assert_allclose(ratios[column], expected, rtol=1e-4)
    assert (ratios["gain"] > 1).all()
    with pytest.raises(GpucnvError, match="no column 'end'"):
        result.signal_to_noise(result.calls.drop(columns="end"))
    for change, message in (
        ({"end": 5}, "a larger one"),
        ({"end": "9"}, "a number"),
        ({"chrom": "7"}, "no probes"),
    ):
        with pytest.raises(GpucnvError, match=message):
            result.signal_to_noise(result.calls.assign(**change))


def test_a_few_impossible_gc_values_do_no_harm(gc_cohort, tmp_path):
    gc = gc_cohort.gc.copy()
    gc[:3] = np.inf, np.nan, 4100
    found = corrected(gc_cohort, tmp_path, "gc", gc=gc)
    np.testing.assert_allclose(found[3:], (gc_cohort.signal - gc_cohort.wave)[3:2600], atol=0.06)
    with pytest.raises(GpucnvError, match="Only 5 of 3,000 probes have a GC"):
        corrected(gc_cohort, tmp_path, "gc", gc=np.where(np.arange(3000) < 5, gc_cohort.gc, np.nan))


def test_a_bed_may_number_x_and_name_anything(tmp_path):
    (tmp_path / "known.bed").write_text("1\t100\t200\tchr\n23\t300\t400\tx\nchrUn\t1\t2\ty\n")
    intervals = read_bed(tmp_path / "known.bed", Planted(chromosomes={"chr1": 9, "chrX": 9}).cohort())
    intervals = intervals.drop(columns="name")
    assert intervals.to_numpy().tolist() == [["chr1", 100, 200], ["chrX", 300, 400]]
