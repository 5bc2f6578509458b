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
_SENTENCES = {
    "qc": "Samples were checked by",
    "waves": "The signal was corrected by",
    "caller": "Calls came from",
    "refine": "Their ends were sampled by",
    "regions": "Loci were formed by",
    "genotyper": "Genotypes came from",
    "filter": "Calls were marked by",
}


class UsedMethod(NamedTuple):
    lead: str
    name: str
    settings: str
    summary: str
    papers: list[str]


def used_methods(parameters: Mapping[str, Any]) -> list[UsedMethod]:
    """From ``run.json``'s parameters. The page may be passed on, so files have no folders."""
    used = []
    for step in ("qc", "waves") if parameters["until"] else _SENTENCES:
        if chosen := parameters.get(step):
            method = next((each for each in CHOICES[step] if each.__name__ == chosen["method"]), None)
            values = {
                name: PurePath(value).name if isinstance(value, str) else value
                for name, value in chosen.items()
                if name != "method" and value is not None
            }
            name, summary = (method.name, method.summary()) if method else (chosen["method"], "")
            settings = ", ".join(f"{name}={value}" for name, value in values.items())
            used.append(UsedMethod(_SENTENCES[step], name, settings, summary, _PAPERS.get(name, [])))
    return used
