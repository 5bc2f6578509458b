"""`--caller bayes` along chromosomes, `--refine`, and the ends that a locus's carriers share."""

from itertools import combinations

import numpy as np
import pandas as pd
import pysam
import pytest
from calibration import PLACE, coverage, end_errors, pooled_beside_single, thinned_deletion, true_amplitudes
from planted import SPACING, Planted, cohort_of_32
from scoring import passed

import gpucnv
from gpucnv import GpucnvError
from gpucnv.methods import Bayes, Refine
from gpucnv.methods.bayes.stitching import Frames
from gpucnv.methods.ends.pooling import end_chances
from gpucnv.methods.ends.refining import REFINED
from gpucnv.methods.ends.surroundings import INTERVALS
from gpucnv.methods.series import Series


def sharp(first, stop):
    """The `INTERVALS` of ends that are certain but for the gaps, on the first chromosome."""
    start, end = SPACING * (first + 1) - 1, SPACING * stop
    return [start, start - SPACING + 1, start, end, end, end + SPACING - 1]


@pytest.mark.parametrize(("window", "overlap"), [(16, 0), (16, 8), (127, 24)])
def test_every_probe_belongs_to_one_window(window, overlap):
    series = Series.of([np.ones((length, 1)) for length in (*range(300), 1000)])
    frames, owners = Frames.of(series, window, overlap), np.zeros(len(series.flat))
    for first, stop in zip(frames.own_first, frames.own_stop, strict=True):
        owners[first:stop] += 1
    owners[series.first[1]] += 1  # A lone probe has no window.
    np.testing.assert_array_equal(owners, ~np.isnan(series.flat))
    inner = frames.own_first > series.first[frames.series]
    assert (frames.own_first - frames.first)[inner].min() >= overlap // 2
    assert (frames.own_stop <= frames.first + frames.rows).all()


def test_events_at_any_place_against_the_seams_are_one_call(tmp_path):
    planted = cohort_of_32()
    events = [
        (sample, 300 + 47 * sample, 305 + 47 * sample + sample % 3 * 9, 1 + sample % 2 * 2)
        for sample in range(24)
    ]
    events += [(24, 1600, 2500, 1), (25, 2700, 3000, 3), (26, 1500, 1510, 0), (27, 0, 6, 1)]
    for sample, first, stop, cn in events:
        planted.plant(first, stop, [sample], cn)
    planted.signal[1900:2100, 24] = np.nan
    # Without the repairs that would join pieces afterwards.
    result = planted.call(tmp_path, caller=Bayes(mend=0, long_probes=None))
    planted.assert_calls(result, events, slack=0)
    assert result.calls["converged"].all() and (result.calls["log_bayes_factor"] > 10).all()
    windows = result.tables["bayes.windows"]
    assert (windows["sample"] == "s24").sum() >= 7 and set(windows["sample"]) >= set(result.calls["sample"])


def test_read_depth(tmp_path):
    planted, copies = cohort_of_32(), np.full((3000, 32), 2)
    events = [(0, 100, 110, 0), (1, 400, 900, 1), (2, 1700, 1730, 3)]
    for sample, first, stop, cn in events:
        copies[first:stop, sample] = cn
    planted.signal = planted.rng.poisson(50 * copies * planted.rng.lognormal(0, 0.2, (3000, 1)))
    result = gpucnv.run(planted.cohort(signal="depth"), tmp_path, caller="bayes")
    planted.assert_calls(result, events)
    np.testing.assert_allclose(result.calls["amplitude_median"][1:], np.log2([0.5, 1.5]), atol=0.07)
    assert result.calls["amplitude_high"][0] < -4


def test_the_papers_form_from_the_command_line(tmp_path, command):
    planted = Planted(samples=2, chromosomes={"1": 120}).plant(40, 60, [0], 1)
    store, out = planted.cohort(store=tmp_path / "cohort.zarr").path, tmp_path / "out"
    short = [
        "bayes.window=127",
        "bayes.sweeps=220",
        "bayes.warmup=20",
        "refine.sweeps=220",
        "refine.warmup=20",
    ]
    command("run", store, "-o", out, "--paper", "zhang", "--seed", 7, *(f"--set={each}" for each in short))
    result = gpucnv.load(out)
    assert (0, 40, 60, 1) in planted.events(result)
    used = result.record["parameters"]
    assert (used["caller"]["evidence"], used["caller"]["seed"]) == ("newton_raftery", 7)
    assert (used["refine"]["amplitude_sd"], used["refine"]["seed"]) == (100, 7)


