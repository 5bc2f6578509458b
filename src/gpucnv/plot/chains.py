"""What `gpucnv.segment` drew in one window."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.plot.colours import GAIN, INK, LOSS, MUTED, NEUTRAL, category
from gpucnv.plot.panels import Panels, dot_size, dots, heading, key, legend, panel, panels, plain
from gpucnv.plot.thinning import share_note
from gpucnv.plot.tracks import Track, bars
from gpucnv.store.arrays import evenly
from gpucnv.store.samples import counted

if TYPE_CHECKING:
    from gpucnv.methods.bayes.posterior import Posterior

_MOST_DRAWS, _MOST_NAMED_CHAINS = 1000, 8
_ENDS = {"start": (category(2), "^"), "stop": (category(3), "v")}
_TRACED = {"start": "Start (probe)", "stop": "Stop (probe)", "amplitude": "Amplitude", "noise": "Noise SD"}


def posterior(
    posterior: "Posterior", window: Hashable = 0, ax: Panels = None, *, probes: pd.DataFrame | None = None
) -> NDArray:
    """The values with the fitted events, and under them the probability of each start and stop.

    `window` is a name or a position. With `probes`, as in ``result.signal(region).probes``, x is in bases.
    """
    at, name = _window(posterior, window)
    values, draws = posterior.values.iloc[:, at].to_numpy(), posterior.draws(name)
    if probes is not None and len(probes) != len(values):
        raise GpucnvError(
            f"The window has {len(values):,} probes, not {len(probes):,}. Give its own, or none."
        )
    left = np.arange(len(values)) if probes is None else probes["start"].to_numpy()
    right = left + 1 if probes is None else probes["end"].to_numpy()
    x, axes = (left + right) / 2, panels(ax, (8, 4.8), [3, 2])

    dots(axes[0], x, values, NEUTRAL, dot_size(len(x)), alpha=0.8)
    # Level along a probe, and sloping across the gap in which an end may lie anywhere.
    outline = np.column_stack([left, right]).ravel()
    axes[0].plot(outline, posterior.fitted.iloc[:, at].to_numpy().repeat(2), color=INK, linewidth=1.2)
    events = posterior.events[[each == name for each in posterior.events["window"]]]
    entries = {"posterior mean": key(INK, "")}
    for event in events.to_dict("records"):
        colour, kind = (LOSS, "loss") if event["amplitude_median"] < 0 else (GAIN, "gain")
        ends = left[[event["start_median"]]], right[[event["stop_median"] - 1]]
        bars(
            axes[0], *ends, event["amplitude_low"], event["amplitude_high"], colour, alpha=0.35, linewidth=0.8
        )
        entries[f"{kind}, 95% interval"] = key(colour, alpha=0.5)
    axes[0].set_ylabel("Signal")
    legend(axes[0], entries)

    if len(events):
        for (end, (colour, marker)), edges in zip(_ENDS.items(), (left, right), strict=True):
            probe = draws[end].ravel().astype(int) - (end == "stop")
            chance = np.bincount(probe, minlength=len(x)) / draws["noise"].size
            drawn = chance > 0
            axes[1].vlines(edges[drawn], 0, chance[drawn], colors=colour, linewidth=1.3)
            dots(axes[1], edges[chance >= 0.02], chance[chance >= 0.02], colour, 7, marker=marker)
    axes[1].plot(outline, posterior.probability.iloc[:, at].to_numpy().repeat(2), color=MUTED, linewidth=0.8)
    axes[1].set(ylim=(0, 1.06), ylabel="Probability")
    legend(axes[1], {end: key(*style) for end, style in _ENDS.items()} | {"in an event": key(MUTED, "")})
    if probes is None:
        for each in axes:
            each.set_xlim(0, len(x))
        axes[1].set_xlabel("Probe")
    else:
        Track.of([str(probes["chrom"].iloc[0])], left.min(), right.max()).draw(axes)
    _heading(axes[0], posterior, at)
    axes[0].figure.align_ylabels(axes)
    return axes


def traces(posterior: "Posterior", window: Hashable = 0, ax: Panels = None) -> NDArray:
    """Each chain's draws, in four panels: the events' starts, stops and amplitudes, and the noise."""
    at, name = _window(posterior, window)
    draws = posterior.draws(name)
    chains, kept = draws["noise"].shape
    shown, axes = evenly(np.arange(kept), _MOST_DRAWS), panels(ax, (8, 6), [1] * len(_TRACED))
    for each, (quantity, label) in zip(axes, _TRACED.items(), strict=True):
        each.set(ylabel=label, xlim=(0, kept - 1))
        if quantity not in draws:
            each.text(0.5, 0.5, "no event", ha="center", va="center", color=MUTED, transform=each.transAxes)
            each.set_yticks([])
            continue
        for chain, drawn in enumerate(draws[quantity]):
            each.plot(shown, drawn[shown], color=category(chain), linewidth=0.6, alpha=0.8)
        if quantity in _ENDS:
            each.set_ylim(draws[quantity].min() - 1, draws[quantity].max() + 1)
            each.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes[-1].set_xlabel("Draw")
    if chains <= _MOST_NAMED_CHAINS:
        legend(axes[0], {f"chain {chain + 1}": key(category(chain), "") for chain in range(chains)})
    _heading(axes[0], posterior, at, share_note(len(shown), kept, "draws"))
    axes[0].figure.align_ylabels(axes)
    return axes


def bayes_factors(posterior: "Posterior", window: Hashable = 0, ax: Panels = None) -> Axes:
    """The log Bayes factor of each number of events against none, and the number that was chosen."""
    at, _ = _window(posterior, window)
    factors = posterior.log_bayes_factors.iloc[at].to_numpy(float)
    if not len(factors):
        raise GpucnvError("The number of events was given, so it has no Bayes factors. Leave out `events`.")
    possible, chosen = np.flatnonzero(np.isfinite(factors)), int(posterior.windows["events"].iloc[at])
    ax = panel(ax, (5.5, 3.8))
    ax.axhline(0, color=MUTED, linewidth=0.6)
    ax.plot(possible, factors[possible], color=NEUTRAL, marker="o", markersize=5, linewidth=1.2)
    dots(ax, [chosen], [factors[chosen]], category(2), 9, marker="D")
    ax.set(xticks=possible, xlabel="Number of events", ylabel="Log Bayes factor against none")
    legend(ax, {f"chosen: {factors[chosen]:,.1f}": key(category(2), "D")}, inside=True)
    _heading(ax, posterior, at)
    return ax


def _window(posterior: "Posterior", window: Any) -> tuple[int, Any]:
    """Its position and its name. A name wins."""
    if not hasattr(posterior, "log_bayes_factors"):
        raise GpucnvError(f"A {type(posterior).__name__} has no draws. Give what gpucnv.segment returns.")
    names = posterior.windows.index.tolist()
    if window in names:
        return names.index(window), window
    if isinstance(window, int | np.integer) and 0 <= window < len(names):
        return int(window), names[window]
    raise GpucnvError(
        f"There is no window {window!r}. Give a name, such as {names[0]!r}, or a number below {len(names):,}."
    )


def _heading(ax: Axes, posterior: "Posterior", at: int, *notes: str) -> None:
    name, facts = posterior.windows.index[at], posterior.windows.iloc[at]
    title = plain(name) if isinstance(name, str) else f"Window {plain(name)}"
    verdict = "Converged" if facts["converged"] else "Not converged"
    checks = f"{verdict}: R-hat {facts['r_hat']:.3f}, effective sample size {facts['ess']:,.0f}."
    heading(ax, f"{title}: {counted(int(facts['events']), 'event')}", checks, *notes)
