"""Each target makes a case from any bytes, and raises if fastbow gets it wrong.

A panic is either a PanicError or a BaseException, and neither is ever caught here.
"""

import copy
import re
import struct
import tempfile
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

import fastbow
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from fastbow import reference
from fastbow.saving import describe
from fastbow.storage import container

from tests.fuzz.choices import any_simd_level
from tests.fuzz.filters import filters
from tests.fuzz.index import index
from tests.fuzz.patterns import patterns
from tests.fuzz.solvers import solvers
from tests.fuzz.spool import spool
from tests.fuzz.trees import trees
from tests.storage.models import QUERIES, SERVED, VERSION_1, answers, fitted
from tests.storage.mutations import mutate, serve_or_refuse, unless_a_panic
from tests.strategies import NATIVE_PATTERNS
from tests.support import as_rows, assert_close, assert_identical, assert_same_rows

# Older releases of pyarrow cannot build views from buffers.
_STRING_TYPES = [pa.string(), pa.large_string()]
_STRING_TYPES += [pa.string_view()] * hasattr(pa.DataType, "has_variadic_buffers")


def _analysis(choices):
    lowest = choices.choice([1, 1, 2, 3, 4])
    parameters = {
        "analyzer": choices.choice(["word", "word", "char", "char_wb"]),
        "ngram_range": (lowest, lowest + choices.randrange(3)),
        "lowercase": choices.choice([True, False]),
        "strip_accents": choices.choice([None, None, "ascii", "unicode"]),
    }
    if parameters["analyzer"] == "word":
        pattern = choices.choice([*NATIVE_PATTERNS, None, None])
        parameters |= {"token_pattern": pattern} if pattern else {"tokenizer": "unicode"}
        parameters["stop_words"] = choices.choice([None, ["the", "aa"]])
        parameters["negation"] = choices.choice([False, False, True])
        parameters["lemmatizer"] = choices.choice([None, None, {"aa": "b", "ab": "x y"}])
    return parameters


def terms(choices):
    """Tokens, n-grams and hashes equal the reference's."""
    parameters, fewest = _analysis(choices), choices.choice([1, 1, 2])
    # Repeats carry a document over the edges of blocks and windows.
    documents = [choices.choice([1] * 13 + [7, 70, 150]) * choices.text() for _ in range(4)]
    seen = documents[:3]
    ours, plain = (
        library.CountVectorizer(min_df=fewest, **parameters) for library in (fastbow, reference)
    )
    with any_simd_level(choices):
        try:
            expected = plain.fit_transform(seen)
        except ValueError:
            with pytest.raises(ValueError, match=r"empty vocabulary|no terms remain"):
                ours.fit_transform(seen)
            return
        assert_same_rows(ours.fit_transform(seen), expected)
        assert ours.get_feature_names_out().tolist() == plain.get_feature_names_out()
        assert_same_rows(ours.transform(documents), plain.transform(documents))

        documents = [document.encode(errors="ignore").decode() for document in documents]
        ours, plain = (
            library.HashingVectorizer(n_features=97, norm=None, **parameters)
            for library in (fastbow, reference)
        )
        assert_same_rows(ours.transform(pa.array(documents)), plain.transform(documents))


class _Word(str):
    def isascii(self):
        raise AssertionError("A subclass's methods must not be trusted.")


def tokens(choices):
    """Lists of tokens, which are read without counting references, count as in Python."""
    words = [choices.choice([str, str, str, _Word])(choices.text()[:20]) for _ in range(6)]
    # Each string is new, and held only by its list, so that valgrind sees a use after its end.
    documents = [
        [type(word)(f"{word}.") for word in words[choices.randrange(6) :] * choices.randrange(9)]
        for _ in range(3)
    ]
    documents = [choices.choice([list, list, tuple])(each) for each in [*documents, ["last"]]]
    ours = fastbow.CountVectorizer(analyzer=choices.choice(["tokens", list]))
    rows = ours.fit_transform(documents)
    names = ours.get_feature_names_out()
    found = [{names[column]: count for column, count in row.items()} for row in as_rows(rows)]
    assert found == list(map(Counter, documents))
    assert_identical(ours.transform(documents), rows)


def matrices(choices):
    """A CSR matrix is refused if it is malformed, and otherwise works as its dense twin does."""
    height, width = 2 + choices.randrange(5), 1 + choices.randrange(9)
    offsets = np.cumsum([0, *(choices.randrange(5) for _ in range(height))]).tolist()
    columns = [choices.near(choices.randrange(width)) for _ in range(offsets[-1])]
    values = [choices.randrange(4) for _ in range(min(max(choices.near(len(columns)), 0), 99))]
    offsets = [choices.near(offset) for offset in offsets]
    matrix, index_type = sp.csr_array((height, width)), choices.choice([np.int32, np.int64])
    matrix.data = np.array(values, choices.choice([np.float64, np.float32, np.int64, np.uint8]))
    matrix.indices, matrix.indptr = np.array(columns, index_type), np.array(offsets, index_type)
    matrix = _without_cached_flags(matrix)

    labels = [row % 2 for row in range(height)]
    use = choices.choice(
        [
            lambda rows: fastbow.MultinomialNB().fit(rows, labels).predict_proba(rows),
            fastbow.linear_kernel,
            lambda rows: fastbow.top_k(rows, k=2, metric="dot").toarray(),
        ]
    )
    is_sound = (
        offsets[0] == 0
        and offsets == sorted(offsets)
        and offsets[-1] <= len(columns) == len(values)
        and all(0 <= column < width for column in columns[: offsets[-1]])
    )
    with any_simd_level(choices):
        if not is_sound:
            with pytest.raises(ValueError, match="malformed"):
                use(matrix)
            return
        dense = np.zeros((height, width))
        for row in range(height):
            for at in range(offsets[row], offsets[row + 1]):
                dense[row, columns[at]] += values[at]
        assert_close(use(matrix), use(sp.csr_array(dense)))


