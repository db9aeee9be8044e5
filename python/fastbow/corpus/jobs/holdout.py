"""Holding out a share of each class from a stream of records, with all copies of a text together.

A text is held out if its fingerprint is low. One pass over the records finds the few exceptions to
that rule which give each class its exact share, and keeps some held-out texts to calibrate on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastbow.corpus.chunks import NO_RECORDS, CheckedChunk
from fastbow.corpus.jobs.job import Job, Parts
from fastbow.features.fingerprints import fingerprints
from fastbow.labels import numbered

Keys = NDArray[np.uint64]

# Past this many records, only a sample of the fingerprints is kept.
_MOST_KEYS = 1 << 22
_SAMPLE_TEXTS = 20_000
_SAMPLE_BYTES = 32 << 20
_FEWEST_SAMPLE_TEXTS = 500
_HIGHEST_KEY = np.uint64(2**64 - 1)


class Holdout(NamedTuple):
    rest: Job
    held_out: Job
    #: Distinct held-out texts and their labels: all of them, or as many as calibrating needs.
    texts: list[str]
    labels: list[Any]
    #: The number of records that repeat an earlier text. In a very large corpus it is an estimate.
    copies: int
    is_estimate: bool


class _Sample(NamedTuple):
    """The distinct records whose fingerprints are below ``limit``."""

    keys: Keys
    texts: Any
    labels: list[Any]
    limit: np.uint64


@dataclass
class _Survey:
    #: Each record's fingerprint, if its last ``skipped_bits`` are zeros, and its label's number.
    keys: Keys
    numbers: NDArray[np.int32]
    labels: list[Any]
    skipped_bits: int
    sample: _Sample

    @property
    def size(self) -> int:
        return len(self.keys)


def split(job: Job, share: float) -> Holdout:
    if (survey := job.total("Finding copies", _surveys, None, _merged)) is None:
        raise ValueError(NO_RECORDS)
    # A text with several labels counts under the one that sorts first, whatever the records' order.
    ranks = np.argsort(np.argsort([repr(label)[:100] for label in survey.labels], kind="stable"))
    order = np.argsort(ranks[survey.numbers], kind="stable")
    keys, firsts = np.unique(survey.keys[order], return_index=True)
    classes = survey.numbers[order[firsts]]
    sizes, places = np.bincount(classes), np.empty(len(keys), np.intp)
    places[np.argsort(classes, kind="stable")] = np.arange(len(keys))
    is_held = places - (sizes.cumsum() - sizes)[classes] < np.floor(sizes * share + 1e-9)[classes]
    limit = np.uint64(share * 2**64)
    holds_out = partial(_are_held_out, limit, keys[is_held != (keys < limit)])

    rows = np.flatnonzero(holds_out((sample := survey.sample).keys))
    return Holdout(
        job.only(partial(_side, holds_out, False)),
        job.only(partial(_side, holds_out, True)),
        sample.texts.take(rows).to_pylist(),
        [sample.labels[row] for row in rows],
        (len(survey.keys) - len(keys)) << survey.skipped_bits,
        survey.skipped_bits > 0,
    )


def _are_held_out(limit: np.uint64, exceptions: Keys, keys: Keys) -> NDArray[np.bool_]:
    return (keys < limit) != np.isin(keys, exceptions)


def _side(holds_out: Any, is_held: bool, parts: Parts) -> Parts:
    for part in parts:
        kept = holds_out(fingerprints(part.texts)) == is_held
        texts, labels = part.texts.filter(kept), part.labels.filter(kept)
        yield replace(part, texts=texts, labels=labels, ids=None, is_kept=kept[kept])


def _surveys(_: None, parts: Parts) -> Iterator[_Survey]:
    """Only the last survey has the sample, so that most texts are never copied."""
    last, samples = None, list[_Sample]()
    for part in parts:
        if len(part.texts):
            if last is not None:
                yield replace(last, sample=_no_sample())
            last = _survey(part, samples[0].limit if samples else _HIGHEST_KEY)
            samples.append(last.sample)
            if sum(len(sample.keys) for sample in samples[1:]) >= len(samples[0].keys):
                samples = [_smallest(samples)]
    if last is not None:
        yield replace(last, sample=_smallest(samples))


def _no_sample() -> _Sample:
    return _Sample(np.zeros(0, np.uint64), pa.array([], pa.large_string()), [], _HIGHEST_KEY)


def _survey(part: CheckedChunk, limit: np.uint64) -> _Survey:
    keys = fingerprints(part.texts)
    if pa.types.is_list(part.labels.type):
        labels, numbers = [None], np.zeros(len(keys), np.int32)
    else:
        encoded = part.labels.dictionary_encode()
        labels, numbers = encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.int32)
    rows = np.flatnonzero(keys < limit)
    texts = part.texts.take(rows).cast(pa.large_string())
    return _Survey(
        keys,
        numbers,
        labels,
        0,
        _Sample(keys[rows], texts, part.labels.take(rows).to_pylist(), limit),
    )


def _merged(surveys: Sequence[_Survey]) -> _Survey:
    labels, places = numbered([label for survey in surveys for label in survey.labels])
    starts = np.cumsum([0, *(len(survey.labels) for survey in surveys)])
    numbers = np.concatenate(
        [places[at + s.numbers] for at, s in zip(starts, surveys, strict=False)]
    )
    keys, bits = np.concatenate([s.keys for s in surveys]), max(s.skipped_bits for s in surveys)
    while (is_kept := keys % np.uint64(1 << bits) == 0).sum() > _MOST_KEYS and bits < 32:
        bits += 1
    sample = _smallest([survey.sample for survey in surveys])
    return _Survey(keys[is_kept], numbers[is_kept].astype(np.int32), labels, bits, sample)


def _smallest(samples: Sequence[_Sample]) -> _Sample:
    """Join samples, and lower the limit until they are few enough. No order changes the result."""
    keys, limit = np.concatenate([s.keys for s in samples]), min(s.limit for s in samples)
    texts = pa.concat_arrays([sample.texts for sample in samples])
    labels = [label for sample in samples for label in sample.labels]
    below = np.flatnonzero(keys < limit).tolist()[::-1]
    firsts = {
        (key, repr(labels[row])): row for row, key in zip(below, keys[below].tolist(), strict=True)
    }
    rows = np.array([firsts[pair] for pair in sorted(firsts)], np.intp)
    sizes = np.asarray(pc.binary_length(texts))[rows]
    sizes = sizes.clip(_SAMPLE_BYTES // _SAMPLE_TEXTS, _SAMPLE_BYTES // _FEWEST_SAMPLE_TEXTS)
    if len(excess := rows[sizes.cumsum() > _SAMPLE_BYTES]):
        rows = rows[keys[rows] < (limit := keys[excess[0]])]
    return _Sample(keys[rows], texts.take(rows), [labels[row] for row in rows], limit)
