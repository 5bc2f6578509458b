"""The default run on cohorts that each hold one trap."""

import numpy as np
import pandas as pd
import pytest
from planted import Planted

import gpucnv
from gpucnv.errors import GpucnvError
from gpucnv.methods import CohortWaves

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("n", [1, 2, 3, 10])
def test_small_cohorts(tmp_path, n):
    planted = Planted(n).plant(200, 220, 0, 1).plant(2000, 2060, n - 1, 3).plant(900, 910, 0, 0)
    planted.signal += planted.rng.normal(0, 0.05, (3000, 1))
    planted.assert_calls(planted.run(tmp_path), [(0, 200, 220, 1), (0, 900, 910, 0), (n - 1, 2000, 2060, 3)])


def test_a_cnv_that_a_whole_family_shares(tmp_path):
    planted = Planted(3).plant(200, 230, slice(None), 1)
    planted.signal += planted.rng.normal(0, 0.07, (3000, 1))
    planted.assert_calls(planted.run(tmp_path), [(sample, 200, 230, 1) for sample in range(3)])


def test_awkward_probes_and_samples(tmp_path):
    planted = Planted(10, {"1": 1500, "2": 1, "3": 1500, "4": 1, "MT": 20}).plant(100, 130, 3, 1)
    planted.signal[110] = planted.signal[500:700] = planted.signal[:, 0] = np.nan
    planted.signal[115] = planted.signal[800:820] = 0.25
    planted.signal[:, 1] = 0
    planted.signal[-20:, 5] += 2
    result = planted.run(tmp_path)
    planted.assert_calls(result, [(3, 100, 130, 1)])
    assert result.calls["probes"].item() == 29
    assert result.samples["reason"].tolist()[:2] == ["no_signal"] * 2
    assert result.genotypes().iloc[0].tolist() == [pd.NA, pd.NA, 2, 1, *[2] * 6]


@pytest.mark.parametrize("probes", [2, 30])
def test_a_cohort_without_cnvs_gives_empty_tables(tmp_path, probes):
    result = Planted(4, {"1": probes}).run(tmp_path)
    assert result.calls.empty and result.loci.empty and result.genotypes().shape == (0, 4)


def test_a_cohort_without_signal_is_refused(tmp_path):
    with pytest.raises(GpucnvError, match="No sample has any signal"):
        Planted(3, noise=0).run(tmp_path)


def test_a_whole_chromosome_is_one_call_across_tiles_and_gaps(tmp_path):
    planted = Planted(8, {"1": 3000, "2": 6000, "3": 8000}).plant(3000, 9000, 2, 3)
    planted.pos[6000:9000] += 5_000_000
    planted.signal[5000:5003, 2] = 0
    planted.assert_calls(planted.run(tmp_path), [(2, 3000, 9000, 3)])


def test_a_gap_ends_a_call_whose_sides_differ(tmp_path):
    planted = Planted().plant(480, 500, 0, 1).plant(500, 520, 0, 0).plant(480, 500, 1, 3)
    planted.pos[500:1500] += 5_000_000
    planted.assert_calls(
        planted.run(tmp_path), [(0, 480, 500, 1), (0, 500, 520, 0), (1, 480, 500, 3)], slack=1
    )


def test_one_wild_probe_is_no_call_however_often_it_is_repeated(tmp_path):
    planted = Planted()
    planted.signal[100, 0] = -5
    planted.pos[700:706] = planted.pos[700]
    planted.plant(700, 706, 1, 1)
    assert planted.run(tmp_path).calls.empty


@pytest.mark.parametrize("frequency", [0.1, 0.3, 0.6, 0.85])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.slow
def test_the_median_is_not_two_copies(tmp_path, frequency, sign):
    planted = Planted(96)
    copies = 2 + sign * planted.rng.binomial(2, frequency, 96)
    result = planted.plant(600, 612, slice(None), copies).run(tmp_path)
    assert result.loci[["start", "end"]].to_numpy().tolist() == [[600_999, 612_000]]
    assert (result.genotypes().iloc[0] == copies).mean() >= 0.97


