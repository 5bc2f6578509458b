"""Pure JAX on arrays: no Zarr, pandas or logging."""
