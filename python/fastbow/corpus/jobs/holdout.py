"""Holding out a share of each class as the records stream by."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow.corpus.jobs.job import Job, Parts


def split(job: Job, share: float) -> tuple[Job, Job]:
    """Split a job into the records to train on, and the held-out ``share`` of each class."""
    return job.only(partial(_side, share, False)), job.only(partial(_side, share, True))


def _side(share: float, is_held: bool, parts: Parts) -> Parts:
    """Hold out records at even steps within each partition, so that all workers agree."""
    partition, seen = -1, Counter[Any]()
    for part in parts:
        partition, seen = part.partition, seen if part.partition == partition else Counter()
        if pa.types.is_list(part.labels.type):
            labels, numbers = [None], np.zeros(len(part.texts), np.intp)
        else:
            encoded = part.labels.dictionary_encode()
            labels, numbers = encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.intp)
        counts, order = np.bincount(numbers, minlength=len(labels)), numbers.argsort(kind="stable")
        firsts = np.array([seen[label] for label in labels], int) - (counts.cumsum() - counts)
        ranks = np.empty(len(numbers))
        ranks[order] = np.arange(len(numbers)) + firsts[numbers[order]]
        seen.update(dict(zip(labels, counts.tolist(), strict=True)))
        kept = (np.floor((ranks + 1) * share) > np.floor(ranks * share)) == is_held
        texts, labels = part.texts.filter(kept), part.labels.filter(kept)
        yield replace(part, texts=texts, labels=labels, ids=None, is_kept=kept[kept])
