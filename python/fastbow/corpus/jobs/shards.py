"""A folder of vectors, as `vectorize` writes it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fastbow import storage
from fastbow.atomic import StrPath
from fastbow.corpus.writing import as_strings
from fastbow.engine.matrices import check_structure

VERSION = 1
MANIFEST = "manifest.json"
VECTORIZER = "vectorizer.fastbow"


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        is_newer = manifest["fastbow_shards"] > VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(f"{path} is damaged, or fastbow did not write it.") from None
    if is_newer:
        raise ValueError(f"{path} is from a newer fastbow: upgrade it.")
    return manifest


def records_file(shard: str) -> str:
    return shard.replace("part-", "records-").replace(".npz", ".parquet")


class Shards:
    """The output of :func:`vectorize`. Iterating it gives each shard's CSR matrix, in order.

    Attributes
    ----------
    shape : tuple
        Of all the shards together.

    Examples
    --------
    >>> import tempfile
    >>> from fastbow import corpus
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = corpus.vectorize(corpus.read("examples/reviews.csv"), folder)
    ...     Shards(folder).matrix().shape[0], Shards(folder).records().to_pylist()[0]
    (120, {'source': 'examples/reviews.csv', 'record': 1, 'label': 'positive'})
    """

    def __init__(self, folder: StrPath) -> None:
        self._folder = Path(folder)
        manifest = read_manifest(self._folder)
        if "shards" not in manifest:
            raise ValueError(f"The job that writes {folder} has not finished. Run it again.")
        self._shards = manifest["shards"]
        self.shape: tuple[int, int] = manifest["rows"], manifest["columns"]

    def __len__(self) -> int:
        return len(self._shards)

    def __iter__(self) -> Iterator[Any]:
        return map(self._matrix, self._shards)

    def __repr__(self) -> str:
        return f"<{len(self):,} shards of shape {self.shape} in {self._folder}>"

    def matrix(self) -> Any:
        """Load all the rows as one CSR matrix."""
        return sp.vstack(list(self), format="csr")

    def vectorizer(self) -> Any:
        """Load the fitted vectorizer."""
        return storage.load(self._folder / VECTORIZER)

    def records(self) -> Any:
        """Load a pyarrow table of each row's source, record number from 1, and any id or label."""
        tables = list(map(self._records, self._shards))
        for name in ("id", "label"):
            if len({table[name].type for table in tables if name in table.column_names}) > 1:
                tables = [_with_text(table, name) for table in tables]
        return pa.concat_tables(tables, promote_options="permissive")

    def _path(self, name: str) -> Path:
        return self._folder / Path(name).name

    def _matrix(self, shard: dict[str, Any]) -> Any:
        path = self._path(shard["file"])
        with open(path, "rb") as file:
            try:
                matrix = sp.load_npz(file)
                check_structure(matrix)
                if matrix.shape != (shard["rows"], self.shape[1]):
                    raise ValueError("its shape is not that in the manifest")
            except MemoryError:
                raise
            except Exception as error:
                message = f"{path} is damaged: {error}. Delete it, and run the job again."
                raise ValueError(message) from error
        return matrix

    def _records(self, shard: dict[str, Any]) -> Any:
        from pyarrow import parquet

        first, skipped = shard["first_record"], shard["skipped_records"]
        numbers = np.setdiff1d(np.arange(first, first + shard["rows"] + len(skipped)), skipped)
        columns = {"source": pa.repeat(shard["source"], len(numbers)), "record": numbers}
        if shard["has_records"]:
            with open(self._path(records_file(shard["file"])), "rb") as file:
                table = parquet.ParquetFile(file).read(use_threads=False)
            columns |= zip(table.column_names, table.columns, strict=True)
        return pa.table(columns)


def _with_text(table: Any, name: str) -> Any:
    """For a column whose type differs between the files."""
    if name not in table.column_names:
        return table
    return table.set_column(table.column_names.index(name), name, as_strings(table[name]))
