"""The corpora in the folder that FASTBOW_CORPORA names, for tests and benchmarks."""

import gzip
import json
import os
from functools import lru_cache
from pathlib import Path

import pytest

FOLDER = os.environ.get("FASTBOW_CORPORA")
NAMES = (
    "20newsgroups",
    "ag_news_7600",
    "banking77",
    "imdb",
    "langid_sentences",
    "place_names",
    "sms_spam",
    "tweets_emoji",
    "udhr",
)


class Corpus:
    def __init__(self, records):
        self.records = records

    def texts(self, split=None):
        return [record["text"] for record in self._of(split)]

    def labels(self, split=None):
        return [record["label"] for record in self._of(split)]

    def _of(self, split):
        return (record for record in self.records if split in (None, record.get("split")))


@lru_cache(maxsize=2)
def load(name):
    if not FOLDER:
        pytest.skip("FASTBOW_CORPORA is not set")
    with gzip.open(Path(FOLDER, f"{name}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return Corpus([json.loads(line) for line in lines])
