"""Corrections that treat each sample alone, and so leave the probes' offsets in."""

from gpucnv.methods.sample_waves.gc import GCWaves
from gpucnv.methods.sample_waves.loess import Loess
from gpucnv.methods.sample_waves.plain import NoWaves

__all__ = ["GCWaves", "Loess", "NoWaves"]
