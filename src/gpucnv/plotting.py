"""`gpucnv plot`: from the options of a command to a picture in a file."""

import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np

from gpucnv import plot
from gpucnv.errors import GpucnvError
from gpucnv.exporting import refuse_to_overwrite
from gpucnv.plot.views import View
from gpucnv.store.arrays import PathLike
from gpucnv.store.result import Result
from gpucnv.store.urls import refuse_urls

# Without dates or random names, the same command writes the same bytes.
_METADATA: dict[str, dict[str, None]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_SAVING = {"svg.hashsalt": "gpucnv", "pdf.fonttype": 42}


class _Kind(NamedTuple):
    """The options that follow the folder as the function's arguments, and those that may be given."""

    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()


_SAMPLED = ("posterior", "traces", "bayes-factors")
_KINDS = {
    **dict.fromkeys(("profile", "trio"), _Kind(("sample",), ("region",))),
    **dict.fromkeys(("heatmap", "calls"), _Kind(("region",))),
    "histogram": _Kind(("locus",)),
    **dict.fromkeys(("waves", "frequency"), _Kind(takes=("region",))),
    "dendrogram": _Kind(takes=("leave_out", "by")),
    **dict.fromkeys(_SAMPLED, _Kind(("sample", "region"))),
    "sweep": _Kind(takes=("method",)),
    "pca": _Kind(takes=("components", "by")),
    **dict.fromkeys(("qc", "sex", "manhattan", "qq"), _Kind()),
}


def save_plot(
    kind: str, folder: PathLike, out: PathLike, *, dpi: int = 150, force: bool = False, **options: Any
) -> Path:
    """Draw one kind of plot from a folder. `options` are the command's, and None if they were not given."""
    refuse_urls(folder, out)
    kind, path = kind.lower().replace("_", "-"), Path(out)
    if kind not in _KINDS:
        raise GpucnvError(f"There is no plot named {kind!r}. Choose from {', '.join(_KINDS)}.")
    given = _checked(kind, {name: value for name, value in options.items() if value is not None})
    if (ending := path.suffix.lower()) not in _METADATA:
        raise GpucnvError(f"Cannot tell the format of {path}. End its name in {', '.join(_METADATA)}.")
    refuse_to_overwrite(path, force)

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure = np.ravel(_draw(kind, folder, given))[0].figure
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gpucnv-plot-", dir=path.parent) as staging:
            with matplotlib.rc_context(_SAVING):  # type: ignore[arg-type]
                figure.savefig(Path(staging, path.name), dpi=dpi, metadata=_METADATA[ending])
            return Path(staging, path.name).replace(path)
    except OSError as error:
        raise GpucnvError(f"Cannot write {out}: {error.strerror}. Choose another place.") from error
    finally:
        pyplot.close(figure)


def _checked(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """With a locus in place of a region, wherever one may be."""
    needs, takes = _KINDS[kind]
    allowed = [*needs, *takes, *["locus"] * ("region" in needs + takes)]
    flags = {name: f"--{name.replace('_', '-')}" for name in (*allowed, *given)}
    for name in given:
        if name not in allowed:
            fix = f"It takes {', '.join(flags[each] for each in allowed)}" if allowed else "Leave it out"
            raise GpucnvError(f"plot {kind} has no use for {flags[name]}. {fix}.")
    if "region" in allowed and "locus" in given:
        if "region" in given:
            raise GpucnvError("--region and --locus both say where to look. Give one of them.")
        given["region"] = given.pop("locus")
    examples = {"sample": "NAME", "locus": "NAME", "region": "CHROM:START-END or --locus NAME"}
    if lacking := [f"{flags[name]} {examples[name]}" for name in needs if name not in given]:
        raise GpucnvError(f"plot {kind} needs {', and '.join(lacking)}.")
    if "components" in given:
        numbers = given["components"].split(",")
        given["components"] = tuple(int(each) if each.strip().isdecimal() else each for each in numbers)
    return given


def _draw(kind: str, folder: PathLike, given: dict[str, Any]) -> Any:
    function = getattr(plot, kind.replace("-", "_"))
    arguments = [given.pop(name) for name in _KINDS[kind].needs]
    if kind not in _SAMPLED:
        return function(folder, *arguments, **given)
    from gpucnv.methods.bayes.stepwise import MOST_ROWS
    from gpucnv.segmenting import segment

    result, (sample, region) = Result(folder), arguments
    view = View.of(result, region)
    if not 2 <= len(view) <= MOST_ROWS:
        raise GpucnvError(
            f"plot {kind} takes 2 to {MOST_ROWS:,} probes, and {region} has {len(view):,}. Choose another."
        )
    signal = result.signal(f"{view.track.names[0]}:{view.track.start[0]:.0f}-{view.track.end[0]:.0f}", sample)
    if signal.corrected[sample].count() < 2:
        raise GpucnvError(f"{sample} has no signal in {region}. Choose another sample or region.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "<Posterior")  # The plot says whether it has converged.
        drawn = segment(signal.corrected)
    return function(drawn, probes=signal.probes) if kind == "posterior" else function(drawn)
