"""gpucnv beside its peers. Run with scripts/benchmark."""
