"""Holding out a share of each class from a stream of records, with all copies of a text together.

A text is held out if its fingerprint is low. A survey of the fingerprints finds the few exceptions
to that rule which give each class its exact share.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from fastbow.jobs.counting import CountedCorpus, Surveyor
from fastbow.jobs.executor import Parts
from fastbow.jobs.job import Job
from fastbow.jobs.labelled_rows import Keys, LabelledRows, Subset, joined
from fastbow.sklearn_compat.labels import numbered
from fastbow.text_model.packed_rows import ReadyRows

# Past this many records, only a sample of the fingerprints is kept.
_MOST_KEYS = 1 << 22
_SAMPLE_TEXTS = 20_000
_SAMPLE_BYTES = 32 << 20
_FEWEST_SAMPLE_TEXTS = 500


class Holdout(NamedTuple):
    """A corpus split into the records that a trial trains on, and those that it is scored on."""

    rest: Subset
    held_out: Subset
    #: All the held-out texts, or as many as calibrating needs. None if none is held out.
    sample: Subset | None
    #: The number of records that repeat an earlier text. In a very large corpus it is an estimate.
    copies: int
    is_estimate: bool


@dataclass
class Survey:
    """The fingerprints and labels of some records, from which `split` chooses."""

    #: Each record's fingerprint, if its last ``skipped_bits`` are zeros, and its label's number.
    keys: Keys
    numbers: NDArray[np.int32]
    #: The distinct labels. Any list of labels counts as None.
    labels: list[Any]
    skipped_bits: int
    records: int
    text_size: int

    @property
    def size(self) -> int:
        return len(self.keys)


def _survey(groups: list[LabelledRows]) -> Survey:
    records = joined(groups)
    if pa.types.is_list(records.labels.type):
        labels, numbers = [None], np.zeros(len(records), np.int32)
    else:
        encoded = records.labels.dictionary_encode()
        labels, numbers = encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.int32)
    keys = np.zeros(0, np.uint64) if records.keys is None else records.keys
    return Survey(keys, numbers[: len(keys)], labels, 0, len(records), records.text_size)


def _merged(surveys: Sequence[Survey]) -> Survey:
    labels, places = numbered([label for survey in surveys for label in survey.labels])
    starts = np.cumsum([0, *(len(survey.labels) for survey in surveys)])
    numbers = np.concatenate(
        [places[at + s.numbers] for at, s in zip(starts, surveys, strict=False)]
    )
    keys, bits = np.concatenate([s.keys for s in surveys]), max(s.skipped_bits for s in surveys)
    while (is_kept := keys & np.uint64((1 << bits) - 1) == 0).sum() > _MOST_KEYS and bits < 32:
        bits += 1
    sizes = sum(s.records for s in surveys), sum(s.text_size for s in surveys)
    return Survey(keys[is_kept], numbers[is_kept].astype(np.int32), labels, bits, *sizes)


SURVEYOR = Surveyor(_survey, _merged)


def split(corpus: CountedCorpus, share: float) -> Holdout:
    """Hold out that share of each class's distinct texts: those with the lowest fingerprints."""
    survey: Survey = corpus.survey
    # A text with several labels counts under the one that sorts first, whatever the records' order.
    ranks = np.argsort(np.argsort([repr(label)[:100] for label in survey.labels], kind="stable"))
    order = np.argsort(survey.keys)
    firsts = np.flatnonzero(np.diff(survey.keys[order], prepend=~survey.keys[order[:1]]))
    keys = survey.keys[order[firsts]]
    classes = np.minimum.reduceat(ranks[survey.numbers[order]], firsts)
    sizes, places = np.bincount(classes), np.empty(len(keys), np.intp)
    places[np.argsort(classes, kind="stable")] = np.arange(len(keys))
    is_held = places - (sizes.cumsum() - sizes)[classes] < np.floor(sizes * share + 1e-9)[classes]
    limit = np.uint64(share * 2**64)
    side = partial(_are_on_side, limit, keys[is_held != (keys < limit)])

    fitting = _SAMPLE_BYTES * survey.records // max(survey.text_size, 1)
    sample = keys[is_held][: min(max(fitting, _FEWEST_SAMPLE_TEXTS), _SAMPLE_TEXTS)]
    return Holdout(
        Subset(corpus, partial(side, False)),
        Subset(corpus, partial(side, True)),
        Subset(corpus, partial(_are_among, sample)) if len(sample) else None,
        (len(survey.keys) - len(keys)) << survey.skipped_bits,
        survey.skipped_bits > 0,
    )


def _are_on_side(limit: np.uint64, exceptions: Keys, is_held: bool, keys: Keys) -> NDArray[Any]:
    return ((keys < limit) != _are_among(exceptions, keys)) == is_held


def _are_among(sorted_keys: Keys, keys: Keys) -> NDArray[np.bool_]:
    return sorted_keys.searchsorted(keys) < sorted_keys.searchsorted(keys, "right")


@dataclass
class _Sample:
    #: Each record's fingerprint and the repr of its label, which are distinct and in order.
    pairs: list[tuple[int, str]]
    labels: list[Any]
    #: A list of texts, or a matrix.
    documents: Any

    @property
    def size(self) -> int:
        return len(self.pairs)


def distinct_records(job: Job) -> tuple[Any, list[Any]]:
    """The documents and labels of a job over `LabelledRows`, whatever the records' order."""
    sample = job.total("Calibrating", _samples, None, _distinct)
    assert sample is not None
    is_matrix = sp.issparse(sample.documents)
    return ReadyRows(sample.documents) if is_matrix else sample.documents, sample.labels


def _samples(_: None, parts: Parts) -> Iterator[_Sample]:
    for part in parts:
        labels, given = part.labels.to_pylist(), part.documents
        pairs = list(zip(part.keys.tolist(), map(repr, labels), strict=True))
        yield _Sample(
            pairs, labels, given.matrix if isinstance(given, ReadyRows) else given.to_pylist()
        )


def _distinct(samples: Sequence[_Sample]) -> _Sample:
    pairs = [pair for sample in samples for pair in sample.pairs]
    labels = [label for sample in samples for label in sample.labels]
    firsts = {pair: row for row, pair in reversed(list(enumerate(pairs)))}
    rows, parts = [firsts[pair] for pair in sorted(firsts)], [s.documents for s in samples]
    if sp.issparse(parts[0]):
        documents = (sp.vstack(parts, format="csr") if len(parts) > 1 else parts[0])[rows]
    else:
        texts = [text for part in parts for text in part]
        documents = [texts[row] for row in rows]
    return _Sample(sorted(firsts), [labels[row] for row in rows], documents)
