"""Work on more text than fits in memory, here or on a Dask cluster."""
