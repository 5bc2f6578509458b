"""Runs on public data, with no parameter set for any of it."""

import numpy as np
import pandas as pd
import pytest
from scoring import (
    against_the_rest,
    changed_by_failed_samples,
    hapmap_genotypes,
    region_measures,
    score_spiked,
)

import gpucnv

REPORTS = True


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"chrom": str})


def overlapping(events, chrom, start, end):
    return events[(events["chrom"] == chrom) & (events["start"] < end) & (events["end"] >= start)]


def right_genotypes(result, truth_file, name):
    """How many of HapMap 3's genotypes at a locus are right, and how many it has."""
    truth = table(truth_file).set_index("cnp_id").loc[name]
    (locus,) = overlapping(result.loci, *truth[["chrom", "start", "end"]])["locus"]
    known = truth.iloc[4:].dropna()
    found = result.genotypes([locus], list(known.index)).iloc[0]
    return int((found == known).sum()), len(known)


@pytest.fixture(scope="module")
def hapmap(data, tmp_path_factory):
    folder = data / "hapmap-illumina"
    sheet = table(folder / "samples.tsv")
    out = tmp_path_factory.mktemp("hapmap")
    return gpucnv.run(folder, out, samples=sheet.drop(columns="sex")), sheet


def test_hapmap_genotypes(data, hapmap):
    assert right_genotypes(hapmap[0], data / "hapmap-illumina/truth.tsv", "HM3_CNP_850") == (69, 69)


def test_hapmap_sex_is_inferred_and_makes_no_call(hapmap):
    result, sheet = hapmap
    assert result.samples["sex"].tolist() == sheet["sex"].tolist()
    on_sex_chromosomes = result.calls[result.calls["chrom"].isin(["X", "Y"])]
    assert on_sex_chromosomes["probes"].max() < 30
    females = sheet["sample"][sheet["sex"] == "F"]
    assert not on_sex_chromosomes.query("chrom == 'Y'")["sample"].isin(females).any()


def test_hapmap_calls_recur_in_repeat_scans(hapmap):
    result, sheet = hapmap
    calls = result.calls.query("chrom in ['21', '22']").merge(sheet[["sample", "individual"]])
    twice = sheet["individual"][sheet["individual"].duplicated()]
    recurs = []
    for call in calls[calls["individual"].isin(twice) & (calls["probes"] >= 3)].itertuples():
        other = calls[(calls["individual"] == call.individual) & (calls["sample"] != call.sample)]
        recurs.append(call.type in overlapping(other, call.chrom, call.start, call.end)["type"].tolist())
    assert len(recurs) >= 20 and not (result.calls["cell_fraction"] < 1).any()
    assert sum(recurs) >= 0.8 * len(recurs)


def test_a_second_platform_gives_the_same_locus(data, tmp_path):
    result = gpucnv.run(data / "hapmap-affy/log2.tsv.gz", tmp_path)
    assert right_genotypes(result, data / "hapmap-affy/truth.tsv", "HM3_CNP_850") == (42, 42)


@pytest.mark.slow
def test_a_common_deletion_across_plates(data, tmp_path):
    folder = data / "hapmap-268"
    result = gpucnv.run(folder / "log2.tsv.gz", tmp_path, samples=folder / "samples.tsv")
    right, known = right_genotypes(result, folder / "truth.tsv", "HM3_CNP_835")
    assert known == 247 and right >= 243


def test_penncnvs_trio(data, tmp_path):
    folder, names = data / "illumina-trio", ["father", "mother", "offspring"]
    result = gpucnv.run([folder / f"{name}.txt.gz" for name in names], tmp_path)
    sample = dict(zip(names, result.samples["sample"], strict=True))
    documented = table(folder / "penncnv-calls.tsv").query("n_probes >= 8")
    documented = documented.assign(
        sample=documented["sample"].map(sample), start=documented["start"] - 1, type="loss"
    )
    comparison = gpucnv.compare(result, documented)
    assert (comparison.events.matched, comparison.cn_agreement) == (7, 1)
    assert len(result.calls) <= 30
    assert result.samples["sex"].tolist() == ["M", "F", "M"]


def karyotypes(data):
    truth = table(data / "coriell-bac/truth.tsv").query("n_probes >= 9")
    cn = truth["status"].map({"Trisomy": 3, "Monosomy": 1})
    return truth.assign(cn=cn, type=cn.map({3: "gain", 1: "loss"}), start=(truth["start"] - 1).clip(0))


def test_coriell_karyotypes(data, tmp_path):
    result = gpucnv.run(data / "coriell-bac/log2.tsv.gz", tmp_path)
    calls, truth = result.calls, karyotypes(data)
    comparison = gpucnv.compare(result, truth)
    assert (len(truth), comparison.events.matched, comparison.cn_agreement) == (20, 20, 1)
    for event in truth.itertuples():
        assert (
            len(overlapping(calls[calls["sample"] == event.sample], event.chrom, event.start, event.end)) == 1
        )
    assert set(calls["cell_fraction"].dropna()) == {1}
    assert (calls["chrom"] != "23").sum() <= 20 + 10
    assert (calls.query("chrom == '23'")["probes"] < 10).all()


