"""Each sample's sex, from the level of its X and Y. "M" is the sex with one X, also in birds."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.likelihood import make_platform
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.stages.quality import Screen
from gpucnv.store.sketch import Sketch

# On no platform are the sexes closer than this.
_LEAST_X_GAP, _LEAST_Y_GAP = 0.25, 0.5
# An X this far from the autosomes has another copy number than the array's reference.
_X_SHIFT = 0.1
# A Y below this is background.
_NO_Y = -1.8
# Log odds, at most. Y is the surer sign, since XXY and X0 differ from their sex on X alone.
_SHEET_WEIGHT, _X_WEIGHT, _Y_WEIGHT = 5, 10, 20
_USUAL_X_GAP, _LEAST_PEERS = 0.5, 3
# The share of a SNP array that is heterozygous, and how much of that one X and two have.
_USUAL_HETEROZYGOUS, _ONE_X_SHARE, _TWO_X_SHARE = 0.3, 0.15, 0.35

ZW_KARYOTYPES = {"XXY": "ZZW", "X0": "Z0", "XXX": "ZZZ", "XYY": "ZWW"}


def sex_signs(sketch: Sketch, screen: Screen, usable: NDArray[np.bool_], declared: pd.Series) -> pd.DataFrame:
    """The levels ``x`` and ``y``, ``from_baf`` as 1 for one X or -1 for two, and the ``declared`` sex."""
    x, y = (np.where(usable, level, np.nan) for level in _levels(sketch, screen.centre))
    on_x = screen.heterozygous.get(Kind.X, np.full(len(x), np.nan))
    # An inbred line has no heterozygotes anywhere.
    usual = screen.heterozygous.get(Kind.AUTOSOME, np.full(len(x), _USUAL_HETEROZYGOUS))
    share = on_x / np.where(usual > _USUAL_HETEROZYGOUS / 3, usual, np.nan)
    from_baf = (share < _ONE_X_SHARE).astype(int) - (share > _TWO_X_SHARE)
    return pd.DataFrame({"x": x, "y": y, "from_baf": from_baf, "declared": declared.fillna("").to_numpy(str)})


def judge_sexes(signs: pd.DataFrame, passed: NDArray[np.bool_], known: pd.DataFrame | None) -> pd.DataFrame:
    """Each ``sex``, or an empty string, and its ``check``. An earlier cohort's signs may be `known`."""
    n = len(signs)
    if known is not None:
        signs, passed = pd.concat([signs, known], ignore_index=True), np.arange(n + len(known)) >= n
    x, y, from_baf = (signs[name].to_numpy() for name in ("x", "y", "from_baf"))
    declared = signs["declared"].to_numpy(str)
    sex, from_signal = _infer_sex(x, y, from_baf, declared, passed, known is not None)
    checked = np.where(from_signal & (declared != ""), np.where(sex == declared, "ok", "mismatch"), "")
    unusual = _karyotypes(x, y, sex, passed)
    check = np.select(list(unusual.values()), list(unusual), checked)
    return pd.DataFrame({"sex": sex, "check": pd.Series(check).where(check != "")})[:n]


def _karyotypes(
    x: NDArray, y: NDArray, sex: NDArray, passed: NDArray[np.bool_]
) -> dict[str, NDArray[np.bool_]]:
    """Whose X or Y lies far from that of its sex: by over half a copy, and beyond that sex's own range."""
    male, female = sex == "M", sex == "F"
    one_x, two_x = (quantile(x[passed & each]) for each in (male, female))
    # One or two samples may all be unusual, so they are held against the other sex.
    if (passed & male).sum() < _LEAST_PEERS <= (passed & female).sum() and two_x - one_x < _LEAST_X_GAP:
        one_x = two_x - _USUAL_X_GAP
    elif (passed & female).sum() < _LEAST_PEERS <= (passed & male).sum() and two_x - one_x < _LEAST_X_GAP:
        two_x = one_x + _USUAL_X_GAP
    copy = two_x - one_x if two_x - one_x >= _LEAST_X_GAP else _USUAL_X_GAP

    def beyond(level: NDArray, usual: NDArray, of_sex: NDArray, copies: float) -> NDArray[np.bool_]:
        peers = level[passed & of_sex]
        spread = robust_sd(peers - quantile(peers)) if len(peers) >= _LEAST_PEERS else 0
        return of_sex & (np.sign(copies) * (level - usual) > np.fmax(0.6 * abs(copies) * copy, 4 * spread))

    # A third copy adds less to the log ratio than the second did.
    return {
        "XXY": beyond(x, one_x, male, 1),
        "X0": beyond(x, two_x, female, -1),
        "XXX": beyond(x, two_x, female, 0.6),
        "XYY": beyond(y, quantile(y[passed & male]), male, 1),
    }


