"""The methods paragraph: each step with its parameters, and the papers to cite."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from gpucnv.methods.choices import CHOICES

_MARIONI = "Marioni et al. (2007), Genome Biology 8:R228"
_TEO = "Teo et al. (2010), BMC Bioinformatics 11:147"
_IONITA = "Ionita-Laza et al. (2008), Bioinformatics 24:2350"
_ZHANG = "Zhang and Gerstein (2010), BMC Bioinformatics 11:539"
_PAPERS = {
    "loess": [_MARIONI],
    "cnvmix": [_MARIONI],
    "cnvfinder": ["Fiegler et al. (2006), Genome Research 16:1566"],
    "mgvd": ["Park et al. (2011), PLoS ONE 6:e26975"],
    "cbs": [
        "Olshen et al. (2004), Biostatistics 5:557",
        "Venkatraman and Olshen (2007), Bioinformatics 23:657",
    ],
    "bayes": [_ZHANG],
    "refine": [_ZHANG],
    "cover": [_TEO],
    "composite": [_TEO],
    "graph": [_IONITA],
    "flank": [_IONITA],
}
_LEADS = {
    "qc": "Samples were",
    "waves": "The signal was",
    "caller": "CNVs were",
    "refine": "Their ends and amplitudes were",
    "regions": "Loci were",
    "genotyper": "Genotypes came from",
    "filter": "Calls were",
}
_PHRASES = {
    "qc": "checked for noise, waves, missing values and an excess of calls",
    "cohort": "corrected for probe offsets, factors shared across the cohort, and each sample's own wave",
    "loess": "corrected by a masked loess of each sample",
    "gc": "corrected by regressing each sample on GC content",
    "none": "not corrected for waves",
    "joint": "called by scanning each sample and the cohort, and fitting mixtures of copy numbers",
    "cnvfinder": "called by the thresholds of CNVfinder",
    "cnvmix": "called by CNVmix, with Gaussian mixtures at each probe",
    "mgvd": "called by MGVD, with breakpoints shared by all samples",
    "cbs": "called by circular binary segmentation",
    "bayes": "called by Bayesian segmentation",
    "calls": "read from another tool's calls",
    "refine": "given credible intervals by Gibbs sampling",
    "own": "those that came with the calls",
    "reciprocal": "groups of calls that overlap reciprocally",
    "cover": "formed by COVER, where enough samples have a confident call",
    "composite": "formed by COMPOSITE, where the scores of calls add up",
    "graph": "formed from a graph of recurring breakpoints",
    "union": "the unions of overlapping calls",
    "given": "given in a file",
    "mixture": "a mixture of copy numbers at each locus",
    "overlap": "the calls that overlap each locus",
    "flank": "t tests of each locus against its flanks",
    "filter": "kept, and marked if they met a filter",
}


class UsedMethod(NamedTuple):
    sentence: str
    name: str
    settings: str
    papers: list[str]


def used_methods(parameters: Mapping[str, Any]) -> list[UsedMethod]:
    """From ``run.json``'s parameters. The page may be passed on, so files have no folders."""
    used = []
    for step in ("qc", "waves") if parameters["until"] else _LEADS:
        if chosen := parameters.get(step):
            method = next((each for each in CHOICES[step] if each.__name__ == chosen["method"]), None)
            values = {
                name: PurePath(value).name if isinstance(value, str) else value
                for name, value in chosen.items()
                if name != "method" and value is not None
            }
            name = method.name if method else chosen["method"]
            sentence = f"{_LEADS[step]} {_PHRASES.get(name, name)}"
            settings = ", ".join(f"{name}={value}" for name, value in values.items())
            used.append(UsedMethod(sentence, name, settings, _PAPERS.get(name, [])))
    return used
