"""Pictures of a result, in one look that is safe for colour-blind readers.

Each function draws on `ax`, or on a new figure, and returns the axes: an array of them if the plot has
panels. For those `ax` is a sequence with one for each, or a single subplot that is then divided.
A result may be given as its folder, and a region as "22", "22:24,000,000-24,300,000" or a locus's name.
"""

from gpucnv.plot.associations import manhattan, qq
from gpucnv.plot.chains import bayes_factors, posterior, traces
from gpucnv.plot.correction import dendrogram, waves
from gpucnv.plot.heatmaps import heatmap
from gpucnv.plot.histograms import histogram
from gpucnv.plot.profiles import profile, trio
from gpucnv.plot.scatters import pca, qc, sex
from gpucnv.plot.stacks import calls, frequency
from gpucnv.plot.sweeps import sweep

__all__ = [
    "bayes_factors",
    "calls",
    "dendrogram",
    "frequency",
    "heatmap",
    "histogram",
    "manhattan",
    "pca",
    "posterior",
    "profile",
    "qc",
    "qq",
    "sex",
    "sweep",
    "traces",
    "trio",
    "waves",
]
