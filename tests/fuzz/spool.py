"""Counts that are packed, kept in a spool and unpacked, against the reference's rows."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace

import fastbow
import numpy as np
import pytest
from fastbow import reference
from fastbow.jobs.executor import Spool
from fastbow.text_model.packed_rows import PackedRows
from fastbow.vectorizers.any_vectorizer import features_of

from tests.fuzz.choices import any_simd_level
from tests.support import as_rows

_WORDS = [f"w{number:02}" for number in range(12)]
# The wider the rows, the fewer bits a cell has for its count. These counts lie around the limits.
_WIDTHS = [1, 2, 97, 2**20, 2**24, 2**24 + 1, 2**29, 2**31 - 1]
_COUNTS = [1] * 20 + [2, 3, 4, 5, 63, 64, 127, 128, 129]


def _texts(choices):
    return [
        "".join(
            f"{choices.choice(_WORDS)} " * choices.choice(_COUNTS)
            for _ in range(choices.randrange(5))
        )
        for _ in range(1 + choices.randrange(6))
    ]


def _hashed(choices):
    parameters = {
        "n_features": choices.choice(_WIDTHS),
        "alternate_sign": choices.choice([True, False]),
        "binary": choices.choice([False, False, True]),
        "norm": choices.choice([None, "l1", "l2"]),
    }
    features = features_of(fastbow.HashingVectorizer(**parameters))
    return features, features, None, reference.HashingVectorizer(**parameters)


def _learned(choices):
    """All the words are counted. The features keep some of them, and may have others."""
    kept = [word for word in _WORDS if choices.randrange(4)]
    vocabulary = sorted(kept + ["a0", "w055", "z0"][: choices.randrange(4)]) or ["z0"]
    name, parameters = choices.choice(
        [
            ("CountVectorizer", {}),
            ("CountVectorizer", {"binary": True}),
            ("TfidfVectorizer", {}),
            ("TfidfVectorizer", {"sublinear_tf": True, "norm": "l1"}),
            ("TfidfVectorizer", {"tf_scheme": "bm25", "idf_scheme": "bm25", "norm": None}),
        ]
    )
    ours, plain = (
        getattr(library, name)(vocabulary=vocabulary, **parameters).fit([" ".join(kept), "w00 z0"])
        for library in (fastbow, reference)
    )
    columns = np.array([vocabulary.index(word) if word in kept else -1 for word in _WORDS], "i4")
    counter = fastbow.CountVectorizer(vocabulary=_WORDS).fit([])
    return features_of(counter), features_of(ours), columns, plain


def _assert_same(matrix, expected):
    for found, row in zip(as_rows(matrix), expected, strict=True):
        for column in found.keys() | row.keys():
            assert found.get(column, 0) == pytest.approx(row.get(column, 0), rel=1e-11, abs=1e-11)


def _damaged(packed, choices):
    name = choices.choice(["offsets", "cells", "large_places", "large_counts", "rows"])
    part = getattr(packed, name).copy()
    if len(part) and choices.randrange(4):
        wrong = choices.choice([0, 1, -1, 99, 2**31 - 1, -(2**31), 2**62, -(2**63)])
        part[choices.randrange(len(part))] = np.array(wrong).astype(part.dtype)
    else:
        part = part[:-1]
    return replace(packed, **{name: part})


def spool(choices):
    """Any choice of rows and columns comes back. Damaged rows are refused or do no harm."""
    counter, features, columns, plain = choices.choice([_hashed, _learned])(choices)
    batches = [_texts(choices) for _ in range(1 + choices.randrange(3))]
    with any_simd_level(choices), closing(Spool(None)) as kept:
        for texts in batches:
            kept.append(PackedRows.of(counter.counts(texts)))
        for texts, packed in zip(batches, kept, strict=True):
            rows = [choices.randrange(len(texts)) for _ in range(1 + choices.randrange(7))]
            packed = replace(packed, rows=np.array(rows, np.int64), columns=columns)
            expected = plain.transform([texts[row] for row in rows])
            _assert_same(packed.matrix(features), expected)

            classes = np.array([choices.randrange(3) for _ in rows])
            # Summing needs memory in proportion to the width.
            if can_sum := features.width <= 2**20:
                sums = [Counter() for _ in range(3)]
                for number, row in zip(classes, expected, strict=True):
                    sums[number].update(row)
                _assert_same(packed.class_sums(features, classes, 3), sums)

            damaged = _damaged(packed, choices)
            with suppress(ValueError):
                matrix = damaged.matrix(features)
                assert all(0 <= column < features.width for column in matrix.indices)
            if can_sum:
                with suppress(ValueError):
                    damaged.class_sums(features, classes, 3)
