"""What holds for every caller, and for every combination of steps."""

import pickle

import numpy as np
import pandas as pd
import pysam
import pytest
from planted import Planted, cohort_of_32
from scoring import Scorer, false_call_rate, inherited_share
from test_streaming import copy_of

import gpucnv
from gpucnv import pipeline
from gpucnv.genome.pedigree import find_pedigree
from gpucnv.methods import CNVfinder
from gpucnv.population.clustering import closest_regions, reciprocal_groups
from gpucnv.store import arrays, blocks, layout, strips

CALLERS = ["cnvfinder", "cnvmix", "mgvd", "cbs", "bayes"]


def slow(case):
    return pytest.param(case, marks=pytest.mark.slow)


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("waves", ["cohort", slow("loess")])
def test_common_rare_and_long_events(shared_out, caller, waves):
    planted = cohort_of_32().plant(100, 110, range(8), 1).plant(100, 110, [8], 0).plant(500, 520, [3], 3)
    planted.plant(1600, 2100, [4], 1).plant(2700, 3000, [5], 3)
    result = planted.call(shared_out, caller=caller, waves=waves)
    expected = [(sample, 100, 110, 1) for sample in range(8)] + [(8, 100, 110, 0), (3, 500, 520, 3)]
    planted.assert_calls(result, [*expected, (4, 1600, 2100, 1), (5, 2700, 3000, 3)])
    assert result.loci["carriers"].tolist() == [9, 1, 1, 1]
    assert result.genotypes().iloc[0].tolist() == [1] * 8 + [0] + [2] * 23
    assert result.calls["quality"].min() > 20
    np.testing.assert_allclose(result.calls.query("cn == 1")["log2"], -0.55, atol=0.06)


@pytest.mark.parametrize("caller", CALLERS)
def test_the_few_without_a_common_deletion_are_not_gains(shared_out, caller):
    planted = cohort_of_32().plant(100, 110, range(26), 1)
    planted.assert_calls(
        planted.call(shared_out, caller=caller), [(sample, 100, 110, 1) for sample in range(26)]
    )


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.slow
def test_read_depth_where_most_have_no_copy(shared_out, caller):
    copies = np.full((3000, 32), 2)
    copies[100:120, :22], copies[100:120, 22:29] = 0, 1
    depth = np.random.default_rng(0).poisson(100 * copies * np.linspace(1, 2, 32))
    result = gpucnv.run(
        gpucnv.from_arrays(depth, chrom="1", pos=1000 * np.arange(1, 3001)), shared_out, caller=caller
    )
    assert result.genotypes().to_numpy().tolist() == [copies[100].tolist()]


@pytest.mark.parametrize("caller", CALLERS)
def test_sex_makes_no_call_and_males_have_one_x(shared_out, caller):
    planted = Planted(samples=32, chromosomes={"1": 2000, "X": 800, "Y": 200}, noise=0.05)
    planted.signal[2000:2800, :16] -= 0.55
    planted.signal[2800:, 16:] = planted.rng.normal(-4, 1, (200, 16))
    planted.signal[2100:2120, :4] += 0.55
    result = planted.call(shared_out, caller=caller)
    planted.assert_calls(result, [(sample, 2100, 2120, 2) for sample in range(4)])
    assert result.genotypes().iloc[0].tolist() == [2] * 4 + [1] * 12 + [2] * 16


@pytest.mark.parametrize("platform", ["snp", *map(slow, ["oligo", "bac", "depth"])])
def test_next_to_nothing_is_called_on_noise(tmp_path, platform):
    cohort = gpucnv.simulate(
        tmp_path / "null", platform=platform, probes=12_000, samples=32, seed=7, cnvs=False
    ).cohort
    for caller in CALLERS:
        assert false_call_rate(gpucnv.run(cohort, tmp_path / "out", caller=caller), 12_000) < 1.5, caller


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("noise", [slow(0.02), 0.2])
def test_thresholds_follow_the_noise(shared_out, caller, noise):
    planted = cohort_of_32(noise)
    planted.signal[100:115, :6] -= max(8 * noise, 0.55)
    assert planted.call(shared_out, caller=caller).calls["sample"].tolist() == planted.names[:6]


