import numpy as np
import pandas as pd
import pytest
from listed import calls_table, places, random_calls
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import poisson

import gpucnv
from gpucnv import GpucnvError
from gpucnv.genome.intervals import best_of_each, distinct_rows
from gpucnv.methods import Composite, Cover, Graph, Union
from gpucnv.population import neighbours
from gpucnv.population.clustering import LINKAGES, cluster, jaccard
from gpucnv.population.regions import Pile, poisson_degree


@pytest.fixture
def find(tmp_path):
    def run(calls, regions, **options):
        return gpucnv.run(out=tmp_path / "out", calls=calls, regions=regions, **options)

    return run


def write_map(path, positions):
    pd.DataFrame([(chrom, pos) for chrom in "12" for pos in positions], columns=["chrom", "pos"]).to_csv(path)
    return path


def naive_heights(calls, weight, positions):
    """(chromosomes, probes): the sum over samples of each one's heaviest call there."""
    heights = np.zeros((2, len(positions)))
    for (_, chrom), own in calls.assign(weight=weight).groupby(["sample", "chrom"]):
        covers = (own[["start"]].to_numpy() < positions) & (positions <= own[["end"]].to_numpy())
        heights[int(chrom) - 1] += (covers * own[["weight"]].to_numpy()).max(axis=0)
    return heights.round(6)


def naive_runs(high, positions):
    edges = [np.flatnonzero(np.diff(np.r_[0, row, 0])).reshape(-1, 2) for row in high]
    return [(str(n + 1), positions[a] - 1, positions[b - 1]) for n, runs in enumerate(edges) for a, b in runs]


@pytest.mark.parametrize("seed", range(3))
def test_cover_and_composite_follow_their_formulas(find, tmp_path, seed):
    positions = np.arange(1, 3000, 7)
    calls, probes = random_calls(seed), write_map(tmp_path / "map.csv", positions)
    calls = calls[np.diff(positions.searchsorted(calls[["start", "end"]], "right"))[:, 0] > 0]
    confident = calls["score"] > np.percentile(calls["score"], 60)
    expected = naive_runs(naive_heights(calls, confident, positions) >= 2, positions)
    assert places(find(calls, Cover(samples=2), probes=probes).loci) == expected != []

    heights = naive_heights(calls, calls["score"], positions)
    expected = naive_runs(heights >= np.percentile(heights, 94).round(6), positions)
    assert places(find(calls, "composite", probes=probes).loci) == expected != []


def test_invariants_of_the_two_rules(find):
    calls = random_calls(4)
    for u in (1, 3):
        cover = places(find(calls, Cover(samples=u, percentile=0)).loci)
        assert places(find(calls.assign(score=1), Composite(score=u)).loci) == cover
    union = places(find(calls, "union").loci)
    assert places(find(calls, Cover(samples=1, percentile=0)).loci) == union
    # A threshold of 0 must not make the whole genome one region.
    assert places(find(calls, Composite(percentile=0)).loci) == union

    covered = [
        {(chrom, base) for chrom, start, end in places(find(calls, rule).loci) for base in range(start, end)}
        for rule in (Cover(samples=1, percentile=30), Cover(samples=2, percentile=30), Cover(samples=2))
    ]
    assert covered[0] > covered[1] > covered[2]


def test_weights_cancel_exactly_and_percentiles_count_zeros():
    ends, weight = np.array([[0, 4], [1, 5], [2, 3], [8, 9]]), np.array([0.1, 0.2, 1e6 + 0.7, 0.3])
    pile = Pile.of(ends, np.arange(4), weight, np.array([0]))
    assert pile.runs(0, np.array([0])).tolist() == [[0, 5], [8, 9]]
    heights = [0.1, 0.3, 1e6 + 1, 0.3, 0.2, 0, 0, 0, 0.3, 0, 0, 0]
    for percent in (0, 47, 61.5, 94, 100):
        assert pile.percentile(percent, 12) == pytest.approx(np.percentile(heights, percent))


def test_regions_agree_with_bedtools(find, tmp_path, program):
    calls = (
        random_calls(5).assign(sample=lambda table: table.index.astype(str)).sort_values(["chrom", "start"])
    )
    calls[["chrom", "start", "end"]].to_csv(tmp_path / "a.bed", sep="\t", header=False, index=False)
    (tmp_path / "genome").write_text("1\t3000\n2\t3000\n")

    def intervals(text):
        return [(chrom, int(start), int(end)) for chrom, start, end in map(str.split, text.splitlines())]

    assert places(find(calls, "union").loci) == intervals(program("bedtools", "merge", "-i", "a.bed"))
    depths = program("bedtools", "genomecov", "-bg", "-i", "a.bed", "-g", "genome").splitlines()
    (tmp_path / "deep.bed").write_text("".join(f"{row}\n" for row in depths if int(row.split()[3]) >= 3))
    result = find(calls, Cover(percentile=0))
    assert places(result.loci) == intervals(merged := program("bedtools", "merge", "-i", "deep.bed"))
    (tmp_path / "loci.bed").write_text(merged)
    counts = program("bedtools", "intersect", "-c", "-a", "loci.bed", "-b", "a.bed").split()[3::4]
    assert result.loci["carriers"].tolist() == list(map(int, counts))


