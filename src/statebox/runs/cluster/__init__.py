"""Playing a run's trials on the workers of a Dask cluster."""