def test_refining_keeps_the_rows_and_finds_the_true_ends(tmp_path):
    planted = cohort_of_32().plant(100, 120, [0, 1, 2], 1).plant(500, 1300, [3], 3).plant(0, 10, [4], 1)
    planted.plant(200, 260, [5], 1).plant(220, 230, [5], 0).plant(1490, 1500, [6], 3).plant(300, 400, [7], 1)
    planted.signal[225:228, 5] += [2, -2, 1.5]
    planted.signal[123, 2] -= 3
    given = [(0, 104, 117, 1), (1, 60, 150, 1), (2, 100, 120, 1), (3, 510, 1280, 3), (4, 0, 10, 1)]
    given += [(5, 200, 260, 1), (5, 220, 230, 0), (6, 1490, 1500, 3), (7, 380, 390, 1), (8, 700, 720, 1)]
    calls = planted.listed(given)
    plain, result = (
        planted.call(tmp_path / str(refine), calls=calls, refine=refine) for refine in (False, True)
    )
    pd.testing.assert_frame_equal(result.calls.drop(columns=list(REFINED)), plain.calls)

    true = [(100, 120)] * 3 + [(500, 1300), (0, 10), (200, 260), (220, 230), (1490, 1500), (300, 400)]
    expected = np.array([sharp(*each) for each in true])
    expected[7, -1] = expected[7, -2]  # Nothing says how far a chromosome goes on.
    real, false = result.calls[:-1], result.calls.iloc[-1]
    np.testing.assert_array_equal(real[INTERVALS].astype(int), expected)
    amplitudes = [-0.55] * 3 + [0.35, -0.55, -0.55, -4.05, 0.35, -0.55]
    np.testing.assert_allclose(real["amplitude_median"], amplitudes, rtol=0.15)
    assert real["converged"].all() and real["log_bayes_factor"].min() > 20 and false["log_bayes_factor"] < 0


@pytest.mark.parametrize(
    "pieces",
    [[(100, 130), (106, 124)], [(97, 127), (103, 133)], [(100, 113), (117, 130)], [(100, 115), (115, 130)]],
)
def test_pieces_of_one_cnv_all_get_its_ends(shared_out, pieces):
    planted = cohort_of_32().plant(100, 130, [0], 1).plant(134, 150, [0], 1)
    calls = planted.listed([(0, *each, 1) for each in [*pieces, (134, 150)]])
    refined = planted.call(shared_out, calls=calls, refine=True).calls
    assert refined[INTERVALS].to_numpy().tolist() == [sharp(100, 130), sharp(100, 130), sharp(134, 150)]


def test_a_call_keeps_its_direction(tmp_path):
    planted = cohort_of_32().plant(100, 110, [0], 3).plant(113, 140, [0, 1], 1)
    calls = planted.listed([(0, 100, 110, 3), (1, 113, 140, 3)])
    beside_a_loss, mistaken = (
        row for _, row in planted.call(tmp_path, calls=calls, refine=True).calls.iterrows()
    )
    assert beside_a_loss["amplitude_low"] < 0.35 < beside_a_loss["amplitude_high"] < 0.7
    assert beside_a_loss["end_low"] <= 110 * SPACING <= beside_a_loss["end_high"] < 120 * SPACING
    assert mistaken["log_bayes_factor"] < 0 < mistaken["amplitude_median"]


def test_amplifications_four_probes_apart_stay_apart(data, tmp_path):
    calls = gpucnv.run(data / "glioblastoma/GBM29_chr7.tsv.gz", tmp_path, caller="bayes").calls
    assert calls["probes"][calls["log2"] > 2].tolist() == [4, 7, 10]


