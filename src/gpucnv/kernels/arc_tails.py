"""How often chance gives a piece an arc as good as its best: Siegmund's theory, on the host."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

SHORT_ARC = 25
_CELLS, _WIDTHS, _LEAST_VARIANCE = 100, 8, 0.3
_OVERSHOOT = 0.583


def long_arc_tail(t: ArrayLike, n: ArrayLike) -> NDArray:
    """P(some arc of over `SHORT_ARC` values reaches the statistic t) in normal noise: Siegmund's formula."""
    t, n = np.asarray(t, float), np.asarray(n, float)
    edge = np.linspace(0.5, 1 - (SHORT_ARC + 1) / n, _CELLS + 1)
    middle = (edge[1:] + edge[:-1]) / 2
    mass = np.diff(1 / (1 - edge) - 1 / edge + 2 * np.log(edge / (1 - edge)), axis=0)
    integral = (_nu(t / np.sqrt(n * middle * (1 - middle))) ** 2 * mass).sum(axis=0)
    return t**3 * np.exp(-(t**2) / 2) / math.sqrt(8 * math.pi) * integral


def arc_widths(n: NDArray, least: int, most: NDArray) -> tuple[NDArray, NDArray]:
    """(widths, pieces): a few widths from `least` to `most`, and how many arcs each stands for."""
    width = np.geomspace(least, most, _WIDTHS)
    share = width * np.log(most / least) / (_WIDTHS - 1)
    share[[0, -1]] = (share[[0, -1]] + 1) / 2
    share[-1] -= (2 * most == n) / 2  # An arc of half the circle is its own complement.
    return width, n * share


def leading_share(t: NDArray, z: NDArray, variance: NDArray, width: NDArray, n: NDArray) -> NDArray:
    """Arcs that reach a statistic overlap in clumps. This share of them lead theirs, and so count as events.

    An arc leads if neither widening nor narrowing it would do better. Widening adds ordinary values, and
    narrowing takes off the arc's own, which have this `variance`. `t` and `z` are both its statistic:
    in the SD that is left beside the arc, and in that of the whole piece.
    """
    scale = np.sqrt(n / (width * (n - width)))
    outward, inward = t * scale, z * scale / np.sqrt(np.maximum(variance, _LEAST_VARIANCE))
    return (outward * inward / 2) ** 2 * _nu(outward) * _nu(inward)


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
