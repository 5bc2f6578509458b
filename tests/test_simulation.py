import numpy as np
import pandas as pd
import pytest

from gpucnv.errors import GpucnvError
from gpucnv.genome.intervals import overlapping_pairs, probe_ranges
from gpucnv.simulation.cohorts import simulate
from gpucnv.simulation.platforms import PLATFORMS
from gpucnv.store import arrays


@pytest.fixture(scope="module")
def snp(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("snp"), probes=30_000, samples=120)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("clean"), probes=12_000, samples=40, cnvs=False)


def rows_of(simulation):
    truth, probes = simulation.truth, simulation.probes
    return probe_ranges(truth["chrom"], truth["start"], truth["end"], probes["chrom"], probes["start"])


def true_copies(simulation):
    """The copy number of every value, from the published tables alone."""
    chrom = simulation.probes["chrom"].to_numpy()[:, None]
    male = (simulation.samples["sex"] == "M").to_numpy()
    copies = np.select([chrom == "X", chrom == "Y"], [2 - male, 1 * male], 2)
    columns = pd.Index(simulation.samples["sample"]).get_indexer(simulation.truth["sample"])
    for first, stop, column, cn in zip(*rows_of(simulation), columns, simulation.truth["cn"], strict=True):
        copies[first:stop, column] = cn
    return copies


def autosomal(simulation):
    return ~simulation.probes["chrom"].isin(["X", "Y"]).to_numpy()


def trios(simulation):
    names, children = pd.Index(simulation.samples["sample"]), simulation.samples.dropna(subset="father")
    return (names.get_indexer(children[role]) for role in ("father", "mother", "sample"))


@pytest.mark.parametrize("platform", ["snp", "oligo", "bac"])
def test_array_signal_has_the_platform_s_levels(tmp_path, platform):
    simulation = simulate(tmp_path, platform=platform, probes=20_000, samples=60, seed=1)
    signal, copies = simulation.cohort.signal[:][autosomal(simulation)], true_copies(simulation)
    medians = [np.nanmedian(signal[copies[autosomal(simulation)] == cn]) for cn in (1, 2, 3)]
    assert medians == pytest.approx(PLATFORMS[platform].levels[1:4], rel=0.3, abs=0.02)
    assert np.isnan(signal).mean() == pytest.approx(PLATFORMS[platform].missing, rel=0.3)
    assert ((simulation.truth["probes"] == 1).mean() > 0.5) == (platform == "bac")


def test_depth_is_counts_in_proportion_to_copies(tmp_path):
    simulation = simulate(tmp_path, platform="depth", probes=20_000, samples=60)
    depth, copies = simulation.cohort.signal[:], true_copies(simulation)
    relative = depth / np.median(depth, axis=0)
    assert simulation.cohort.signal_kind == "depth"
    assert (depth == depth.round()).all()
    assert [np.median(relative[copies == cn]) for cn in (1, 2, 3)] == pytest.approx([0.5, 1, 1.5], rel=0.1)
    assert depth[copies == 0].max() == 0


def test_baf_follows_copy_number_and_inheritance(snp):
    good = ~snp.samples["bad"].to_numpy()
    baf, copies = np.where(good, snp.cohort.baf[:], np.nan), true_copies(snp)
    for cn in (1, 2, 3):
        values = baf[copies == cn]
        assert np.nanmedian(np.abs(values - np.rint(values * cn) / cn)) < 0.03
    assert np.mean(np.abs(baf[copies == 1] - 0.5) < 0.25) < 0.001
    father, mother, child = trios(snp)
    diploid = (copies[:, father] == 2) & (copies[:, mother] == 2) & (copies[:, child] == 2)
    for parent in (father, mother):
        assert np.mean(np.abs(baf[:, parent] - baf[:, child])[diploid] > 0.9) < 1e-4


def test_cnvs_are_inherited_and_in_hardy_weinberg_proportions(tmp_path):
    simulation = simulate(tmp_path, platform="bac", probes=8000, samples=600)
    short = simulation.truth.query("probes < 3 and chrom not in ['X', 'Y']")
    cn = short.pivot(index="locus", columns="sample", values="cn")
    cn = cn.reindex(columns=simulation.samples["sample"]).fillna(2).to_numpy()
    deletions = cn[cn.max(axis=1) == 2]
    father, mother, child = (deletions[:, role] for role in trios(simulation))
    assert np.mean(np.minimum(father, mother)[child < 2] < 2) > 0.97
    assert np.mean(child[father + mother == 3] == 1) == pytest.approx(0.5, abs=0.08)
    assert (deletions < 2).mean(axis=1).max() > 0.5
    frequency = 1 - deletions.mean(axis=1) / 2
    assert (deletions == 0).sum() == pytest.approx((frequency**2).sum() * 600, rel=0.15)


def test_truth_has_every_kind_of_event_and_none_overlap(snp):
    truth, (first, stop) = snp.truth, rows_of(snp)
    assert list(stop - first) == list(truth["probes"])
    a, b = overlapping_pairs(truth["sample"], first, stop, truth["sample"], first, stop)
    assert (a == b).all()
    assert truth["locus"].value_counts().min() == 1
    assert truth["probes"].min() == 1
    assert (truth["probes"] == truth["chrom"].map(snp.probes["chrom"].value_counts())).any()
    haploid = truth.merge(snp.samples).query("sex == 'M' and chrom == 'X'")
    assert len(haploid) and (haploid["type"] == np.where(haploid["cn"] == 0, "loss", "gain")).all()


