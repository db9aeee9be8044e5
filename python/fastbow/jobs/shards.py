"""The folder that `vectorize` writes: its manifest, and reading its shards."""

import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.lib import format as npy
from pyarrow import parquet
from sklearn.base import BaseEstimator

from fastbow import saving
from fastbow.core.csr import check_structure
from fastbow.core.types import Attributes, Csr
from fastbow.corpus.cells import as_strings
from fastbow.sklearn_compat.conventions import shallow_copy
from fastbow.storage import locations
from fastbow.storage.atomic import DRAFT_SUFFIX, replacing
from fastbow.storage.locations import StrPath, joined

VERSION = 1
MANIFEST = "manifest.json"
VECTORIZER = "vectorizer.fastbow"
_OUTPUTS = ("part-*.npz", "records-*.parquet", VECTORIZER)


def _read_manifest(folder: str) -> Attributes:
    path = joined(folder, MANIFEST)
    try:
        with locations.open_bytes(path) as file:
            manifest = json.load(file)
        is_newer = manifest["fastbow_shards"] > VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(f"{path} is damaged, or fastbow did not write it.") from None
    if is_newer:
        raise ValueError(f"{path} is from a newer fastbow: upgrade it.")
    return manifest


def write_manifest(folder: str, contents: Attributes) -> None:
    with replacing(joined(folder, MANIFEST)) as file:
        file.write(json.dumps({"fastbow_shards": VERSION} | contents, indent=1).encode() + b"\n")


def write_matrix(matrix: Csr, file: BinaryIO) -> None:
    """Write what ``save_npz`` does without compression, but make no copy of the arrays."""
    arrays = {"indices": matrix.indices, "indptr": matrix.indptr, "format": b"csr"}
    arrays |= {"shape": matrix.shape, "data": matrix.data}
    arrays |= {"_is_array": True} if isinstance(matrix, sp.sparray) else {}
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            array = np.asarray(values, order="C")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)


def settings_fingerprint(vectorizer: BaseEstimator) -> str:
    """It covers the parameters that decide the rows, and whatever the vectorizer has learned."""
    vectorizer = shallow_copy(vectorizer)
    vectorizer.n_jobs, vectorizer.progress = None, False
    return saving.fingerprint(vectorizer)


@contextmanager
def claimed(
    folder: str, fingerprints: dict[str, str], earlier_input: Callable[[], str]
) -> Iterator[None]:
    """Start or resume a job in the folder, unless it holds the output of another.

    ``earlier_input`` gives the fingerprint that earlier releases took of the same input.
    """
    if not locations.status(joined(folder, MANIFEST)):
        if others := _matching(folder, _OUTPUTS):
            raise ValueError(f"{others[0]} is not from this job. Choose another folder.")
        write_manifest(folder, fingerprints)
    manifest, advice = _read_manifest(folder), "Choose another folder, or empty it."
    # A fitted vectorizer's fingerprint depends on the model file's version, so the vectorizer
    # in the folder is compared too.
    if manifest.get("settings") != fingerprints["settings"] and not (
        locations.status(joined(folder, VECTORIZER))
        and settings_fingerprint(saving.load(joined(folder, VECTORIZER)))
        == fingerprints["settings"]
    ):
        raise ValueError(f"{folder} holds the output of other settings. {advice}")
    if manifest.get("input") != fingerprints["input"] and manifest.get("input") != earlier_input():
        raise ValueError(
            f"{folder} holds the output of other or changed input, or of a file that a cluster "
            f"split in only one of the two runs. {advice}"
        )
    _remove_drafts(folder)
    try:
        yield
        _remove_drafts(folder)
    finally:
        # If nothing was made, other settings or mended input may use the folder.
        if not _matching(folder, _OUTPUTS):
            locations.remove(joined(folder, MANIFEST))


def _remove_drafts(folder: str) -> None:
    """A process or a worker that is killed leaves the file that it was writing."""
    for draft in _matching(folder, [f".{each}.*{DRAFT_SUFFIX}" for each in (*_OUTPUTS, MANIFEST)]):
        locations.remove(draft)


def _matching(folder: str, patterns: Sequence[str]) -> list[str]:
    names = locations.names_in(folder)
    return [joined(folder, name) for name in names if any(fnmatchcase(name, p) for p in patterns)]


def records_file(shard: str) -> str:
    return shard.replace("part-", "records-").replace(".npz", ".parquet")


class Shards:
    """The output of :func:`vectorize`. Iterating it gives each shard's CSR matrix, in order.

    Attributes
    ----------
    shape : tuple
        The rows and columns of all the shards together.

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
        self._folder = locations.located(folder)
        manifest = _read_manifest(self._folder)
        if "shards" not in manifest:
            raise ValueError(f"The job that writes {self._folder} has not finished. Run it again.")
        self._shards = manifest["shards"]
        self.shape: tuple[int, int] = manifest["rows"], manifest["columns"]

    def __len__(self) -> int:
        return len(self._shards)

    def __iter__(self) -> Iterator[Csr]:
        return map(self._matrix, self._shards)

    def __repr__(self) -> str:
        return f"<{len(self):,} shards of shape {self.shape} in {self._folder}>"

    def matrix(self) -> Csr:
        """Load all the rows as one CSR matrix."""
        return sp.vstack(list(self), format="csr")

    def vectorizer(self) -> BaseEstimator:
        """Load the fitted vectorizer."""
        return saving.load(joined(self._folder, VECTORIZER))

    def records(self) -> pa.Table:
        """Load a pyarrow table of each row's source, record number from 1, and any id or label."""
        tables = list(map(self._records, self._shards))
        types = {(field.name, field.type) for table in tables for field in table.schema}
        mixed = {name for name, kind in types if kind != dict(types)[name]}
        # A column whose type differs between the files becomes strings.
        for at, table in enumerate(tables):
            columns = zip(table.column_names, table.columns, strict=True)
            tables[at] = pa.table({n: as_strings(c) if n in mixed else c for n, c in columns})
        return pa.concat_tables(tables, promote_options="permissive")

    def _matrix(self, shard: Attributes) -> Csr:
        path = joined(self._folder, PurePath(shard["file"]).name)
        with locations.open_bytes(path) as file:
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

    def _records(self, shard: Attributes) -> pa.Table:
        first, skipped = shard["first_record"], shard["skipped_records"]
        numbers = np.setdiff1d(np.arange(first, first + shard["rows"] + len(skipped)), skipped)
        # Earlier releases wrote a URL with its password.
        source = str(locations.located(shard["source"]))
        columns = {"source": pa.repeat(source, len(numbers)), "record": numbers}
        if shard["has_records"]:
            name = records_file(PurePath(shard["file"]).name)
            with locations.open_bytes(joined(self._folder, name)) as file:
                table = parquet.ParquetFile(file).read(use_threads=False)
            columns |= zip(table.column_names, table.columns, strict=True)
        return pa.table(columns)
