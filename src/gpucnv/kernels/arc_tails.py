"""How often permuting a long piece would give an arc as good as its best, without permuting it.

On the host, since the probabilities are too small for float32.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

SHORT_ARC = 25
_CELLS = 100
# Sums lie on a circular grid, where the largest bar is `_BAR` points from zero and no value passes `_FURTHEST`.
_GRID, _BAR, _FURTHEST = 1024, 160, 300
_OVERSHOOT = 0.583


def long_arc_tail(t: ArrayLike, n: ArrayLike) -> NDArray:
    """P(some arc of over `SHORT_ARC` values reaches the statistic t) in normal noise: Siegmund's formula."""
    t, n = np.asarray(t, float), np.asarray(n, float)
    edge = np.linspace(0.5, 1 - (SHORT_ARC + 1) / n, _CELLS + 1)
    middle = (edge[1:] + edge[:-1]) / 2
    mass = np.diff(1 / (1 - edge) - 1 / edge + 2 * np.log(edge / (1 - edge)), axis=0)
    integral = (_nu(t / np.sqrt(n * middle * (1 - middle))) ** 2 * mass).sum(axis=0)
    return t**3 * np.exp(-(t**2) / 2) / math.sqrt(8 * math.pi) * integral


def short_arc_tail(centred: NDArray, squares: float, min_width: int) -> float:
    """P(some arc of up to `SHORT_ARC` of these values, permuted, reaches this sum of squares).

    Arcs that reach it come in clumps, as they overlap. The clumps are counted as Poisson events.
    """
    n, width = len(centred), np.arange(1, SHORT_ARC + 1)
    step = np.sqrt(squares / (width * centred.var()))
    leads_clump = (step**2 * _nu(step) / 2) ** 2
    tails = sum_tails(centred, np.sqrt(squares * width * (n - width) / n))
    return -math.expm1(-n * (tails * leads_clump)[min_width - 1 :].sum())


def sum_tails(centred: NDArray, bars: NDArray) -> NDArray:
    """P(|sum of k of the values, drawn without replacement| ≥ ``bars[k - 1]``), for k from 1.

    The sum's characteristic function is an elementary symmetric polynomial in the values' own.
    Newton's identities give it from power sums, which are the spectrum of the values' histogram.
    """
    n, unit = len(centred), bars.max() / _BAR
    points = np.rint(np.clip(centred / unit, -_FURTHEST, _FURTHEST)).astype(np.intp)
    spectrum = np.fft.fft(np.bincount(points & (_GRID - 1), minlength=_GRID))
    power = np.arange(1, len(bars) + 1)[:, None]
    signed_powers = spectrum[power * np.arange(_GRID // 2 + 1) & (_GRID - 1)] * (-1.0) ** (power - 1)
    symmetric = np.ones((len(bars) + 1, _GRID // 2 + 1), complex)
    for k in range(1, len(bars) + 1):
        symmetric[k] = np.einsum("mf,mf->f", symmetric[k - 1 :: -1], signed_powers[:k]) / k
    chance = np.fft.irfft(symmetric[1:]) / np.cumprod((n + 1 - power) / power, axis=0)
    size = np.abs(np.fft.fftfreq(_GRID, 1 / _GRID))
    return np.maximum((chance * np.clip(size - bars[:, None] / unit + 0.5, 0, 1)).sum(axis=1), 0)


def _nu(x: NDArray) -> NDArray:
    """Siegmund's correction for a random walk's overshoot."""
    known, excess = _nu_table()
    return np.where(x > known[-1], 2 / x**2, np.exp(np.interp(x, known, excess) - _OVERSHOOT * x))


@cache
def _nu_table() -> tuple[NDArray, NDArray]:
    """log ν beyond its linear term, which is all of it that matters below the first point."""

    def log_nu(x: float) -> float:
        series = sum(math.erfc(x * math.sqrt(m / 8)) / m for m in range(1, 2 + int(100 / x**2)))
        return math.log(2 / x**2) - series

    known = np.linspace(0.25, 10, 196)
    return known, np.array([log_nu(x) + _OVERSHOOT * x for x in known])
