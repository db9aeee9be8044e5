"""Users' tables in memory: pandas, polars, pyarrow, or a dict of columns."""
