"""The shard folders that a release is asked to write."""

import json
from pathlib import Path

import numpy as np
from fastbow import CountVectorizer, HashingVectorizer, TfidfVectorizer, corpus

from tests.released.texts import LABEL_SETS, LABELS, NUMBERS, TEXTS

UNFINISHED = "unfinished"


def _file(name, rows=slice(None), **columns):
    columns = {"text": TEXTS, **columns}
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records[rows]))
    return name


def resumable_job(folder):
    """Files are known by their absolute paths, so only a job on a collection can move machines."""
    from dask import bag

    data = bag.from_sequence(TEXTS, npartitions=3)
    return corpus.vectorize(data, folder, TfidfVectorizer(min_df=2))


def write_folders(root):
    """Write the finished folders. The inputs go in the working folder, under relative names."""
    ids = [f"id-{number}" for number in range(len(TEXTS))]
    labelled = corpus.read(_file("labelled.jsonl", label=LABELS))
    parts = [_file(f"part-{at}.jsonl", slice(at, at + 3), label=NUMBERS) for at in (0, 3, 6)]
    jobs = {
        "counts": (labelled, CountVectorizer(ngram_range=(1, 2), dtype=np.int32)),
        "hashing": (corpus.read(_file("plain.jsonl")), HashingVectorizer(n_features=97)),
        "fitted-float32": (labelled, TfidfVectorizer(dtype=np.float32).fit(TEXTS[:4])),
        "ids": (corpus.read(_file("ids.jsonl", key=ids, label=LABELS), id="key"), None),
        "multilabel": (corpus.read(_file("tags.jsonl", label=LABEL_SETS)), None),
        "several": (corpus.read(parts), TfidfVectorizer(min_df=2)),
    }
    return {
        name: corpus.vectorize(data, root / name, vectorizer)
        for name, (data, vectorizer) in jobs.items()
    }


def interrupt(folder):
    """Leave a finished folder as it was before its last shard was written."""
    max(folder.glob("part-*.npz")).unlink()
    manifest = json.loads((folder / "manifest.json").read_text())
    for key in ("rows", "columns", "shards"):
        del manifest[key]
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