def test_an_end_beyond_reach_is_not_made_up(tmp_path):
    planted = cohort_of_32().plant(100, 1200, [0], 1)
    result = planted.call(tmp_path, calls=planted.listed([(0, 100, 300, 1)]), refine=True)
    for row in (result.calls.iloc[0], result.loci.iloc[0]):
        assert row[INTERVALS[:3]].tolist() == sharp(100, 1200)[:3] and row[INTERVALS[3:]].isna().all()
    assert result.record["sampled"]["end_out_of_reach"] == 1
    assert "CIPOS" not in next(pysam.VariantFile(tmp_path / "genotypes.vcf.gz")).info


def test_calls_without_signal_pass_through_marked_and_counted(tmp_path):
    planted = cohort_of_32().plant(100, 120, [0], 1)
    planted.signal[400:410, 1] = np.nan
    odd = [("stranger", "1", 5000, 9000, 1), ("s2", "1", 5100, 5200, 1), ("s2", "9", 1, 9000, 3)]
    calls = planted.listed([(0, 100, 120, 1), (1, 400, 410, 1)])
    calls = pd.concat([calls, pd.DataFrame(odd, columns=calls.columns)])
    result = planted.call(tmp_path, calls=calls, refine=True)
    assert result.calls["filter"].tolist() == ["PASS", "PASS", "no_probes", "unknown_sample", "no_probes"]
    assert result.calls[list(REFINED)].notna().sum(axis=1).tolist() == [len(REFINED), 0, 0, 0, 0]
    assert result.record["sampled"] == {
        "converged": 1,
        "not_converged": 0,
        "end_out_of_reach": 0,
        "unrefined": 4,
    }
    written = pd.read_csv(tmp_path / "calls.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert (
        written[["start_median", "converged"]].to_numpy().tolist()
        == [["100999", "True"]] + [["NA", "NA"]] * 4
    )

    for some in (calls[1:2], calls[2:]):
        converged = planted.call(tmp_path, calls=some, refine=True).calls["converged"]
        assert converged.isna().tolist() == [True] * len(some)
    with pytest.raises(GpucnvError, match="--refine needs the signal"):
        gpucnv.run(out=tmp_path, calls=calls, refine=True)


def test_short_chains_are_flagged_and_noted(tmp_path):
    result = cohort_of_32().plant(100, 120, [0], 1).call(tmp_path, refine=Refine(sweeps=10, warmup=0))
    assert result.calls["converged"].tolist() == [False]
    assert any("have not converged" in note for note in result.record["notes"])


def test_refining_does_not_depend_on_the_samples_order(tmp_path):
    planted = cohort_of_32(noise=0.2).plant(100, 110, range(10), 1).plant(2000, 2030, [20], 3)
    forward = planted.call(tmp_path / "forward", refine=True)
    planted.signal, planted.names = planted.signal[:, ::-1], planted.names[::-1]
    backward = planted.call(tmp_path / "backward", refine=True)
    one, other = (
        each.calls.sort_values("sample", ignore_index=True)[list(REFINED)] for each in (forward, backward)
    )
    assert one["amplitude_median"].count() >= 10
    pd.testing.assert_frame_equal(one, other, atol=0.02, rtol=0)
    pd.testing.assert_frame_equal(forward.loci[INTERVALS], backward.loci[INTERVALS])


def test_refined_intervals_are_calibrated(tmp_path):
    planted = Planted(samples=100, chromosomes={"1": 4000}, noise=0.15)
    first = planted.rng.integers(0, 120, (12, 100)) + 300 * np.arange(12)[:, None] + 50 * (np.arange(100) % 4)
    width, cn = planted.rng.integers(4, 25, first.shape), planted.rng.choice([1, 3], first.shape)
    events = sorted(zip(np.tile(np.arange(100), 12), first.flat, (first + width).flat, cn.flat, strict=True))
    for sample, *place, copies in events:
        planted.plant(*place, [sample], copies)
    truth = planted.listed(events).eval("amplitude = 0.35 - 0.9 * (cn == 1)")
    moved = planted.listed([(sample, low + 2, high + 3, copies) for sample, low, high, copies in events])
    covered = coverage(planted.call(tmp_path, calls=moved, refine=True).calls, truth, [*PLACE, "amplitude"])
    assert covered.min() >= 0.93 and covered["amplitude"] <= 0.97