def _levels(sketch: Sketch, centre: NDArray) -> tuple[NDArray, NDArray]:
    """Each sample's level on X and on Y, against its `centre` on the autosomes; NaN without probes."""

    def level(kind: Kind) -> NDArray:
        if kind not in sketch.rows:
            return np.full(len(centre), np.nan)
        own = sketch.per_sample(kind, lambda _, values: quantile(values))
        return own - centre * (sketch.main == Kind.AUTOSOME)

    # Read depth has no reference sample, so its X is set against the midpoint of one and two copies.
    midpoint = make_platform(depth=True).levels[1] / 2 if sketch.depth and sketch.main == Kind.AUTOSOME else 0
    return level(Kind.X) - midpoint, level(Kind.Y)


def _infer_sex(
    x: NDArray,
    y: NDArray,
    from_baf: NDArray,
    declared: NDArray[np.str_],
    passed: NDArray[np.bool_],
    is_new: bool,
) -> tuple[NDArray[np.str_], NDArray[np.bool_]]:
    """M, F or an empty string, and whether the signal shows it. Else the `declared` sex decides."""
    sheet = (declared == "M").astype(int) - (declared == "F")
    grouped = np.ones_like(passed) if is_new else passed  # A new sample may be the first of its sex.
    from_x, from_y = _male_log_odds(-x, grouped, _LEAST_X_GAP), _male_log_odds(y, grouped, _LEAST_Y_GAP)
    if np.isfinite(y[grouped]).any() and not (y[grouped] > _NO_Y).any():
        male, weight = np.nan_to_num(np.sign(y - _NO_Y)), 0
    elif from_x.any() or from_y.any():
        male, weight = from_x.clip(-_X_WEIGHT, _X_WEIGHT) + from_y.clip(-_Y_WEIGHT, _Y_WEIGHT), _SHEET_WEIGHT
    else:
        # All are alike. An X level with the autosomes only says that they match the array's reference.
        level = quantile(x[passed])
        male = np.where(from_baf != 0, from_baf, np.isfinite(x) * (-level if abs(level) > _X_SHIFT else 0))
        weight = 0
        sheet = np.where(np.isfinite(x) & (sheet.sum() != 0), np.sign(sheet.sum()), sheet)
    decided = np.where(male == 0, sheet, male + weight * sheet)
    return np.select([decided > 0, decided < 0], ["M", "F"], ""), male != 0


def _male_log_odds(level: NDArray, passed: NDArray[np.bool_], least_gap: float) -> NDArray:
    """From a level that is higher in males; all zero unless the cohort falls into two groups."""
    ordered = np.sort(level[passed & np.isfinite(level)])
    if len(ordered) < 2:
        return np.zeros(len(level))
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    females, males = np.split(ordered, [between.argmax() + 1])
    low, high = quantile(females), quantile(males)
    spread = max(float(robust_sd(np.r_[females - low, males - high])), 0.03)
    # One normal group, cut in the middle, has halves 2.4 of their own SDs apart.
    two_groups = high - low >= max(least_gap, 3 * spread)
    off_middle = np.nan_to_num(level - (low + high) / 2)
    log_odds = two_groups * (high - low) * off_middle / spread**2
    # The middle third fits neither sex: it is noise, or a cell line that is losing a chromosome.
    return np.where(6 * np.abs(off_middle) < high - low, log_odds.clip(-1, 1), log_odds)
