import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from handmade import make_loci, write_result
from listed import calls_table
from matplotlib import pyplot
from matplotlib.colors import to_hex
from planted import LEVELS, Planted
from scipy.cluster.hierarchy import linkage

import gpucnv
from gpucnv import GpucnvError, plot
from gpucnv.plot import correction, heatmaps, profiles, stacks
from gpucnv.plot.colours import DEEP_LOSS, GAIN, LOSS, NEUTRAL

ODD = r"_a$\frac$b"
COMMON, RARE = "1_300999_320000", "1:1,150,000-1,260,000"


@pytest.fixture(autouse=True)
def unchanged_and_closed():
    matplotlib.use("agg")
    before = dict(matplotlib.rcParams)
    yield
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == before


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Samples 0 to 15 are male. s20 is the child of s0 and s16, and s31 is noisy."""
    planted = Planted(samples=32, chromosomes={"1": 2000, "X": 800, "Y": 200}, noise=0.05)
    planted.signal[2000:2800, :16] -= 0.55
    planted.signal[2800:, 16:] = planted.rng.normal(-4, 1, (200, 16))
    planted.signal[:, 31] *= 4
    wave = np.sin(np.arange(3000) / 60)
    planted.signal += np.outer(wave, np.where(np.arange(32) % 2, 0.05, 0.15))
    planted.plant(300, 320, slice(2), 0).plant(300, 320, slice(2, 12), 1).plant(1200, 1210, [16, 20], 3)
    planted.plant(1700, 1720, [5, 9, 18, 22, 25], 0)
    planted.with_baf().unbalance(2000, 3000, slice(16), 0.5).unbalance(300, 320, slice(2, 12), 0.5)
    planted.unbalance(1200, 1210, [16, 20], 1 / 6)
    sheet = pd.DataFrame(
        {"sample": planted.names, "population": [ODD, "B"] * 16, "sex": ["M"] * 17 + ["F"] * 15}
    )
    sheet.loc[20, ["father", "mother"]] = "s0", "s16"
    sheet.loc[30, "sample"] = ODD
    return planted.run(tmp_path_factory.mktemp("plotted"), samples=sheet, gc=0.4 - 0.05 * wave)


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """Without signal, and with a sweep."""
    rows = [(f"s{n}", "chr2", 1000, 5000, 1 if n < 6 else 3, n + 1) for n in range(8)]
    rows += [(f"s{n}", "chr10", 7000, 9000, 0, 20 + n) for n in range(5, 10)]
    cover = gpucnv.methods.Cover(samples=1, percentile=0, sweep=True)
    return gpucnv.run(out=tmp_path_factory.mktemp("listed"), calls=calls_table(*rows), regions=cover)


def points(ax, colour=None):
    lines = [line for line in ax.lines if line.get_marker() == "o" and colour in (None, line.get_color())]
    return np.concatenate([line.get_xydata() for line in lines])


def boxes(collection):
    """Left, right, low and high."""
    corners = np.array([path.vertices[:4] for path in collection.get_paths()]).reshape(-1, 4, 2)
    return np.stack([corners.min(axis=1), corners.max(axis=1)], axis=-1).reshape(-1, 4)


def words(texts):
    return [text.get_text() for text in texts]


def note(ax):
    return " ".join(words(ax.texts)).replace("\n", " ")


def test_a_profile_has_the_signal_the_wave_and_the_calls(result):
    raw, corrected, baf = plot.profile(result.path, "s3", "chr1")
    signal = result.signal("1", "s3")
    for ax, values in ((raw, signal.raw), (corrected, signal.corrected), (baf, signal.baf)):
        x, y = points(ax)[np.argsort(points(ax)[:, 0])].T
        np.testing.assert_allclose(x, signal.probes["end"] - 0.5)
        np.testing.assert_allclose(y, values["s3"], atol=1e-6)
    np.testing.assert_array_equal(points(corrected, LOSS)[:, 0], 1000 * np.arange(301, 321) - 0.5)
    x, wave = raw.lines[-1].get_xydata().T
    assert np.corrcoef(wave, np.sin(x / 60_000))[0, 1] > 0.6
    assert baf.get_xlabel() == "Chromosome 1 (Mb)" and "1.0" in words(baf.get_xticklabels())


def test_a_thinned_genome_keeps_short_calls_whole(result, monkeypatch):
    monkeypatch.setattr(profiles, "MOST_PROBES", 100)
    monkeypatch.setattr("gpucnv.plot.views.View.blocks", lambda *_: [slice(0, 1205), slice(1205, 3000)])
    corrected, baf = plot.profile(result, "s20", wave=False)
    assert len(points(corrected, GAIN)) == 10 and len(points(corrected, NEUTRAL)) == 99
    assert "109 of 3,000 probes" in note(corrected)
    assert words(baf.get_xticklabels()) == ["1", "X", "Y"]


def test_a_trio_is_father_mother_and_child(result):
    axes = plot.trio(result, "s20", RARE, wave=False)
    titles = [ax.get_title("left") for ax in axes[::2]]
    assert titles == ["Father s0: 0 calls", "Mother s16: 1 call", "Child s20: 1 call"]
    assert axes[0].get_xlim() == (1_150_000, 1_260_000)


def test_a_heatmap_is_sorted_by_genotype(result, monkeypatch):
    ax = plot.heatmap(result, COMMON)
    values = ax.images[0].get_array()
    assert words(ax.get_yticklabels()) == ["0 copies (2)", "1 copy (10)", "2 copies (19)"]
    np.testing.assert_allclose(values[:, 20:40].mean(axis=1), LEVELS[:3].repeat([2, 10, 19]), atol=0.25)
    assert np.abs(values[:, :20].mean(axis=1)).max() < 0.1 and "1 sample that failed QC" in note(ax)

    monkeypatch.setattr(heatmaps, "MOST_SAMPLES", 8)
    monkeypatch.setattr(heatmaps, "MOST_COLUMNS", 55)
    ax = plot.heatmap(result, RARE)
    assert set(words(ax.get_yticklabels())[-2:]) == {"s16: gain", "s20: gain"} and "8 of 31 samples" in note(
        ax
    )
    last = result.signal(RARE, words(ax.get_yticklabels())[-1][:3]).corrected.to_numpy()
    np.testing.assert_allclose(ax.images[0].get_array()[-1], last.reshape(55, 2).mean(axis=1), atol=1e-6)


def test_a_histograms_components_lie_on_their_genotypes(result):
    ax = plot.histogram(result, COMMON)
    curves = {line.get_color(): line.get_xydata() for line in ax.lines if line.get_marker() != "|"}
    for bars, colour, count, level in zip(
        ax.collections, (DEEP_LOSS, LOSS, NEUTRAL), (2, 10, 19), LEVELS, strict=False
    ):
        left, right, low, high = boxes(bars).T
        assert to_hex(bars.get_facecolor()[0]).upper() == colour and (high - low).sum() == count
        x, y = np.nan_to_num(curves[colour]).T
        assert x[y.argmax()] == pytest.approx(level, abs=0.3 if colour == DEEP_LOSS else 0.05)
        assert np.trapezoid(y, x) / (right - left)[0] == pytest.approx(count, abs=2)


def test_a_histogram_without_a_mixture_has_no_curves(tmp_path):
    loci, sheet = make_loci([("1", 1000, 2000, "loss", "autosome")]), {"sample": list("abcd")}
    made = write_result(tmp_path / "out", loci, [[1, 2, 2, -1]], sheet)
    ax = plot.histogram(made, "1_1000_2000")
    assert words(ax.get_legend().get_texts()) == ["1 copy (1)", "2 copies (2)", "no genotype (1)"]
    assert {line.get_marker() for line in ax.lines} == {"|"} and "no mixture" in note(ax)


def test_waves_follow_gc(result):
    gc, ax = plot.waves(result)
    values = ax.images[0].get_array()[:, 40:]
    strong = values.std(axis=1) > 0.07
    assert strong.sum() == 16 and np.diff(strong).sum() == 1
    assert np.corrcoef(values.mean(axis=0), gc.lines[0].get_ydata()[40:])[0, 1] < -0.9 and "r = -0.9" in note(
        gc
    )


def test_a_dendrogram_is_wards(result, monkeypatch):
    signal = result.signal("1")
    for ax, values in zip(plot.dendrogram(result), (signal.raw, signal.corrected), strict=True):
        heights = [segment[1, 1] for segment in ax.collections[0].get_segments()[::2]]
        expected = linkage(values.to_numpy().T[:31].clip(-2, 2), "ward")[:, 2] / np.sqrt(2000)
        np.testing.assert_allclose(heights, expected, rtol=1e-3)
    monkeypatch.setattr(correction, "MOST_LEAVES", 10)
    before, _ = plot.dendrogram(result, "chrX", by="sex")
    assert "10 of 31 samples" in note(before) and words(before.get_yticklabels())[-2:] == ["F", "M"]


def test_draws(result):
    signal = result.signal(RARE, ["s0", "s20"])
    drawn = gpucnv.segment(signal.corrected)
    _, ends = plot.posterior(drawn, "s20", probes=signal.probes)
    for stems, place in zip(ends.collections, (1_200_999, 1_210_000), strict=True):
        x, chance = np.array(stems.get_segments())[:, 1].T
        assert x[chance.argmax()] == place and chance.sum() == pytest.approx(1)
    traced = [line.get_ydata() for line in plot.traces(drawn, 1)[2].lines]
    np.testing.assert_array_equal(traced, drawn.draws("s20")["amplitude"][..., 0])
    assert "no event" in note(plot.traces(drawn)[0])
    _, factors, chosen = plot.bayes_factors(drawn, 1).lines
    np.testing.assert_array_equal(factors.get_ydata(), drawn.log_bayes_factors.loc["s20"])
    assert chosen.get_xdata() == [1]
    with pytest.raises(GpucnvError, match="no window 2"):
        plot.posterior(drawn, 2)


def test_calls_are_stacked_without_signal(listed, monkeypatch):
    ax = plot.calls(listed, "2")
    stacked, loci = ax.collections
    assert boxes(stacked)[:, :2].tolist() == [[1000, 5000]] * 8 and len(boxes(loci)) == 1
    by_row = np.array([to_hex(colour).upper() for colour in stacked.get_facecolor()])
    assert by_row[boxes(stacked)[:, 2].argsort()].tolist() == [LOSS] * 6 + [GAIN] * 2
    monkeypatch.setattr(stacks, "MOST_ROWS", 3)
    assert "3 of 8 samples" in note(plot.calls(listed, "chr2_1000_5000"))


def test_a_mixed_locus_has_a_frequency_each_way(listed):
    ax = plot.frequency(listed)
    gains, losses = map(boxes, ax.collections[:2])
    np.testing.assert_allclose([*gains[:, 3], *losses[:, 2]], [0.2, -0.6, -0.5])
    assert words(ax.get_xticklabels()) == ["2", "10"]


def test_a_sweep_has_a_line_for_each_number_of_samples(listed):
    table, axes = listed.tables["cover.sweep"], plot.sweep(listed)
    assert words(axes[-1].get_legend().get_texts()) == ["1", "2", "3", "5"]
    np.testing.assert_array_equal(
        axes[0].lines[2].get_xydata(), table.query("samples == 3")[["percentile", "loci"]]
    )


def test_qc_and_sex_point_out_the_odd_samples(result):
    waviness, *_ = axes = plot.qc(result)
    assert words(axes[-1].get_legend().get_texts()) == ["passed (31)", "noisy (1)", "limit"]
    assert "s31" in note(waviness)
    assert result.record["summary"]["qc_limits"]["noise"] in [line.get_xdata()[0] for line in waviness.lines]
    ax = plot.sex(result)
    females, males, ringed = (line.get_xydata() for line in ax.lines)
    np.testing.assert_allclose(np.median(males, axis=0) - np.median(females, axis=0), [-0.55, 4], atol=0.2)
    assert len(ringed) == 1 and "s16: mismatch" in note(ax)


def test_names_stay_text(result):
    components = gpucnv.pca(result, components=2)
    ax = plot.pca(components)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), components.scores[["PC1", "PC2"]][1::2])
    assert words(ax.get_legend().get_texts()) == ["B (16)", r"_a\$\frac\$b (16)"]
    ax.figure.canvas.draw()  # As mathematics the name would be an error.


def test_p_values_from_an_association_or_its_folder(tmp_path):
    p = np.r_[1e-9, np.linspace(0.01, 0.99, 99), np.nan]
    loci = pd.DataFrame(
        {"chrom": ["10", "2"] * 50 + ["2"], "start": 1000 * np.arange(101), "type": "loss", "p": p}
    )
    loci = loci.assign(end=loci["start"] + 10, q=(100 * p).clip(max=1), locus=[f"L{n}" for n in range(101)])
    loci.to_csv(tmp_path / "association.tsv", sep="\t", index=False, na_rep="NA")
    for association in (tmp_path, gpucnv.Association("height", "linear", [], loci, loci, loci)):
        ax = plot.manhattan(association)
        others, found = (line.get_xydata() for line in ax.lines[:2])
        assert len(others) == 99 and found[0, 1] == 9 and found[0, 0] > 99_000
        assert "L0" in note(ax) and "Without 1 " in note(ax)
    ax = plot.qq(tmp_path)
    expected, observed = points(ax).T
    assert observed[0] == 9 and np.abs(observed - expected)[20:].max() < 0.03 and "λ = 1.02" in note(ax)


def test_given_axes_are_used_or_divided(result):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert plot.sex(result, ax=left) is left
    assert [left, *plot.profile(result, "s0", COMMON, ax=right)] == figure.axes
    with pytest.raises(GpucnvError, match="needs 2 matplotlib axes"):
        plot.dendrogram(result, ax=[left])
    assert len(pyplot.get_fignums()) == 1


def test_the_command_writes_a_file_once(result, command, tmp_path):
    arguments = "plot", "bayes-factors", result.path, "--sample", "s20", "--region", RARE, "-o"
    assert "Wrote" in command(*arguments, tmp_path / "new/factors.png")
    assert (tmp_path / "new/factors.png").read_bytes().startswith(b"\x89PNG")
    arguments = "plot", "sex", result.path, "-o"
    (out := tmp_path / "mine.pdf").write_text("mine")
    with pytest.raises(SystemExit, match="--force"):
        command(*arguments, out)
    assert out.read_text() == "mine"
    command(*arguments, out, "--force")
    assert out.read_bytes().startswith(b"%PDF") and not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pie RESULT", "no plot named 'pie'. Choose from profile"),
        ("profile RESULT", "needs --sample NAME"),
        ("qc RESULT --sample s1", "no use for --sample"),
        ("heatmap RESULT --region 1 --locus a", "Give one of them"),
        ("profile RESULT --sample nobody", "no sample named 'nobody'"),
        ("histogram RESULT --locus 1_2_3", "no locus named '1_2_3'"),
        ("calls RESULT --region 7", "no locus or chromosome named '7'"),
        ("heatmap RESULT --region 1:1-5", "no probes in 1:1-5"),
        ("traces RESULT --sample s20 --region Y", "s20 has no signal in Y"),
        ("trio RESULT --sample s1", "No parent of s1"),
        ("dendrogram RESULT --leave-out 1", "no autosome is left"),
        ("dendrogram RESULT --leave-out 7", "no chromosome '7'"),
        ("pca RESULT --by height", "'height' is no column"),
        ("pca RESULT --components 1,x", "two numbers"),
        ("sweep RESULT", "made no sweep"),
        ("sweep LISTED --method mgvd", "Choose cover"),
        ("qq RESULT", "no association.tsv"),
        ("waves LISTED", "no signal"),
        ("qc LISTED", "no signal"),
        ("qc RESULT -o qc.jpg", "End its name in .png"),
    ],
)
def test_mistakes_are_named(result, listed, command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    folders = {"RESULT": result.path, "LISTED": listed.path}
    with pytest.raises(SystemExit, match=message):
        command("plot", "-o", "plot.png", *(folders.get(word, word) for word in arguments.split()))
    assert not list(tmp_path.iterdir())


def test_plots_need_no_jax():
    code = "import sys, gpucnv.plotting; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