def test_sex_and_bad_samples_show_in_the_signal(snp):
    signal, male = snp.cohort.signal[:], snp.samples["sex"] == "M"
    x, y = (np.nanmedian(signal[snp.probes["chrom"] == chrom], axis=0) for chrom in "XY")
    assert list(x < 0) == list(y > -1) == list(male)
    noise = np.nanmedian(np.abs(np.diff(signal, axis=0)), axis=0)
    assert noise[snp.samples["bad"]].min() > np.quantile(noise[~snp.samples["bad"]], 0.9)
    assert "bad" not in snp.cohort.samples


def test_values_depend_on_the_seed_and_not_on_the_block_size(tmp_path, monkeypatch):
    def values(seed):
        cohort = simulate(tmp_path, probes=9000, samples=40, seed=seed).cohort
        return np.stack([cohort.signal[:], cohort.baf[:]])

    whole = values(3)
    monkeypatch.setattr("gpucnv.store.cohort.tile_shape", lambda *_: (3500, 17))
    np.testing.assert_array_equal(values(3), whole)
    assert np.mean(values(4)[0] == whole[0]) < 0.01


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (500, 2)])
def test_tiny_cohorts(tmp_path, platform, shape):
    cohort = simulate(tmp_path, platform=platform, probes=shape[0], samples=shape[1]).cohort
    assert cohort.signal.shape == shape
    assert not np.isinf(cohort.signal[:]).any()


def test_text_holds_the_same_values(tmp_path):
    simulation = simulate(tmp_path, probes=3000, samples=5, text=True)
    for name, values in (("signal", simulation.cohort.signal), ("baf", simulation.cohort.baf)):
        table = pd.read_csv(tmp_path / f"{name}.tsv", sep="\t", dtype={"chrom": str})
        assert list(table["pos"]) == list(simulation.probes["end"])
        np.testing.assert_array_equal(table[simulation.samples["sample"]].to_numpy(np.float32), values[:])


def test_spikes_change_the_signal_only_where_the_truth_says(tmp_path, clean):
    assert clean.truth.empty
    spiked = simulate(tmp_path, into=clean.cohort.path)
    change = true_copies(spiked) - true_copies(clean)
    shift = spiked.cohort.signal[:] - clean.cohort.signal[:]
    assert [np.nanmean(shift[change == step]) for step in (-1, 1)] == pytest.approx([-0.5, 0.3], abs=0.03)
    assert np.nanmax(np.abs(shift[change == 0])) == 0
    assert not change[~autosomal(clean)].any()
    assert spiked.cohort.regions == clean.cohort.regions

    heterozygous, imbalance = np.abs(clean.cohort.baf[:] - 0.5) < 0.2, np.abs(spiked.cohort.baf[:] - 0.5)
    medians = [np.median(imbalance[heterozygous & (change == step)]) for step in (-1, 1)]
    assert medians == pytest.approx([1 / 2, 1 / 6], abs=0.02)

    loci = spiked.truth.groupby("locus")["probes"].agg(["size", "first"])
    assert (loci["size"].min(), loci["first"].min()) == (1, 2)
    assert 10 <= loci["size"].max() <= 12
    assert loci["first"].median() == pytest.approx(7, abs=1)


def test_spikes_with_one_carrier_each(tmp_path, clean):
    truth = simulate(tmp_path, into=clean.cohort, max_carriers=1).truth
    a, _ = overlapping_pairs(*2 * [truth["chrom"], truth["start"], truth["end"]])
    assert len(a) == len(truth) > 100


def test_spikes_scale_depth(tmp_path):
    real = simulate(tmp_path / "real", platform="depth", probes=2000, samples=4, cnvs=False)
    spiked = simulate(tmp_path / "spiked", into=real.cohort)
    expected = real.cohort.signal[:] * true_copies(spiked) / 2
    np.testing.assert_array_equal(spiked.cohort.signal[:][autosomal(real)], expected[autosomal(real)])


def test_only_its_own_files_are_replaced(tmp_path):
    simulate(tmp_path, probes=100, samples=2, text=True)
    cohort = simulate(tmp_path, probes=200, samples=2).cohort
    assert not (tmp_path / "signal.tsv").exists()
    with pytest.raises(GpucnvError, match="replaced by its spiked copy"):
        simulate(tmp_path, into=cohort)
    (tmp_path / "samples.tsv").write_text("mine")
    with pytest.raises(GpucnvError, match="samples.tsv was not written by gpucnv simulate"):
        simulate(tmp_path, probes=300, samples=2)
    assert (tmp_path / "samples.tsv").read_text() == "mine"
    assert arrays.read_array(cohort.signal).shape == (200, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"platform": "nanopore"}, "Choose from snp"),
        ({"samples": 0}, "samples is 0"),
        ({"max_carriers": 1}, "spike"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    with pytest.raises(GpucnvError, match=message):
        simulate(tmp_path, **options)