def test_spiked_cnvs_are_covered_and_pooling_halves_the_error(data, tmp_path):
    real = gpucnv.read(data / "illumina-chr21/log2.tsv.gz")
    spiked = gpucnv.simulate(tmp_path / "spiked", into=real, seed=1)
    result = gpucnv.run(spiked.cohort, tmp_path / "out", refine=True)
    truth = spiked.truth.assign(amplitude=true_amplitudes(spiked.truth, spiked.cohort, real))
    calls, loci, true, carriers = pooled_beside_single(
        result, truth[truth["sample"].isin(passed(result))], real
    )
    assert len(calls) > 500 and coverage(calls, true, [*PLACE, "amplitude"]).min() >= 0.9
    assert coverage(loci, true, PLACE)[PLACE].min() >= 0.93
    single, pooled = (end_errors(each, true, real)[carriers >= 10].mean() for each in (calls, loci))
    assert pooled <= single / 2


@pytest.mark.slow
def test_intervals_widen_as_reads_are_thinned(data, tmp_path):
    refined = thinned_deletion(data, [1, 0.3, 0.3, 0.3, 0.1, 0.1, 0.1], tmp_path, seed=0)
    widths = refined.groupby("share", sort=False)[["ends", "amplitude"]].mean()
    assert (
        refined["log_bayes_factor"][0] > 10
        and refined["amplitude_low"][0] < -0.8 < refined["amplitude_high"][0]
    )
    assert (widths.diff()[1:] > 0).all(axis=None)


def test_the_pooled_sum_is_that_of_every_pair_of_ends():
    support, edge = np.random.default_rng(0).normal(0, 2, (1, 9)), np.arange(10)[None]
    pairs = np.array(
        [(start, stop) for start, stop in combinations(range(10), 2) if start <= 5 and stop >= 3]
    )
    chance = np.exp([support[0, start:stop].sum() for start, stop in pairs])
    expected = [np.bincount(end, chance, 10)[None] / chance.sum() for end in pairs.T]
    np.testing.assert_allclose(end_chances(support, edge <= 5, edge >= 3), expected)


@pytest.mark.parametrize(
    "options", [{}, {"caller": "cbs", "waves": "none"}, {"caller": "cbs", "genotyper": "mixture"}]
)
def test_pooled_ends_reach_the_table_and_the_vcf(tmp_path, options):
    planted = cohort_of_32(noise=0.12).plant(100, 112, range(20), 1).plant(50, 400, [30], 1)
    planted.signal += planted.rng.normal(0, 0.05, (3000, 1))
    result = planted.call(tmp_path, **options)
    at = result.loci["carriers"].idxmax()
    locus = result.loci.loc[at]
    assert locus[INTERVALS].tolist() == sharp(100, 112)
    record = list(pysam.VariantFile(tmp_path / "genotypes.vcf.gz"))[at]
    assert (record.pos, record.stop) == (locus["start_median"], locus["end_median"])
    assert (record.info["CIPOS"], record.info["CIEND"]) == ((1 - SPACING, 0), (0, SPACING - 1))


def test_given_loci_keep_their_ends_and_the_vcfs_intervals_span_them(tmp_path):
    planted = cohort_of_32().plant(100, 120, range(10), 1)
    (tmp_path / "loci.bed").write_text("1\t95500\t115500\n1\t700000\t720000\n1\t900100\t900200\n")
    result = planted.call(tmp_path / "out", regions=tmp_path / "loci.bed")
    assert result.loci.loc[0, ["start", "end", *INTERVALS]].tolist() == [95_500, 115_500, *sharp(100, 120)]
    assert result.loci.loc[1:, INTERVALS].isna().all(axis=None)
    record = next(pysam.VariantFile(tmp_path / "out/genotypes.vcf.gz"))
    assert (record.info["CIPOS"], record.info["CIEND"]) == ((0, 5499), (0, 5499))