@pytest.fixture(scope="module")
def chr21(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chr21")
    cohort = gpucnv.read(data / "illumina-chr21", store=folder / "cohort.zarr")
    return cohort, gpucnv.run(cohort, folder / "out")


def test_noisy_and_mixed_samples_are_flagged(chr21):
    samples = chr21[1].samples
    reasons = samples.set_index("sample")["reason"].dropna()
    assert {reasons[f"SAMPLE_{number}"] for number in (40, 42, 48, 62, 74, 88, 117)} == {"noisy"}
    assert reasons["SAMPLE_89"] == reasons["SAMPLE_98"] == "baf_mixture"
    assert len(reasons) <= 15
    assert not (chr21[1].calls["cell_fraction"] < 1).any()


def test_snps_under_single_probes_are_not_cnvs(chr21):
    assert len(chr21[1].calls) < 100


@pytest.mark.parametrize(("max_carriers", "least_f1"), [(None, 0.90), (1, 0.92)])
def test_spiked_cnvs(chr21, no_report, tmp_path, max_carriers, least_f1):
    cohort, unspiked = chr21
    events = []
    for seed in (11, 12, 13):
        spiked = gpucnv.simulate(tmp_path / "spiked", into=cohort, seed=seed, max_carriers=max_carriers)
        events.append(score_spiked(spiked, gpucnv.run(spiked.cohort, tmp_path / "out"), unspiked).events)
    assert (
        2 * sum(each.matched for each in events) / sum(each.called + each.true for each in events) >= least_f1
    )


@pytest.mark.slow
def test_failed_samples_change_hardly_any_of_the_others_calls(chr21, tmp_path):
    spiked = gpucnv.simulate(tmp_path / "spiked", into=chr21[0], seed=11)
    whole = gpucnv.run(spiked.cohort, tmp_path / "out")
    assert changed_by_failed_samples(whole, tmp_path) <= 0.02
    _, copies = against_the_rest(whole, 0, tmp_path)
    assert len(copies) >= 5 and (copies["alone"] == copies["in_cohort"]).all()


def test_a_trisomy_in_three_cells_of_ten_among_real_waves(data, tmp_path):
    trio = gpucnv.read(data / "illumina-trio")
    signal, baf, rows = trio.signal[:], trio.baf[:], trio.rows("20")
    signal[rows, 0] += np.log2(0.7 + 0.3 * 2**0.33)
    own = baf[rows, 0]
    own += (np.abs(own - 0.5) < 0.25) * np.random.default_rng(0).choice([-0.065, 0.065], len(own))
    cohort = gpucnv.from_arrays(signal, baf=baf, chrom=trio.probe_table()["chrom"], pos=trio.end[:])
    (call,) = gpucnv.run(cohort, tmp_path).calls.query("cell_fraction < 1").itertuples()
    assert (call.sample, call.chrom, call.cn, call.probes) == ("sample1", "20", 3, len(own))
    assert call.cell_fraction == pytest.approx(0.3, abs=0.07)


def test_low_coverage_genomes(data, tmp_path):
    found, truth = hapmap_genotypes(data / "depth-genomes", tmp_path)
    right, diploid = (found == truth).drop("HM3_CNP_29"), (truth == 2).drop("HM3_CNP_29")
    assert (right & ~diploid).sum().sum() >= 19 and (right & diploid).sum().sum() >= 112
    assert found.loc["HM3_CNP_19"].tolist() == [2, 0, 0, 0, 0]


def test_exomes(data, tmp_path):
    found, truth = hapmap_genotypes(data / "depth-exomes", tmp_path)
    assert (found == truth).loc[["HM3_CNP_849", "HM3_CNP_850"]].sum().sum() >= 42
    # Everyone's reads show one copy more than the published genotype.
    assert set((found - truth).loc["HM3_CNP_848"].dropna()) == {1}


@pytest.mark.parametrize(
    "methods",
    [{"caller": caller} for caller in ("cnvfinder", "cnvmix", "mgvd", "cbs")]
    + [{"caller": "cbs", "waves": waves} for waves in ("loess", "none")],
    ids=str,
)
@pytest.mark.slow
def test_no_published_method_erases_a_karyotype(data, shared_out, methods):
    result = gpucnv.run(data / "coriell-bac/log2.tsv.gz", shared_out, **methods)
    assert gpucnv.compare(result, karyotypes(data)).events.matched == 20


def test_cbs_and_mixtures_give_hapmaps_genotypes(data, tmp_path):
    folder = data / "hapmap-illumina"
    result = gpucnv.run(folder / "log2.tsv.gz", tmp_path, caller="cbs", genotyper="mixture")
    assert right_genotypes(result, folder / "truth.tsv", "HM3_CNP_850") == (69, 69)


@pytest.mark.parametrize("platform", ["affymetrix", "agilent", "nimblegen"])
@pytest.mark.slow
def test_loess_flattens_real_waves(data, tmp_path, platform):
    result = gpucnv.run(data / f"waves-chr15/{platform}.tsv.gz", tmp_path, waves="loess", until="correct")
    signal = result.signal("15")
    before, after = (
        values.iloc[:, 0].groupby(values.index // 500).median().std()
        for values in (signal.raw, signal.corrected)
    )
    assert after < 0.5 * before


@pytest.fixture(scope="module")
def hapmap3(data, tmp_path_factory):
    source = data / "hapmap3-genotypes"
    files = {"calls": source / "genotypes.tsv.gz", "samples": source / "pedigree.tsv"}
    return gpucnv.run(out=tmp_path_factory.mktemp("hapmap3"), one_based=True, **files)


def test_hapmap3_is_inherited_and_in_equilibrium_within_populations(hapmap3):
    loci = hapmap3.loci
    assert loci["offspring"].sum() == 20_440 and hapmap3.genotypes().isna().sum().sum() == 7986
    assert (loci["inherited_share"] * loci["offspring"]).sum() / 20_440 == pytest.approx(0.988, abs=0.0005)
    assert (loci["hwe_p"].dropna() < 0.001).mean() < 0.03
    assert hapmap3.populations["population"].nunique() == 11


def test_hapmap3_populations_part_on_two_components(hapmap3):
    scores = gpucnv.pca(hapmap3, components=2).scores.replace({"population": {"JPT": "CHB"}})
    scores = scores[scores["population"].isin(["CEU", "YRI", "CHB"])]
    centroids = scores.groupby("population")[["PC1", "PC2"]].mean()
    distance = np.linalg.norm(scores[["PC1", "PC2"]].to_numpy()[:, None] - centroids.to_numpy(), axis=2)
    assert (centroids.index[distance.argmin(axis=1)] == scores["population"]).mean() >= 0.99


@pytest.mark.parametrize("source", ["GW", "HD"])
def test_cover_halves_discordance_with_sequencing(data, no_report, tmp_path, source):
    rules = (gpucnv.methods.Cover(samples=1, percentile=percentile) for percentile in (0, 60))
    unfiltered, confident = (
        region_measures(data, source, rule, tmp_path)["value"]["discordance"] for rule in rules
    )
    assert confident <= unfiltered / 2


@pytest.mark.slow
def test_plates_are_genotyped_at_given_loci_without_flanks(data, tmp_path):
    source = data / "plates-6038"
    options = {"samples": source / "samples.tsv", "regions": source / "regions.tsv", "one_based": True}
    loci = gpucnv.run(source / "log2.tsv.gz", tmp_path, **options).loci.set_index("name")
    # Model-labelled, by a plate-aware mixture.
    counts = {"CNP_014": [937, 2890, 2211], "CNP_022": [96, 1297, 4645], "CNP_121": [6, 331, 5701]}
    for name, expected in counts.items():
        assert loci.loc[name, ["cn0", "cn1", "cn2"]].tolist() == pytest.approx(expected, rel=0.05, abs=3)
        assert loci.loc[name, ["hwe_p", "batch_p"]].min() > 0.001
    # This locus holds most of the probes, and centring each sample on them would take its gains away.
    assert loci["cn3"]["CNP_147"] > 200


def test_cattle_keep_their_29_autosomes(data, tmp_path):
    result = gpucnv.run(out=tmp_path, calls=data / "calls-cattle/penncnv.rawcnv.gz")
    assert result.loci["chrom"].unique().tolist() == [f"chr{number}" for number in range(1, 30)]
    assert len(result.calls) == 5221 and set(result.loci["called"]) == {len(result.samples)}


def test_other_tools_files_as_found(data, tmp_path):
    calls = gpucnv.run(out=tmp_path, calls=data / "formats/quantisnp.cnv").calls
    assert len(calls) == 132 and calls.loc[0, ["start", "end", "cn", "score"]].tolist() == [
        25598275,
        25638253,
        3,
        4.05203,
    ]
    segments = pd.read_csv(data / "formats/segments.seg.gz", sep="\t")
    calls = gpucnv.run(out=tmp_path, calls=data / "formats/segments.seg.gz").calls
    assert len(calls) == (segments["seg.mean"].abs() >= 0.2).sum()


def test_penncnvs_calls_name_the_trio_by_file_and_have_one_new_cnv(data, tmp_path):
    source, names = data / "illumina-trio", ["99HI0698C", "99HI0697A", "99HI0700A"]
    sheet = pd.DataFrame(
        {"sample": names, "father": [None, None, names[0]], "mother": [None, None, names[1]]}
    )
    files = [source / f"{role}.txt.gz" for role in ("father", "mother", "offspring")]
    calls = gpucnv.run(
        files, tmp_path, calls=source / "penncnv-calls.tsv", samples=sheet, one_based=True
    ).calls
    assert calls["inheritance"][calls["sample"] == names[2]].tolist() == ["de_novo"] + ["inherited"] * 3
