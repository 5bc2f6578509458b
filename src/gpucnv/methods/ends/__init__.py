"""How sure the ends are: of each call by sampling, and of each locus by pooling its carriers."""
