"""Turning a corpus into shards of a matrix, in a way that can be stopped and run again."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from sklearn.base import clone

from fastbow import saving
from fastbow.core.threads import thread_count
from fastbow.core.types import Attributes, Csr
from fastbow.corpus import chunks, prefetching
from fastbow.corpus.formats.source import Source
from fastbow.corpus.reading import Corpus, copies_of, sources_of
from fastbow.corpus.writing import check_outside
from fastbow.jobs import shards as shard_folder
from fastbow.jobs.counting import MOST_TERMS, Columns, Surveyor, can_be_counted, counted
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.jobs.shards import VECTORIZER, Shards
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container
from fastbow.sklearn_compat.options import option
from fastbow.storage import locations
from fastbow.storage.atomic import locked, replacing
from fastbow.storage.locations import StrPath, joined
from fastbow.text_model.features import FittedFeatures
from fastbow.vectorizers.any_vectorizer import features_of
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer

if TYPE_CHECKING:
    from dask.typing import DaskCollection
    from distributed import Client

_MOST_WRITERS = 4
Vectorizer = CountVectorizer | HashingVectorizer


@dataclass(frozen=True)
class _Shard:
    #: What the manifest says of it, and its table of ids and labels, if it has any.
    entry: Attributes
    records: pa.Table | None


#: A shard, with a function that makes its rows. It is not called for a shard that is finished.
_Unwritten = tuple[_Shard, Callable[[], Csr]]


def vectorize(
    data: "Corpus | DaskCollection",
    folder: StrPath,
    vectorizer: Vectorizer | None = None,
    *,
    client: "Client | None" = None,
    max_terms: int = MOST_TERMS,
    progress: bool = False,
    temp_dir: StrPath | None = None,
) -> Shards:
    """Write a row for each record into ``folder``, and return the :class:`Shards`.

    ``vectorizer`` is ``TfidfVectorizer()`` by default. If it is not fitted, a copy is fitted on
    the data. If the job is run again after a failure, it keeps the finished shards. Only one job
    may write a folder at a time. The other parameters are as in :func:`train`.

    >>> import tempfile
    >>> from fastbow import HashingVectorizer, corpus
    >>> reviews, hashing = corpus.read("examples/reviews.csv"), HashingVectorizer(n_features=64)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [shard.shape for shard in corpus.vectorize(reviews, folder, hashing)]
    [(120, 64)]
    """
    job = Job(data, None, client, progress, _passing_labels, temp_dir)
    folder = locations.located(folder)
    vectorizer = TfidfVectorizer() if vectorizer is None else vectorizer
    if not isinstance(vectorizer, Vectorizer):
        kind = type(vectorizer).__name__
        raise ValueError(f"vectorize needs one of fastbow's vectorizers, not a {kind}.")
    internals.check_parameters(vectorizer)
    settings = shard_folder.settings_fingerprint(vectorizer)
    check_outside(folder, job.corpus)
    locations.make_folder(folder)
    stamp = {"settings": settings, "input": _input(job)}
    with locked(folder), shard_folder.claimed(folder, stamp, partial(_input, job, _earlier_facts)):
        with _fitted(job, vectorizer, folder, max_terms) as (fitted, unwritten):
            writers = min(thread_count(option(fitted, "n_jobs")), _MOST_WRITERS)
            shared = locations.absolute(folder), writers
            shards = list(unwritten.results("Vectorizing", _written, shared))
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
    source.blank_labels = "passed" if source.options.label is None else "bad"
    return source


@contextmanager
def _fitted(
    job: Job, vectorizer: Vectorizer, folder: str, max_terms: int
) -> Iterator[tuple[Vectorizer, Job]]:
    """The fitted vectorizer, and a job whose parts are `_Unwritten` shards."""
    if locations.status(path := joined(folder, VECTORIZER)):
        fitted = saving.load(path)
        fitted.n_jobs = vectorizer.n_jobs
    elif isinstance(vectorizer, HashingVectorizer):
        saving.save(fitted := clone(vectorizer).fit([]), path)
    elif vectorizer.__sklearn_is_fitted__():
        saving.save(fitted := vectorizer, path)
    else:
        with counted(job, _groups, _described, vectorizer, max_terms, Surveyor()) as corpus:
            fitted, columns = corpus.fitted()
            saving.save(fitted, path)
            features = features_of(fitted) if can_be_counted(fitted) else None
            if isinstance(features, FittedFeatures):
                yield fitted, corpus.job.through(partial(_from_counts, columns, features))
                return
    yield fitted, job.through(partial(_from_texts, fitted))


def _facts(path: str) -> tuple[object, ...]:
    """They leave out a URL's password and signature, which may be renewed between two runs."""
    return str(path), locations.size_of(path), locations.version_of(path)


