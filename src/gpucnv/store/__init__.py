"""Cohorts, models and results on Zarr, and the streaming of their blocks."""