def test_cnvfinders_rules(tmp_path):
    planted = Planted(samples=1, chromosomes={"1": 3000})
    z = np.resize([0.1, -0.5, 1, 0.5, -1, -0.1], 3000)  # SDe is 1.
    patterns = {
        100: [6.1],
        200: [5.9],
        300: [4.1, 4.1],
        400: [4.1, 3.9],
        500: [-3.1, -7, -3.1, -2.9],
        600: [7, 1.1, 7],
        700: [7, 0.9, 7],
        800: [7, 2, 2, 7],
        900: [4.1, np.nan, 4.1],
        1000: [7, -7],
        1100: [7, 2, 3.5],
    }
    for first, values in patterns.items():
        z[first : first + len(values)] = values
    planted.signal[:, 0] = 0.1 * z
    result = planted.call(tmp_path, waves=gpucnv.methods.NoWaves.published(), caller=CNVfinder.published())
    expected = [
        (100, 101),
        (300, 302),
        (500, 503),
        (600, 603),
        (700, 701),
        (702, 703),
        (800, 801),
        (803, 804),
    ]
    expected += [(900, 903), (1000, 1001), (1001, 1002), (1100, 1101)]
    assert [event[1:3] for event in planted.events(result)] == expected
    assert result.calls["score"][0] == pytest.approx(6.1)


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    return gpucnv.simulate(tmp_path_factory.mktemp("simulation"), probes=12_000, samples=32, seed=3)


@pytest.mark.parametrize(
    "methods",
    [{"caller": caller} for caller in ("cnvfinder", "cnvmix", "mgvd", "cbs")]
    + [
        {"paper": "park", "waves": "gc"},
        slow({"caller": "bayes"}),
        slow({"waves": "loess", "caller": "cbs"}),
    ],
    ids=str,
)
def test_however_the_cohort_is_cut_ordered_or_sent_away(
    simulation, shared_out, tmp_path, monkeypatch, methods
):
    def calls(cohort, out):
        return gpucnv.run(cohort, out, **methods).calls.sort_values(
            ["sample", "chrom", "start"], ignore_index=True
        )

    expected, map_blocks = calls(simulation.cohort, shared_out), blocks.Runner.map_blocks
    monkeypatch.setattr(arrays, "TILE_VALUES", 1)
    monkeypatch.setattr(arrays, "MAX_TILE_SAMPLES", 16)
    monkeypatch.setattr(layout, "_BLOCK_VALUES", 1)
    monkeypatch.setattr(strips, "_USUAL_VALUES", 50_000)
    monkeypatch.setattr(
        blocks.Runner,
        "map_blocks",
        lambda runner, *work: map_blocks(runner, *pickle.loads(pickle.dumps(work))),
    )
    found = calls(copy_of(simulation.cohort, np.random.default_rng(0).permutation(32)), tmp_path)
    assert len(expected) > 10
    exact = ["sample", "chrom", "start", "end", "cn", "locus"]
    pd.testing.assert_frame_equal(found[exact], expected[exact])


@pytest.mark.parametrize(
    "methods", [{"waves": "loess", "caller": "cnvfinder"}, {"caller": "mgvd"}, {"caller": "cnvmix"}], ids=str
)
@pytest.mark.slow
def test_the_large_batches_of_a_gpu(simulation, tmp_path, monkeypatch, methods):
    expected = gpucnv.run(simulation.cohort, tmp_path / "cpu", **methods).calls
    monkeypatch.setattr(pipeline, "tile_height", lambda *_: 1 << 16)
    assert (
        gpucnv.compare(gpucnv.run(simulation.cohort, tmp_path / "gpu", **methods), expected).events.f1 > 0.98
    )


@pytest.mark.parametrize("waves", [slow("loess"), "gc", "none"])
def test_the_default_caller_follows_any_correction(simulation, tmp_path, waves):
    assert (
        Scorer.of(simulation).compare(gpucnv.run(simulation.cohort, tmp_path, waves=waves).calls).events.f1
        > 0.85
    )


def test_mixtures_find_the_carriers_that_segmentation_missed(tmp_path):
    planted = cohort_of_32(0.1).plant(100, 104, range(12), 3).plant(900, 930, [0], 1)
    by_overlap, by_mixture = (
        planted.call(tmp_path / name, caller="cbs", genotyper=name) for name in ("overlap", "mixture")
    )
    pd.testing.assert_frame_equal(by_overlap.calls, by_mixture.calls)
    assert 0 < by_overlap.loci["carriers"][0] < 12
    assert by_mixture.genotypes().iloc[[0, -1]].to_numpy().tolist() == [[3] * 12 + [2] * 20, [1] + [2] * 31]


@pytest.mark.parametrize(
    "methods", [{"regions": "reciprocal"}, {"genotyper": "overlap"}, {"caller": "cbs"}], ids=str
)
def test_genotypes_within_a_longer_call_and_without_data(shared_out, methods):
    planted = cohort_of_32().plant(100, 110, range(4), 1).plant(50, 400, [9], 3)
    planted.signal[95:115, 10] = np.nan
    result = planted.call(shared_out, **methods)
    assert result.loci["probes"].tolist() == [350, 10]
    assert result.genotypes().iloc[1, :12].tolist() == [1] * 4 + [2] * 5 + [3, pd.NA, 2]


