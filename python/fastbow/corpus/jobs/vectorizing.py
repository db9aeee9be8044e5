"""Turning a corpus into shards of a matrix, in a way that can be stopped and run again."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import parquet
from sklearn.base import clone

from fastbow import _sklearn, storage
from fastbow.atomic import DRAFT_SUFFIX, StrPath, replacing
from fastbow.corpus import batches
from fastbow.corpus.jobs.job import Job, Parts, passing_labels
from fastbow.corpus.jobs.shards import (
    MANIFEST,
    VECTORIZER,
    VERSION,
    Shards,
    read_manifest,
    records_file,
)
from fastbow.corpus.jobs.terms import MOST_TERMS, fitted_vectorizer
from fastbow.corpus.writing import check_outside
from fastbow.estimators import shallow_copy
from fastbow.storage.encoding import fingerprint
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer

_OUTPUTS = ("part-*.npz", "records-*.parquet", VECTORIZER)


def vectorize(
    data: Any,
    folder: StrPath,
    vectorizer: Any = None,
    *,
    client: Any = None,
    max_terms: int = MOST_TERMS,
    progress: bool = False,
) -> Shards:
    """Write a row for each record into ``folder``, and return the :class:`Shards`.

    ``vectorizer`` is ``TfidfVectorizer()`` by default. If it is not fitted, a copy is fitted in a
    first pass. Run again after a failure, the job keeps the shards that it had finished. The other
    parameters are as in :func:`train`.

    >>> import tempfile
    >>> from fastbow import HashingVectorizer, corpus
    >>> reviews, hashing = corpus.read("examples/reviews.csv"), HashingVectorizer(n_features=64)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [shard.shape for shard in corpus.vectorize(reviews, folder, hashing)]
    [(120, 64)]
    """
    job, folder = Job(data, None, client, progress, passing_labels), Path(folder)
    vectorizer = TfidfVectorizer() if vectorizer is None else vectorizer
    if not isinstance(vectorizer, CountVectorizer | HashingVectorizer):
        kind = type(vectorizer).__name__
        raise ValueError(f"vectorize needs one of fastbow's vectorizers, not a {kind}.")
    _sklearn.check_parameters(vectorizer)
    stamp = {"settings": _settings(vectorizer), "input": _input(job)}
    check_outside(folder, job.corpus)
    _claim(folder, stamp)

    if (folder / VECTORIZER).exists():
        fitted = storage.load(folder / VECTORIZER)
        fitted.n_jobs = vectorizer.n_jobs
    else:
        try:
            fitted = _fitted(job, vectorizer, max_terms)
            storage.save(fitted, folder / VECTORIZER)
        except BaseException:
            # Nothing was made, so other settings or mended input may use the folder.
            if not _outputs(folder):
                (folder / MANIFEST).unlink()
            raise
    shards = list(job.results("Vectorizing", _shards, (fitted, folder.absolute())))
    if not shards:
        raise ValueError(batches.NO_RECORDS)
    if not job.collections and _input(job) != stamp["input"]:
        raise ValueError(f"The input changed while it was read, so {folder} is not to be used.")
    rows = 0
    for shard in shards:
        shard["first_row"], rows = rows, rows + shard["rows"]
    _remove_drafts(folder)
    width = fitted.transform([""]).shape[1]
    _write_manifest(folder, stamp | {"rows": rows, "columns": width, "shards": shards})
    return Shards(folder)


def _fitted(job: Job, vectorizer: Any, max_terms: int) -> Any:
    if isinstance(vectorizer, HashingVectorizer):
        return clone(vectorizer).fit([])
    if vectorizer.__sklearn_is_fitted__():
        return vectorizer
    return fitted_vectorizer(job, vectorizer, max_terms)


def _settings(vectorizer: Any) -> str:
    vectorizer = shallow_copy(vectorizer)
    vectorizer.n_jobs, vectorizer.progress = None, False
    return fingerprint(vectorizer)


def _input(job: Job) -> str:
    """It changes with the files, how they are read, and where shards would start."""
    digest = hashlib.sha256(b"%d" % batches.STRETCH_SIZE)
    # A collection's keys may stay the same when the files behind it change.
    for part in job.results("Checking", _digests, None) if job.collections else ():
        digest.update(part)
    for source in job.corpus._sources:
        digest.update(repr((source.options, len(source.pieces()))).encode())
        for path in source.files():
            if path in job.corpus._spooled:
                with open(path, "rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            else:
                status = os.stat(path)
                digest.update(ascii((path, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _digests(_: None, parts: Parts) -> Iterator[bytes]:
    for part in parts:
        texts = part.texts.cast(pa.large_string())
        _, offsets, text = texts.buffers()
        offsets = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
        digest = hashlib.sha256(b"%d," % part.piece + np.diff(offsets).tobytes())
        digest.update(text[offsets[0] : offsets[-1]] if text else b"")
        yield digest.digest()


def _claim(folder: Path, stamp: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / MANIFEST).exists():
        manifest = read_manifest(folder)
        for key, cause in (("settings", "other settings"), ("input", "other or changed input")):
            if manifest.get(key) != stamp[key]:
                raise ValueError(
                    f"{folder} holds the output of {cause}. Choose another folder, or empty it."
                )
        _remove_drafts(folder)
    elif strangers := _outputs(folder):
        raise ValueError(f"{strangers[0]} is not from this job. Choose another folder.")
    else:
        _write_manifest(folder, stamp)


def _outputs(folder: Path) -> list[Path]:
    return sorted(path for pattern in _OUTPUTS for path in folder.glob(pattern))


def _remove_drafts(folder: Path) -> None:
    """A process that is killed leaves the one it was writing."""
    for pattern in (*_OUTPUTS, MANIFEST):
        for draft in folder.glob(f".{pattern}.*{DRAFT_SUFFIX}"):
            draft.unlink(missing_ok=True)


def _write_manifest(folder: Path, contents: dict[str, Any]) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(json.dumps({"fastbow_shards": VERSION} | contents, indent=1).encode() + b"\n")


def _shards(shared: tuple[Any, Path], parts: Parts) -> Iterator[dict[str, Any]]:
    vectorizer, folder = shared
    for piece, its_parts in groupby(parts, attrgetter("piece")):
        for number, stretch in enumerate(batches.stretches(its_parts)):
            if not len(texts := batches.texts_of(stretch)):
                continue
            name, records = f"part-{piece:07}-{number:05}.npz", _records(stretch)
            if records is not None and not (folder / records_file(name)).exists():
                with replacing(folder / records_file(name)) as file:
                    parquet.write_table(records, file)
            if not zipfile.is_zipfile(folder / name):
                matrix = vectorizer.transform(texts)
                with replacing(folder / name) as file:
                    sp.save_npz(file, matrix, compressed=False)
                del matrix
            first = stretch[0].first + 1
            skipped = np.flatnonzero(~np.concatenate([part.is_kept for part in stretch]))
            yield {
                "file": name,
                "rows": len(texts),
                "source": stretch[0].source.name,
                "first_record": first,
                "skipped_records": (first + skipped).tolist(),
                "has_records": records is not None,
            }


def _records(stretch: list[batches.Sifted]) -> Any:
    columns = {}
    if stretch[0].ids is not None:
        columns["id"] = pa.chunked_array([part.ids for part in stretch])
    if stretch[0].labels is not None:
        labels = [part.labels for part in stretch]
        is_uniform = len({column.type for column in labels}) == 1
        columns["label"] = pa.chunked_array(labels) if is_uniform else batches.joined_labels(labels)
    return pa.table(columns) if columns else None