def _without_cached_flags(matrix):
    for flag in ("_has_canonical_format", "_has_sorted_indices"):
        vars(matrix).pop(flag, None)
    return matrix


def _arrow_strings(choices):
    """Buffers of the right sizes, which is all that the interface leaves unchecked."""
    cells = [choices.text().encode(errors="surrogatepass")[: choices.choice([None] * 9 + [3])]]
    cells += [choices.text().encode(errors="ignore") for _ in range(choices.randrange(4))]
    text, ends = b"".join(cells), np.cumsum([0, *map(len, cells)]).tolist()
    kind = choices.choice(_STRING_TYPES)
    if kind == pa.string_view():
        places = b"".join(
            struct.pack("<i12s", len(cell), cell)
            if len(cell) <= 12
            else struct.pack(
                "<i4sii", *(choices.near(len(cell)), cell), *map(choices.near, [0, at])
            )
            for cell, at in zip(cells, ends, strict=False)
        )
    else:
        inner = [choices.near(end) for end in ends[1:-1]]
        places = np.array([0, *inner, len(text)], "i4" if kind == pa.string() else "i8").tobytes()
    present = choices.choice([None, bytes([choices.randrange(256)])])
    # NumPy allocates exactly, so that valgrind sees a read past the end.
    buffers = [
        part if part is None else pa.py_buffer(np.array(bytearray(part), np.uint8))
        for part in (present, places, text)
    ]
    return pa.Array.from_buffers(kind, len(cells), buffers)


def arrow(choices):
    """A sound Arrow column reads as its Python strings do. Any other is refused or does no harm."""
    column = _arrow_strings(choices)
    if key_type := choices.choice([None, None, None, "i1", "u1", "i2", "u4", "i8"]):
        keys = np.array([choices.near(choices.randrange(len(column))) for _ in range(5)])
        column = pa.DictionaryArray.from_arrays(keys.astype(key_type), column, safe=False)
    column = column[choices.randrange(len(column)) :]
    vectorizer = fastbow.HashingVectorizer(analyzer="char", missing="empty", n_features=97)
    try:
        column.validate(full=True)
    except pa.ArrowException:
        with suppress(ValueError):
            vectorizer.transform(column)
    else:
        assert_identical(vectorizer.transform(column), vectorizer.transform(column.to_pylist()))


@cache
def _saved_models():
    files = [container.read(path)[1:] for path in sorted(VERSION_1.glob("*.fastbow"))]
    return files + [describe(fitted(name)) for name in SERVED]


def models(choices):
    """An altered file with a right checksum is refused with a ValueError, or loads."""
    description, tensors = copy.deepcopy(choices.choice(_saved_models()))
    tensors.pop("description", None)
    for _ in range(1 + choices.randrange(3)):
        mutate(description, tensors, choices)
    with tempfile.TemporaryDirectory() as folder:
        container.write(path := Path(folder, "model"), description, tensors)
        serve_or_refuse(path)
        try:
            model = fastbow.load(path)
        except ValueError:
            return
    with unless_a_panic():
        answers(model)
    with unless_a_panic():
        model.partial_fit(QUERIES, ["bird"] * len(QUERIES))
        answers(model)


def nltk_tokens(choices):
    """Under the switch, NLTK's tokenizers give the sentences and words that they give without."""
    # NLTK takes a second to import, which no other target should wait for.
    from tests.acceleration import test_nltk_tokens as cases

    sentences = cases.punkt.PunktSentenceTokenizer()
    texts = [cases.generated_text(choices), cases.generated_prose(choices)]
    texts.append(choices.text().encode(errors="replace").decode())
    # What Punkt has learned decides most breaks, so its tables are drawn from the texts' own words.
    tables, words = sentences._params, re.findall(r"[^\s.]+", " ".join(texts[:2]).lower())
    tables.abbrev_types = {"dr", "e.g", "j"}
    for word, following in pairwise([*words, "##number##", *words[:1]]):
        tables.ortho_context[word] = choices.randrange(128) & choices.randrange(128)
        choices.choice([tables.abbrev_types, tables.sent_starters, set(), set()]).add(word)
        choices.choice([tables.collocations, set(), set()]).add((word, following))
    cases.assert_native_and_same(lambda t: (sentences.tokenize(t), cases.one_line(t)), texts)


TARGETS = {
    target.__name__: target
    for target in (
        terms,
        patterns,
        tokens,
        matrices,
        solvers,
        trees,
        arrow,
        index,
        filters,
        spool,
        models,
        nltk_tokens,
    )
}