def test_the_vcf_claims_no_quality_for_a_call_not_made(tmp_path):
    cohort_of_32().plant(100, 110, range(4), 1).call(tmp_path, caller="cbs")
    (record,) = pysam.VariantFile(tmp_path / "genotypes.vcf.gz")
    assert [(record.samples[name]["GT"], record.samples[name]["CNQ"]) for name in ("s0", "s9")] == [
        ((0, 1), pytest.approx(60, abs=40)),
        ((0, 0), None),
    ]


def test_a_failed_sample_is_called_but_makes_no_locus(tmp_path):
    planted = cohort_of_32().plant(100, 150, [0], 0)
    planted.signal[:, 0] += planted.rng.normal(0, 0.3, 3000)
    result = planted.call(tmp_path, caller="cbs")
    assert result.loci.empty
    assert result.calls["filter"].tolist() == ["failed_sample"] and result.calls["locus"].isna().all()


def test_reciprocal_groups_do_not_chain():
    ends = np.array([[0, 10], [3, 13], [3, 13], [6, 16], [9, 19], [0, 100], [200, 201]])
    regions, group = reciprocal_groups(ends, 0.51)
    assert regions[group].tolist() == [[3, 13]] * 4 + [[9, 19], [0, 100], [200, 201]]
    assert closest_regions(np.array([[4, 12], [12, 40], [150, 160]]), regions, 0.51).tolist() == [1, -1, -1]


@pytest.mark.slow
def test_the_findings_of_marioni(tmp_path):
    """Correction raises signal-to-noise, and CNVmix's calls are inherited more often than CNVfinder's."""
    simulation = gpucnv.simulate(tmp_path / "simulation", platform="bac", probes=2500, samples=120, seed=4)
    shares = {}
    for caller in ("cnvfinder", "cnvmix"):
        result = gpucnv.run(simulation.cohort, tmp_path / caller, paper="marioni", caller=caller)
        shares[caller] = inherited_share(result, find_pedigree(result.samples).trios)
    assert shares["cnvmix"] > shares["cnvfinder"]
    assert result.signal_to_noise(simulation.truth)["gain"].median() > 0


@pytest.mark.parametrize("caller", CALLERS)
def test_long_events_too_weak_for_single_probes(shared_out, caller):
    planted = cohort_of_32(0.2).plant(2700, 3000, [0], 3).plant(300, 600, [1], 1)
    planted.assert_calls(
        planted.call(shared_out, caller=caller), [(0, 2700, 3000, 3), (1, 300, 600, 1)], slack=8
    )


@pytest.mark.parametrize("caller", CALLERS)
def test_a_call_has_one_copy_number(shared_out, caller):
    planted = cohort_of_32(0.1).plant(100, 160, [0], 1).plant(160, 220, [0], 0)
    planted.plant(300, 1300, [1], 1).plant(800, 820, [1], 0)
    expected = [(0, 100, 160, 1), (0, 160, 220, 0), (1, 300, 800, 1), (1, 800, 820, 0), (1, 820, 1300, 1)]
    planted.assert_calls(planted.call(shared_out, caller=caller), expected)


@pytest.mark.parametrize("waves", ["loess", "gc", "none"])
def test_bins_that_catch_few_reads_are_no_deletion(tmp_path, waves):
    rng = np.random.default_rng(0)
    expected = np.outer(200 * rng.lognormal(0, 0.4, 3000), np.ones(32))
    expected[500:800] /= 2
    expected[1500:1540, :3] /= 2
    cohort = gpucnv.from_arrays(
        rng.poisson(expected), chrom="1", pos=1000 * np.arange(1, 3001), gc=rng.random(3000)
    )
    calls = gpucnv.run(cohort, tmp_path, waves=waves, caller="cbs").calls
    assert calls[["probes", "cn"]].to_numpy().tolist() == [[40, 1]] * 3


def test_probes_that_tell_the_sexes_apart_unevenly_are_no_cnv(tmp_path):
    planted = Planted(samples=96, chromosomes={"1": 2000, "X": 1000}, noise=0.03, spacing=100_000)
    planted.signal[2000:, :48] -= planted.rng.normal(0.75, 0.1, (1000, 1))
    result = planted.call(tmp_path, waves="loess")
    assert result.calls.empty
    assert (result.samples["sex"] == "M").sum() == 48
