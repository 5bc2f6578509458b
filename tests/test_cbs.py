"""Circular binary segmentation against DNAcopy, brute force and real permutations."""

import jax
import numpy as np
import pandas as pd
import pytest
from planted import Planted
from scoring import breakpoint_agreement

import gpucnv
from gpucnv.kernels.arc_tails import long_arc_tail
from gpucnv.kernels.arcs import best_arcs
from gpucnv.methods import CBS
from gpucnv.methods.cbs.significance import Judge
from gpucnv.methods.cbs.smoothing import smooth_outliers, trimmed_sd
from gpucnv.methods.cbs.undoing import undo_cuts
from gpucnv.methods.series import Series

BUDGET = 1 << 18


@pytest.mark.parametrize("undo", [2, 0])
def test_dnacopys_breakpoints(answers, tmp_path, undo):
    result = gpucnv.run(
        answers / "segments.signal.tsv.gz", tmp_path, waves="none", caller=CBS.published(undo_sd=undo)
    )
    theirs = pd.read_csv(answers / "segments.tsv", sep="\t").query("undo == @undo")
    ours = result.tables["cbs.segments"]
    assert len(theirs) > 350
    assert (
        min(breakpoint_agreement(*(each.rename(columns={"start": "first"}) for each in (ours, theirs))))
        >= 0.95
    )


def arcs_of(pieces, length):
    rows = np.array([np.resize(piece, length) for piece in pieces], np.float32)
    return jax.device_get(best_arcs(rows, np.array([len(piece) for piece in pieces], np.int32), 2))


def arc_squares(centred, widths):
    """(…, widths): the best sum of squares of each width, round the circle."""
    n = centred.shape[-1]
    sums = np.cumsum(np.concatenate([centred, centred[..., : max(widths)]], axis=-1), axis=-1)
    return np.stack(
        [((sums[..., k:] - sums[..., :-k]) ** 2).max(axis=-1) * n / (k * (n - k)) for k in widths], axis=-1
    )


@pytest.mark.parametrize(("length", "shortest"), [(64, 20), (256, 100), (1024, 500)])
def test_the_best_arc_is_that_of_brute_force(length, shortest):
    rng = np.random.default_rng(length)
    pieces = [rng.normal(size=n) for n in rng.integers(shortest, length - 32, 60)]
    for piece in pieces[::2]:
        piece[slice(*np.sort(rng.integers(0, len(piece), 2)))] += 1.5
    arcs = arcs_of(pieces, length)
    best = [arc_squares(piece - piece.mean(), range(2, len(piece) // 2 + 1)).max() for piece in pieces]
    ratio = arcs.squares / np.array(best)
    assert (np.abs(ratio - 1) < 1e-4).mean() >= 0.93 and ratio.min() > 0.9
    for piece, low, high, squares in zip(pieces, arcs.low, arcs.high, arcs.squares, strict=True):
        n, k = len(piece), high - low
        assert n * (piece[low:high] - piece.mean()).sum() ** 2 / (k * (n - k)) == pytest.approx(
            squares, rel=1e-3
        )


def test_the_tail_of_long_arcs():
    assert long_arc_tail(4, 1000) == pytest.approx(0.1049, abs=1e-4)


@pytest.mark.parametrize(("n", "df"), [(40, 100), (100, 4), (400, 4), (400, 100)])
def test_a_split_is_as_rare_as_permutations_make_it(n, df):
    """The arc that 2% of permutations reach is significant at 4%, and not at 1%."""
    rng = np.random.default_rng(n + df)
    values = rng.standard_t(df, n).astype(np.float32)
    permuted = rng.permuted(np.tile(values - values.mean(), (3000, 1)), axis=1)
    bar = np.quantile(arc_squares(permuted, range(2, n // 2 + 1)).max(axis=1), 0.98)
    arcs = arcs_of([values], 512)
    arcs = arcs._replace(low=np.array([0]), high=np.array([9]), squares=np.array([bar]))
    verdicts = [
        Judge(alpha, 2).standing(values, np.array([0]), np.array([n]), arcs, BUDGET)[1][0]
        for alpha in (0.01, 0.04)
    ]
    assert verdicts == [False, True]


def test_noise_and_outliers_as_smooth_cna_has_them():
    rng = np.random.default_rng(0)
    assert trimmed_sd(rng.normal(0, 0.2, 200_000)) == pytest.approx(0.2, rel=0.01)
    values = (0.1 * rng.standard_t(2, (3000, 2))).astype(np.float32)
    values[[0, 1500, 1501], 0] = 9, -7, -7
    series, expected = Series.of([values]), values.T.copy()
    for sample, column in enumerate(values.T):
        for at, value in enumerate(column):
            window = column[max(at - 10, 0) : at + 11]
            others = np.delete(window, min(at, 10))
            if value > others.max() + 0.4 or value < others.min() - 0.4:
                expected[sample, at] = np.median(window) + 0.2 * np.sign(value - others.max())
    smooth_outliers(series, np.array([0.1, 0.1]))
    assert (expected != values.T).sum() > 50
    np.testing.assert_allclose(list(series), expected, atol=1e-6)


def test_the_weakest_cut_is_undone_first():
    values = np.repeat([0, 0.19, 0.3, 1], [10, 10, 30, 10])
    assert [segment.low for segment in undo_cuts(values, [10, 20, 50], 0.1, 2, None)] == [0, 10, 50]


def test_series_remember_their_rows():
    values = np.array([[1, np.nan], [np.nan, np.nan], [np.nan, 5], [2, np.nan]], np.float32)
    series = Series.of([values, values[1:2]])
    assert [each.tolist() for each in series] == [[1, 2], [5], [], []]
    assert series.row(np.array([0, 0, 1]), np.array([0, 1, 0])).tolist() == [0, 3, 2]


def test_a_long_weak_gain_is_undone_only_as_published(tmp_path):
    planted = Planted(noise=0.2).plant(200, 700, [3], 3)
    planted.assert_calls(planted.call(tmp_path, caller="cbs"), [(3, 200, 700, 3)], slack=6)
    assert "s3" not in planted.call(tmp_path, caller=CBS.published()).calls["sample"].tolist()
