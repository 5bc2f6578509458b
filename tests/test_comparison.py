import numpy as np
import pandas as pd
import pytest
from listed import calls_table, run_matrix

import gpucnv
from gpucnv.errors import GpucnvError
from gpucnv.genome.intervals import overlapping_pairs
from gpucnv.population.comparison import compare_calls

COLUMNS = ["sample", "chrom", "start", "end", "type", "cn"]


def table(*rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def crowded_events(rng, count):
    start, cn = rng.integers(0, 60, count), rng.choice([0, 1, 3, 4], count)
    return pd.DataFrame(
        {
            "sample": rng.choice(["a", "b"], count),
            "chrom": rng.choice(["1", "X"], count),
            "start": start,
            "end": start + rng.integers(1, 25, count),
            "type": np.where(cn < 2, "loss", "gain"),
            "cn": cn,
        }
    )


def naive_cover(events, probes=None):
    """The set of (sample, type, chrom, position) that each event covers."""
    probed = None if probes is None else set(zip(probes["chrom"], probes["start"], strict=True))
    return [
        {
            (event.sample, event.type, event.chrom, position)
            for position in range(event.start, event.end)
            if probed is None or (event.chrom, position) in probed
        }
        for event in events.itertuples()
    ]


def naive_match(called, true, overlap):
    pairs = sorted(
        (-len(a & b) / max(len(a), len(b), 1), i, j) for i, a in enumerate(called) for j, b in enumerate(true)
    )
    matches = {}
    for negative_share, i, j in pairs:
        if -negative_share >= overlap and i not in matches and j not in matches.values():
            matches[i] = j
    return matches


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("overlap", [0.1, 0.5])
@pytest.mark.parametrize("in_probes", [False, True])
def test_scores_agree_with_a_naive_count(seed, overlap, in_probes):
    rng = np.random.default_rng(seed)
    calls, truth = crowded_events(rng, 90), crowded_events(rng, 70)
    probes = crowded_events(rng, 50).drop_duplicates(["chrom", "start"]) if in_probes else None

    comparison = compare_calls(calls, truth, probes=probes, overlap=overlap)

    matches = naive_match(naive_cover(calls, probes), naive_cover(truth, probes), overlap)
    assert list(np.flatnonzero(comparison.call_matched)) == sorted(matches)
    assert list(np.flatnonzero(comparison.truth_matched)) == sorted(matches.values())
    assert comparison.events.f1 == pytest.approx(2 * len(matches) / 160)
    assert comparison.cn_agreement == np.mean([calls["cn"][i] == truth["cn"][j] for i, j in matches.items()])
    called, true = (set().union(*naive_cover(events)) for events in (calls, truth))
    assert comparison.bases.precision == len(called & true) / len(called)
    assert comparison.bases.recall == len(called & true) / len(true)


def test_overlapping_pairs_agree_with_trying_every_pair():
    rng = np.random.default_rng(0)
    group, start = rng.integers(0, 3, (2, 80)), rng.integers(0, 30, (2, 80))
    end = start + rng.integers(0, 8, (2, 80))
    shared = np.minimum.outer(*end) - np.maximum.outer(*start)

    found = overlapping_pairs(group[0], start[0], end[0], group[1], start[1], end[1])

    np.testing.assert_array_equal(found, np.nonzero(np.equal.outer(*group) & (shared > 0)))


def test_an_event_called_in_two_halves_matches_once():
    calls = table(("a", "1", 0, 50, "loss", 1), ("a", "1", 50, 100, "loss", 1))
    comparison = compare_calls(calls, table(("a", "1", 0, 100, "loss", 1)))
    assert (comparison.events.precision, comparison.events.recall, comparison.bases.f1) == (0.5, 1, 1)


def test_chromosome_spelling_does_not_matter():
    calls, truth = table(("a", "chr1", 0, 9, "gain", 3)), table(("a", 1, 0, 9, "gain", 3))
    probes = pd.DataFrame({"chrom": ["Chr1"], "start": [4]})
    assert compare_calls(calls, truth, probes=probes).events.f1 == 1


def test_23_is_the_cohorts_x():
    cohort = gpucnv.from_arrays([[-0.1], [0.1]], chrom=["chr1", "chrX"], pos=[5, 5], signal="log2")
    numbered, named = (
        table(("a", chrom, 0, 9, "loss", 1), ("a", "7", 0, 9, "loss", 1)) for chrom in ("23", "X")
    )
    for sides in ((numbered, named), (named, numbered)):
        comparison = gpucnv.compare(*sides, cohort=cohort)
        assert (comparison.events.matched, comparison.bases.f1) == (1, 1)


@pytest.mark.parametrize(("last", "matched"), [(23, 23), (29, 28)])
def test_without_a_cohort_23_is_x_in_a_human_set_alone(last, matched):
    numbered = table(*[("a", str(chrom), 0, 9, "loss", 1) for chrom in range(1, last + 1)])
    named = numbered.replace({"chrom": {"23": "chrX"}})
    assert gpucnv.compare(numbered, named).events.matched == matched
    assert gpucnv.compare(named, numbered).events.matched == matched


def test_unknown_copy_numbers_are_left_out_of_their_agreement():
    truth = table(("a", "1", 0, 9, "gain", 3), ("b", "1", 0, 9, "gain", 3))
    assert compare_calls(truth.assign(cn=pd.array([3, None], "Int8")), truth).cn_agreement == 1
    assert np.isnan(compare_calls(truth.drop(columns="cn"), truth).cn_agreement)


@pytest.mark.parametrize("probes", [None, pd.DataFrame({"chrom": ["1"], "start": [4]})])
def test_empty_tables(probes):
    event = table(("a", "1", 0, 9, "gain", 3))
    nothing_called = compare_calls(table(), event, probes=probes).table()
    assert list(nothing_called["f1"]) == [0, 0]
    assert nothing_called["precision"].isna().all()
    assert compare_calls(event, table(), probes=probes).events.precision == 0
    assert np.isnan(compare_calls(table(), table(), probes=probes).events.f1)


def test_bad_arguments_are_named():
    with pytest.raises(GpucnvError, match="truth table needs a column 'type'"):
        compare_calls(table(), table().drop(columns="type"))
    with pytest.raises(GpucnvError, match="overlap is 50"):
        compare_calls(table(), table(), overlap=50)


def test_regions_by_teos_rule():
    known = calls_table(
        *(
            (name, "chr1", start, start + 100, 1)
            for name, start in zip("aabb", (0, 1000, 2000, 3000), strict=True)
        )
    )
    # Inside one; over half of one and far beyond; a third of one; another sample's; and nowhere.
    ends = (10, 20), (1050, 1900), (2070, 2200), (3000, 3100), (7000, 7100)
    calls = calls_table(*(("a", "1", start, end, 1, 10 * n) for n, (start, end) in enumerate(ends)))
    comparison = gpucnv.compare(calls, known, reference=calls.iloc[[0, 4]])
    counts = comparison.measures()[["count", "of"]].loc["discordance":"carrier_discordance"]
    assert counts.to_numpy().tolist() == [[2, 5], [1, 5], [3, 4], [3, 5]]
    assert comparison.regions().iloc[:2, 1:].to_numpy().tolist() == [
        ["shared", 3, 1, 10, 2 / 3],
        ["own", 2, 1, 30, 0.5],
    ]
    assert comparison.bases.jaccard == 60 / (1190 + 400 - 60)


def test_genotypes_at_the_truths_loci(tmp_path):
    truth = run_matrix(tmp_path / "truth", [[1, 1, 0, 2, 2, -1, 3], [2, 2, 3, 2, 2, 2, 2]])
    ours = run_matrix(tmp_path / "ours", [[1, 2, 1, 1, -1, 1]])
    for side in (truth, truth.genotypes()):
        measures = gpucnv.compare(ours, side).measures()
        assert measures[["count", "of"]].loc["genotype_concordance":].to_numpy().tolist() == [
            [6, 10],
            [1, 5],
            [2, 4],
            [5, 6],
        ]
    assert measures.loc["sensitivity", ["low", "high"]].tolist() == pytest.approx([0.1228, 0.8772], abs=1e-4)
    # A list of calls says nothing of who was not typed.
    assert gpucnv.compare(ours.calls, truth).measures().loc["specificity", ["count", "of"]].tolist() == [7, 8]


def test_a_list_of_regions_is_compared_by_region_alone(tmp_path):
    (tmp_path / "known.bed").write_text("1\t0\t500\n2\t0\t500\n")
    result = run_matrix(tmp_path / "out", [[1, 2], [2, 3]])
    for known in (tmp_path / "known.bed", result.path / "loci.tsv"):
        values = gpucnv.compare(result, known).measures()["value"]
        assert values["discordance"] == (0.5 if known.suffix == ".bed" else 0) and np.isnan(
            values["sensitivity"]
        )
