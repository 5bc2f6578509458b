"""Chromosomes, builds, ploidy, intervals and pedigrees."""
