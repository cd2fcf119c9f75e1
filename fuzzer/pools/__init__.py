"""Where tasks run: local processes, or the workers of a Dask cluster."""