def _earlier_facts(path: str) -> tuple[object, ...]:
    found = locations.status(path)
    return (locations.address_of(path), found.size, found.modified) if found else ()


def _input(job: Job, facts_of: Callable[[str], tuple[object, ...]] = _facts) -> str:
    """Fingerprint the files, the options for reading them, and where shards would start."""
    digest = hashlib.sha256(b"%d" % chunks.GROUP_SIZE)
    # A Dask collection is read, since its keys may stay the same when its files change.
    for part in job.results("Checking", _digests, None) if job.collections else ():
        digest.update(part)
    for source in sources_of(job.corpus):
        later = source.options.described()
        digest.update(repr((source.options, len(source.partitions()), *later)).encode())
        for path in source.files():
            if path in copies_of(job.corpus):
                with open(path, "rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            else:
                digest.update(ascii(facts_of(path)).encode())
    if job.partitions > sum(len(source.partitions()) for source in sources_of(job.corpus)) > 0:
        # A cluster has split a text file, so its shards start elsewhere.
        digest.update(b"%d" % job.partitions)
    return digest.hexdigest()


def _digests(_: None, parts: Parts) -> Iterator[bytes]:
    for part in parts:
        texts = part.texts.cast(pa.large_string())
        _, offsets, text = texts.buffers()
        offsets = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
        digest = hashlib.sha256(b"%d," % part.partition + np.diff(offsets).tobytes())
        digest.update(text[offsets[0] : offsets[-1]] if text else b"")
        yield digest.digest()


class _Group(list[chunks.CheckedChunk]):
    """The chunks of one shard."""

    number = 0


def _groups(parts: Parts) -> Iterator[_Group]:
    for _, its_parts in groupby(parts, attrgetter("partition")):
        for number, group in enumerate(map(_Group, chunks.chunk_groups(its_parts))):
            group.number = number
            if any(map(len, group)):
                yield group


def _described(group: Any) -> _Shard:
    columns = {}
    if group[0].ids is not None:
        columns["id"] = pa.chunked_array([part.ids for part in group])
    if group[0].labels is not None:
        labels = [part.labels for part in group]
        is_uniform = len({column.type for column in labels}) == 1
        columns["label"] = pa.chunked_array(labels) if is_uniform else chunks.joined_labels(labels)
    skipped = np.flatnonzero(~np.concatenate([part.is_kept for part in group]))
    entry = {
        "file": f"part-{group[0].partition:07}-{group.number:05}.npz",
        "rows": sum(map(len, group)),
        "source": group[0].source.name,
        "first_record": (first := group[0].first + 1),
        "skipped_records": (first + skipped).tolist(),
        "has_records": bool(columns),
    }
    return _Shard(entry, pa.table(columns) if columns else None)


def _from_texts(vectorizer: Vectorizer, parts: Parts) -> Iterator[_Unwritten]:
    for group in _groups(parts):
        yield _described(group), partial(vectorizer.transform, chunks.texts_of(group))


def _from_counts(
    columns: Columns, features: FittedFeatures, batches: Parts
) -> Iterator[_Unwritten]:
    for batch in batches:
        packed, start = columns.of(batch), 0
        for shard, count in batch.groups:
            rows = replace(packed, rows=np.arange(start, start := start + count))
            yield shard, partial(rows.matrix, features, sparse_container())


def _written(shared: tuple[str, int], parts: Parts) -> Iterator[Attributes]:
    """Other threads write the shards, while this one makes the rows of the next."""
    folder, writers = shared
    made = (
        (shard, None if _is_whole(joined(folder, shard.entry["file"])) else make_rows())
        for shard, make_rows in parts
    )
    return prefetching.mapped(partial(_write, folder), made, writers)


def _is_whole(path: str) -> bool:
    if not locations.status(path):
        return False
    with locations.open_bytes(path) as file:
        return zipfile.is_zipfile(file)


def _write(folder: str, made: tuple[_Shard, Csr | None]) -> Attributes:
    shard, matrix = made
    records_path = joined(folder, shard_folder.records_file(shard.entry["file"]))
    if shard.records is not None and not locations.status(records_path):
        with replacing(records_path) as file:
            parquet.write_table(shard.records, file)
    if matrix is not None:
        with replacing(joined(folder, shard.entry["file"])) as file:
            shard_folder.write_matrix(matrix, file)
        _drop_from_cache(joined(folder, shard.entry["file"]))
    return dict(shard.entry)


def _drop_from_cache(path: str) -> None:
    """The next shard then reuses the memory, instead of pushing out the counts that it needs."""
    if hasattr(os, "posix_fadvise") and not locations.is_remote(path):
        with suppress(OSError), open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