@pytest.mark.parametrize("method", LINKAGES)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("limit", [0.3, 0.6, 0.85])
def test_clusters_are_scipys(method, seed, limit):
    rng = np.random.default_rng(seed)
    start = rng.choice([0, 400_000, 3_000_000], 150) + rng.integers(600_000, size=150)
    distinct = np.unique(np.column_stack([start, start + rng.lognormal(13, 0.6, 150).astype(int)]), axis=0)
    copies = rng.choice([1, 1, 2, 9], len(distinct))
    ends = distinct.repeat(copies, axis=0)
    similar = jaccard(ends.repeat(len(ends), axis=0), np.tile(ends, (len(ends), 1))).reshape(len(ends), -1)
    theirs = fcluster(linkage(squareform(1 - similar), method), 1 - limit, "distance")
    ours = cluster(distinct, copies, limit, method).repeat(copies)
    assert 1 < len(set(theirs)) < len(distinct)
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_calls_exactly_at_the_limit_are_joined():
    ends, once = np.array([[0, 6], [0, 10]]), np.ones(2, int)
    assert cluster(ends, once, 0.6, "complete").tolist() == [0, 0]
    assert cluster(ends, once, 0.61, "complete").tolist() == [0, 1]


def test_a_crowd_of_distinct_calls_is_thinned_not_paired(monkeypatch):
    rng = np.random.default_rng(0)
    variants = np.array([[100_000, 200_000], [150_000, 400_000]])
    ends, _ = distinct_rows(variants.repeat(50_000, axis=0) + rng.integers(-3000, 3000, (100_000, 2)))
    followers, sizes = neighbours._followers, []
    monkeypatch.setattr(
        neighbours, "_followers", lambda a, *rest: sizes.append(len(a)) or followers(a, *rest)
    )
    label = cluster(ends, np.ones(len(ends), int), 0.6, "complete")
    np.testing.assert_array_equal(label, ends[:, 1] > 300_000)
    assert 0 < sum(sizes) < 1000


def test_the_search_for_neighbours_misses_none():
    rng = np.random.default_rng(0)
    a, b = (np.cumsum(rng.integers(1, 60, (200, 2)), axis=1) for _ in range(2))
    i, j = np.divmod(np.arange(200 * 200), 200)
    for share in (0.1, 0.5, 0.51, 1):
        alike = neighbours.reciprocal_overlap(a[i], b[j]) >= share
        covers = neighbours.shared_length(a[i], b[j]) >= share * np.diff(b)[j, 0]
        for search, wanted in ((neighbours.alike_pairs, alike), (neighbours.covering_pairs, covers)):
            assert sorted(zip(*search(a, b, share), strict=True)) == list(
                zip(i[wanted], j[wanted], strict=True)
            )