def test_a_samples_own_longer_event_wins(tmp_path):
    planted = Planted(96).plant(600, 610, slice(1, 20), 1).plant(550, 700, 0, 1)
    result = planted.run(tmp_path)
    planted.assert_calls(result, [(0, 550, 700, 1), *((sample, 600, 610, 1) for sample in range(1, 20))])
    assert result.genotypes()["s0"].tolist() == [1, 1]


def test_zero_copies_within_a_deletion_is_a_call_of_its_own(tmp_path):
    planted = Planted().plant(500, 700, 0, 1)
    planted.signal[600:615, 0] -= 3
    planted.assert_calls(planted.run(tmp_path), [(0, 500, 700, 1), (0, 600, 615, 0)])


def test_a_weak_cnv_is_found_by_its_many_carriers(tmp_path):
    def carriers_found(planted):
        return sum(sample < 30 for sample, *_ in planted.events(planted.run(tmp_path)))

    together, apart = Planted(96, noise=0.17).plant(600, 604, slice(30), 3), Planted(96, noise=0.17)
    for sample in range(30):
        apart.plant(100 * sample, 100 * sample + 4, sample, 3)
    assert carriers_found(together) >= 26
    assert carriers_found(apart) <= 15


def test_a_shifted_plate_is_not_a_gain(tmp_path):
    planted = Planted(96, noise=0.06).plant(600, 610, [3, 40, 70, 90], 1)
    planted.signal[600:610, 64:] += 0.15
    sheet = pd.DataFrame({"sample": planted.names, "batch": np.arange(96) // 32})
    planted.assert_calls(
        planted.run(tmp_path, samples=sheet), [(sample, 600, 610, 1) for sample in (3, 40, 70, 90)]
    )


def test_a_noisy_sample_is_called_but_shapes_nothing(tmp_path):
    planted = Planted().plant(100, 130, [0, 1], 1).plant(900, 1200, 0, 1)
    planted.signal[:, 0] += planted.rng.normal(0, 0.3, 3000)
    result = planted.run(tmp_path)
    assert result.samples["reason"].dropna().to_dict() == {0: "noisy"}
    assert result.calls["filter"].tolist() == ["failed_sample", "failed_sample", "PASS"]
    assert result.calls["locus"].isna().tolist() == [False, True, False]
    assert result.loci["carriers"].tolist() == [1]


@pytest.mark.parametrize("frequency", [0.3, 0.45, 0.7])
@pytest.mark.slow
def test_a_common_deletion_on_x(tmp_path, frequency):
    planted, ploidy = Planted(256, {"1": 2000, "X": 600}), np.repeat([1, 2], 128)
    copies = ploidy - planted.rng.binomial(ploidy, frequency)
    planted.plant(2000, 2300, slice(None), ploidy).plant(2310, 2600, slice(None), ploidy)
    result = planted.plant(2300, 2310, slice(None), copies).run(tmp_path)
    assert result.genotypes().to_numpy(int).tolist() == [copies.tolist()]


def test_autosomal_probes_that_also_match_y_make_no_calls(tmp_path):
    planted = Planted(96, {"1": 2000, "X": 600}).plant(500, 510, slice(40), 3).plant(2000, 2600, slice(40), 1)
    assert planted.run(tmp_path).calls.empty


def test_depth_with_uneven_targets_and_libraries(tmp_path):
    planted = Planted(96)
    copies = np.full(planted.signal.shape, 2)
    copies[300:315] = 2 - planted.rng.binomial(2, 0.7, 96)
    copies[2000:2020, 5] = 3
    capture = planted.rng.lognormal(np.log(100), 0.6, (3000, 1))
    capture[1000:1050] = 0
    planted.signal = planted.rng.poisson(capture * planted.rng.uniform(0.5, 2, 96) * copies / 2).astype(float)
    np.testing.assert_array_equal(planted.run(tmp_path).genotypes().to_numpy(int), copies[[300, 2000]])


def exome(planted, copies):
    """Counts on targets that differ widely in depth."""
    capture = planted.rng.lognormal(np.log(200), 1, (len(copies), 1)) * planted.rng.uniform(
        0.6, 1.5, copies.shape[1]
    )
    return planted.rng.poisson(capture * copies / 2 * planted.rng.gamma(100, 0.01, copies.shape)).astype(
        float
    )


def test_common_duplications_in_exomes_leave_most_people_at_two_copies(tmp_path):
    planted = Planted(32)
    copies, firsts = np.full(planted.signal.shape, 2), list(range(100, 2900, 350))
    for first in firsts:
        copies[first : first + 10] += planted.rng.binomial(2, 0.15, 32)
    planted.signal = exome(planted, copies)
    assert (planted.run(tmp_path).genotypes().to_numpy(int) == copies[firsts]).mean() > 0.98


def test_depth_that_is_mostly_empty_bins(tmp_path):
    planted = Planted()
    copies = np.full(planted.signal.shape, 2)
    copies[600:690, 3] = 1
    planted.signal = exome(planted, copies) * (np.arange(3000) % 3 == 0)[:, None]
    planted.assert_calls(planted.run(tmp_path), [(3, 600, 690, 1)], slack=3)


@pytest.mark.parametrize(("probes", "stop"), [(100, 40), (1000, 350)])
def test_a_deletion_of_a_third_of_a_panel(tmp_path, probes, stop):
    planted = Planted(16, {"1": probes}, noise=0.08).plant(10, stop, 0, 1)
    planted.assert_calls(planted.run(tmp_path), [(0, 10, stop, 1)])


def test_a_gain_beside_a_loss(tmp_path):
    planted = Planted(noise=0.04).plant(500, 550, 0, 3).plant(550, 600, 0, 1)
    planted.assert_calls(planted.run(tmp_path), [(0, 500, 550, 3), (0, 550, 600, 1)])


def test_an_amplification_in_one_noisy_sample_has_the_highest_copy_number(tmp_path):
    planted = Planted(1, noise=0.5)
    planted.signal[300:310] += 4.5
    planted.assert_calls(planted.run(tmp_path), [(0, 300, 310, 6)])


def test_common_loci_that_half_overlap(tmp_path):
    planted = Planted(96).plant(600, 640, slice(24), 1).plant(620, 660, slice(30, 54), 3)
    expected = [(sample, 600, 640, 1) for sample in range(24)] + [
        (sample, 620, 660, 3) for sample in range(30, 54)
    ]
    planted.assert_calls(planted.run(tmp_path), expected)


def test_a_trisomy_in_half_the_cohort(tmp_path):
    planted = Planted(32, dict.fromkeys("123456", 600), noise=0.12).plant(1200, 1800, slice(16), 3)
    planted.assert_calls(planted.run(tmp_path), [(sample, 1200, 1800, 3) for sample in range(16)])


def test_probes_spotted_three_times(tmp_path):
    planted, first_of_three = Planted().plant(300, 330, 0, 1), np.arange(3000) // 3 * 3
    planted.pos, planted.signal = planted.pos[first_of_three], planted.signal[first_of_three]
    planted.assert_calls(planted.run(tmp_path), [(0, 300, 328, 1)])


def test_depth_shows_that_a_cohort_is_all_female(tmp_path):
    planted = Planted(16, {"1": 2000, "X": 600, "Y": 100})
    planted.signal = exome(planted, 2 * np.outer(planted.chrom != "Y", np.ones(16)))
    assert (planted.run(tmp_path).samples["sex"] == "F").all()


def test_a_sample_given_twice_counts_once(tmp_path):
    planted = Planted(3).plant(100, 130, 0, 1)
    planted.signal[:, 1] = planted.signal[:, 0]
    result = planted.run(tmp_path)
    assert result.samples["reason"].dropna().to_dict() == {1: "duplicate"}
    planted.assert_calls(result, [(0, 100, 130, 1), (1, 100, 130, 1)])


def test_a_common_deletion_in_data_centred_on_each_probes_median(tmp_path):
    planted = Planted(96)
    copies = 2 - planted.rng.binomial(2, 0.5, 96)
    planted.plant(600, 612, slice(None), copies)
    planted.signal -= np.median(planted.signal, axis=1, keepdims=True)
    assert planted.run(tmp_path).genotypes().iloc[0].tolist() == copies.tolist()


def test_parameters_out_of_range_say_what_would_work():
    with pytest.raises(GpucnvError, match="Choose 0 to 10"):
        CohortWaves(factors=11)


def test_an_unknown_device_is_refused(tmp_path):
    with pytest.raises(GpucnvError, match="Choose auto, cpu or gpu"):
        gpucnv.run(Planted().cohort(), tmp_path, device="tpu")


@pytest.mark.slow
def test_a_deletion_beside_a_paralogue_keeps_its_three_clusters(tmp_path):
    planted = Planted(samples=300, chromosomes={"1": 1500}, noise=0.08)
    copies = planted.rng.binomial(2, 0.6, 300)
    planted.signal[700:712] += np.array([-0.5, -0.19, 0])[copies] + 0.12
    genotypes = planted.run(tmp_path).genotypes()
    assert len(genotypes) == 1 and (genotypes.iloc[0] == copies).mean() > 0.98


@pytest.mark.slow
def test_most_people_may_have_no_copy_above_a_high_background(tmp_path):
    planted = Planted(samples=200, chromosomes={"1": 3000}, noise=0.14)
    copies = np.repeat([0, 1, 2], [146, 49, 5])
    planted.signal[700:713] += np.array([-1.4, -0.45, 0])[copies] + (copies == 0) * planted.rng.normal(
        0, 0.1, 200
    )
    assert planted.run(tmp_path).genotypes().to_numpy().tolist() == [copies.tolist()]


def test_a_panels_largest_target_is_not_centred_away(tmp_path):
    planted = Planted(samples=60, chromosomes={"1": 70, "2": 10, "3": 10, "4": 10, "5": 10})
    planted.plant(0, 70, [0, 1, 2], 3).plant(0, 70, [3], 1).signal[:, 4] += 0.5
    planted.assert_calls(planted.run(tmp_path), [(0, 0, 70, 3), (1, 0, 70, 3), (2, 0, 70, 3), (3, 0, 70, 1)])


def test_read_depth_where_most_people_have_no_copy(tmp_path):
    rng = np.random.default_rng(0)
    copies = np.full((3000, 200), 2)
    copies[1000:1030] = np.repeat([0, 1, 2], [127, 69, 4])
    reads = rng.poisson(32 * copies * rng.lognormal(0, 0.1, copies.shape) * rng.lognormal(0, 0.12, (3000, 1)))
    cohort = gpucnv.from_arrays(
        reads, chrom="1", pos=1000 * np.arange(1, 3001), samples=list(map(str, range(200))), signal="depth"
    )
    assert gpucnv.run(cohort, tmp_path).genotypes().to_numpy().tolist() == [copies[1000].tolist()]


def test_overlapping_clones_count_as_a_sparse_array(tmp_path):
    planted = Planted(samples=120, noise=0.04, spacing=40_000)
    copies = planted.rng.binomial(2, 0.65, 120)
    planted.signal[700] += np.array([-2.3, -0.6, 0])[copies]
    cohort = gpucnv.from_arrays(
        planted.signal,
        chrom=planted.chrom,
        start=planted.pos,
        end=planted.pos + 150_000,
        samples=planted.names,
    )
    assert gpucnv.run(cohort, tmp_path).genotypes().to_numpy().tolist() == [copies.tolist()]
