"""The only code that knows the Zarr layout (docs/cache.md)."""