def test_row_helpers_agree_with_numpy():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 4, (500, 3)) * np.array([1 << 40, 1 << 60, 1])
    for ours, theirs in zip(distinct_rows(rows), np.unique(rows, axis=0, return_inverse=True), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    group, one, other = rng.integers(0, [[300], [3], [3]], (3, 500))
    ranked = np.lexsort((-other, -one, group))
    np.testing.assert_array_equal(best_of_each(group, one, other), ranked[np.unique(group[ranked], True)[1]])


NESTED = calls_table(
    *((name, "1", 1000 + 10 * n, 2000, 1, 50) for n, name in enumerate("abc")),
    *((name, "1", 1500, 5000 + 10 * n, 3, 50) for n, name in enumerate("de")),
    ("weak", "1", 1000, 2000, 0, 1),
    ("whole", "1", 0, 20_000_000, 3, 999),
)


def test_subregions_count_their_own_calls_only(find):
    result = find(NESTED, Cover(samples=1, score=10, cluster="complete"))
    assert places(result.loci) == [("1", 1000, 2000), ("1", 1500, 5010)]
    assert result.loci[["type", "region"]].to_numpy().tolist() == [
        ["loss", "1_1000_5010"],
        ["gain", "1_1000_5010"],
    ]
    assert result.genotypes().to_numpy().tolist() == [[1, 1, 1, 2, 2, 2, 2], [2, 2, 2, 3, 3, 2, 3]]
    assert result.calls["locus"].isna().tolist() == [False] * 5 + [True, False]


def test_a_long_call_shapes_no_region_but_carries_it(find):
    result = find(NESTED, Cover(samples=1, score=10))
    assert places(result.loci) == [("1", 1000, 5010)] and result.loci["type"][0] == "mixed"
    assert result.genotypes().iloc[0].tolist() == [1, 1, 1, 3, 3, 2, 3]
    assert find(NESTED, Cover(samples=1, score=10, count_weak=True)).genotypes()["weak"].tolist() == [0]
    assert places(find(NESTED, Union(longest_bp=10**8)).loci) == [("1", 0, 20_000_000)]
    assert find(NESTED, Union(by_type=True)).loci["type"].tolist() == ["loss", "gain"]


def test_the_largest_overlap_and_then_the_score_gives_the_genotype(find):
    rows = (
        ("a", "1", 0, 30, 1, 99),
        ("a", "1", 30, 100, 3, 1),
        ("b", "1", 0, 50, 0, 2),
        ("b", "1", 50, 100, 1, 5),
    )
    assert find(calls_table(*rows), "union").genotypes().iloc[0].tolist() == [3, 1]


def test_a_region_ends_with_its_chromosome(find, tmp_path):
    calls = calls_table(("a", "1", 10, 30, 1), ("a", "2", 0, 20, 1))
    loci = find(calls, "union", probes=write_map(tmp_path / "map.csv", [10, 20, 30])).loci
    assert places(loci) == [("1", 19, 30), ("2", 9, 20)] and loci["probes"].tolist() == [2, 2]


def test_the_papers_degree():
    # Seven or more of its 4,872 ends meet at one of 41,566 probes with a chance of 5.44e-11.
    assert poisson_degree(4872, 41566, 5.5e-11 * 41566) == 7
    assert poisson_degree(4872, 41566, 5.3e-11 * 41566) == 8
    degree = poisson_degree(10**6, 10**5, 0.05)
    assert poisson.sf(degree - 1, 10) < 0.05 / 10**5 < poisson.sf(degree - 2, 10)
    assert Graph.published().degree == 7


def test_the_breakpoint_graph(find, tmp_path):
    edges = [(10, 14)] * 3 + [(14, 16), (16, 18), (11, 30)]  # The last shares no end with the others.
    edges += [
        (10, 60),
        (70, 72),
        (70, 72),
        (100, 130),
        (100, 130),
        (100, 102),
        (110, 112),
        (110, 111),
        (110, 140),
    ]
    calls = calls_table(*((f"s{n}", "1", first - 1, last, 1) for n, (first, last) in enumerate(edges)))
    probes = write_map(tmp_path / "map.csv", range(1, 2000))
    result = find(calls, Graph(degree=3), probes=probes)
    assert places(result.loci) == [("1", 9, 18), ("1", 99, 130)]
    assert result.loci["carriers"].tolist() == [7, 6]
    assert places(find(calls.assign(probes=calls["end"] - calls["start"]), Graph(degree=3)).loci) == places(
        result.loci
    )
    assert find(calls, "graph", probes=probes).record["summary"]["graph_degree"] == 3
    with pytest.raises(GpucnvError, match="Add a column 'probes', or give the array's map"):
        find(calls, "graph")


def test_given_loci_keep_their_ends_and_names(find, tmp_path):
    (tmp_path / "loci.bed").write_text(
        "track name=x\nchr1\t900\t2100\tfirst\nchr7\t5\t9\t=empty\nchr1\t900\t2100\t.\n"
    )
    result = find(NESTED, tmp_path / "loci.bed")
    assert result.loci["locus"].tolist() == ["1_900_2100", "1_900_2100_2", "chr7_5_9"]
    assert result.loci["name"].fillna("").tolist() == ["first", "", "=empty"]
    assert result.genotypes().iloc[0].tolist() == [1, 1, 1, 3, 3, 0, 3] and result.loci["carriers"][2] == 0
    with pytest.raises(GpucnvError, match="There is no file .*absent.bed"):
        find(NESTED, "absent.bed")


def test_a_sweep_describes_each_threshold(find, tmp_path):
    calls = random_calls(6)
    calls[calls["score"] > 10].to_csv(tmp_path / "truth.csv")
    result = find(calls, Cover(samples=2, truth=tmp_path / "truth.csv"))
    sweep = result.tables["cover.sweep"].set_index(["samples", "percentile"])
    chosen, size = sweep.loc[2, 60], result.loci["end"] - result.loci["start"]
    assert len(sweep) == 40 and (result.path / "cover.sweep.tsv").exists()
    assert (chosen["regions"], chosen["median_bp"]) == (len(size), size.median())
    assert chosen["carrier_frequency"] == pytest.approx(result.loci["carrier_frequency"].mean(), abs=1e-5)
    assert chosen["discordance"] == 0 < sweep.loc[1, 0]["discordance"]
    assert 0 < sweep.loc[1, 0]["hwe_failed"] < 1

    result = find(calls, Composite(sweep=True))
    assert result.tables["composite.sweep"].set_index("percentile")["regions"][94] == len(result.loci)
    assert not (result.path / "cover.sweep.tsv").exists()


@pytest.mark.parametrize(
    ("rule", "advice"), [("cover", "cover.percentile=0"), ("composite", "regions union")]
)
def test_calls_without_scores_are_told_what_works(find, rule, advice):
    with pytest.raises(GpucnvError, match=f"have none.*{advice}"):
        find(NESTED.drop(columns="score"), rule)
    assert len(find(NESTED.drop(columns="score"), Cover(percentile=0)).loci) == 1
