"""Turning a corpus into shards of a matrix, in a way that can be stopped and run again."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from copy import copy
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import parquet
from sklearn.base import clone

from fastbow.adapter import compat
from fastbow.corpus import chunks
from fastbow.corpus.formats.source import Source
from fastbow.corpus.jobs import shards as shard_folder
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.corpus.jobs.shards import VECTORIZER, Shards
from fastbow.corpus.jobs.terms import MOST_TERMS, fitted_vectorizer
from fastbow.corpus.reading import copies_of, sources_of
from fastbow.corpus.writing import check_outside
from fastbow.storage import model_file
from fastbow.storage.atomic import StrPath, locked, replacing
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer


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
    first pass. If the job is run again after a failure, it keeps the finished shards. Only one job
    may write a folder at a time. The other parameters are as in :func:`train`.

    >>> import tempfile
    >>> from fastbow import HashingVectorizer, corpus
    >>> reviews, hashing = corpus.read("examples/reviews.csv"), HashingVectorizer(n_features=64)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [shard.shape for shard in corpus.vectorize(reviews, folder, hashing)]
    [(120, 64)]
    """
    job, folder = Job(data, None, client, progress, _passing_labels), Path(folder)
    vectorizer = TfidfVectorizer() if vectorizer is None else vectorizer
    if not isinstance(vectorizer, CountVectorizer | HashingVectorizer):
        kind = type(vectorizer).__name__
        raise ValueError(f"vectorize needs one of fastbow's vectorizers, not a {kind}.")
    compat.check_parameters(vectorizer)
    settings = shard_folder.settings_fingerprint(vectorizer)
    check_outside(folder, job.corpus)
    folder.mkdir(parents=True, exist_ok=True)
    stamp = {"settings": settings, "input": _input(job)}
    with locked(folder), shard_folder.claimed(folder, stamp):
        if (folder / VECTORIZER).exists():
            fitted = model_file.load(folder / VECTORIZER)
            fitted.n_jobs = vectorizer.n_jobs
        else:
            fitted = _fitted(job, vectorizer, max_terms)
            model_file.save(fitted, folder / VECTORIZER)
        shards = list(job.results("Vectorizing", _shards, (fitted, folder.absolute())))
        if not shards:
            raise ValueError(chunks.NO_RECORDS)
        if not job.collections and _input(job) != stamp["input"]:
            raise ValueError(f"The input changed while it was read, so {folder} is not to be used.")
        rows = 0
        for shard in shards:
            shard["first_row"], rows = rows, rows + shard["rows"]
        width = fitted.transform([""]).shape[1]
        contents = stamp | {"rows": rows, "columns": width, "shards": shards}
        shard_folder.write_manifest(folder, contents)
        return Shards(folder)


def _passing_labels(source: Source) -> Source:
    """Labels are only copied, so a record may lack one unless the user named their column."""
    source = copy(source)
    source.passes_labels = source.options.label is None
    return source


def _fitted(job: Job, vectorizer: Any, max_terms: int) -> Any:
    if isinstance(vectorizer, HashingVectorizer):
        return clone(vectorizer).fit([])
    if vectorizer.__sklearn_is_fitted__():
        return vectorizer
    return fitted_vectorizer(job, vectorizer, max_terms)


def _input(job: Job) -> str:
    """Fingerprint the files, the options for reading them, and where shards would start."""
    digest = hashlib.sha256(b"%d" % chunks.GROUP_SIZE)
    # A Dask collection is read, since its keys may stay the same when its files change.
    for part in job.results("Checking", _digests, None) if job.collections else ():
        digest.update(part)
    for source in sources_of(job.corpus):
        digest.update(repr((source.options, len(source.partitions()))).encode())
        for path in source.files():
            if path in copies_of(job.corpus):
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
        digest = hashlib.sha256(b"%d," % part.partition + np.diff(offsets).tobytes())
        digest.update(text[offsets[0] : offsets[-1]] if text else b"")
        yield digest.digest()


def _shards(shared: tuple[Any, Path], parts: Parts) -> Iterator[dict[str, Any]]:
    vectorizer, folder = shared
    for partition, its_parts in groupby(parts, attrgetter("partition")):
        for number, group in enumerate(chunks.chunk_groups(its_parts)):
            if not len(texts := chunks.texts_of(group)):
                continue
            name, records = f"part-{partition:07}-{number:05}.npz", _records(group)
            records_path = folder / shard_folder.records_file(name)
            if records is not None and not records_path.exists():
                with replacing(records_path) as file:
                    parquet.write_table(records, file)
            if not zipfile.is_zipfile(folder / name):
                matrix = vectorizer.transform(texts)
                with replacing(folder / name) as file:
                    sp.save_npz(file, matrix, compressed=False)
                del matrix
            first = group[0].first + 1
            skipped = np.flatnonzero(~np.concatenate([part.is_kept for part in group]))
            yield {
                "file": name,
                "rows": len(texts),
                "source": group[0].source.name,
                "first_record": first,
                "skipped_records": (first + skipped).tolist(),
                "has_records": records is not None,
            }


def _records(group: list[chunks.CheckedChunk]) -> Any:
    columns = {}
    if group[0].ids is not None:
        columns["id"] = pa.chunked_array([part.ids for part in group])
    if group[0].labels is not None:
        labels = [part.labels for part in group]
        is_uniform = len({column.type for column in labels}) == 1
        columns["label"] = pa.chunked_array(labels) if is_uniform else chunks.joined_labels(labels)
    return pa.table(columns) if columns else None
