"""Connecting to the Dask cluster that --scheduler names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


@contextmanager
def client_of(scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError as error:
        raise ImportError(
            '--scheduler needs the "dask" extra: pip install ".[dask]" in a clone of fastbow.'
        ) from error
    dask: Any = distributed
    with dask.Client(scheduler, timeout=10) as client:
        if not client.nthreads():
            click.echo("Waiting for a worker to join the cluster.", err=True)
        try:
            yield client
        except dask.KilledWorker as error:
            raise ValueError(f"Workers kept dying, perhaps for lack of memory. {error}") from error
