"""The containers that documents come in, and what is said of bad ones."""

import io
import sys
import threading
import tracemalloc
from collections import UserDict

import fastbow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastbow import CountVectorizer, HashingVectorizer, TfidfVectorizer

from tests.support import assert_identical

DOCUMENTS = ["Red kite", "", "ΟΔΟΣ naïve, and longer than twelve bytes", "red sky"]

ARROW = {
    "arrow": pa.array,
    "arrow large": lambda d: pa.array(d, pa.large_string()),
    "arrow view": lambda d: pa.array(d, pa.string_view()),
    "arrow slice": lambda d: pa.array([None, "xx", "yy", *d, "zz"]).slice(3, len(d)),
    "arrow chunks": lambda d: pa.chunked_array([d[:1], [], d[1:]], pa.string()),
    "arrow dictionary": lambda d: pa.array(d).dictionary_encode(),
    "arrow table": lambda d: pa.table({"text": d}),
    "pandas arrow": lambda d: pd.Series(d, dtype="string[pyarrow]"),
    "pandas ArrowDtype": lambda d: pd.Series(d, dtype=pd.ArrowDtype(pa.string())),
    "polars": pl.Series,
    "polars slice": lambda d: pl.Series([None, *d])[1:],
    "polars categorical": lambda d: pl.Series(d, dtype=pl.Categorical),
    "polars frame": lambda d: pl.DataFrame({"text": d}),
}
NULLABLE = ARROW | {
    "tuple": tuple,
    "generator": iter,
    "object array": lambda d: np.array(d, dtype=object),
    "column array": lambda d: np.array(d, dtype=object)[:, None],
    "arrow binary": lambda d: pa.array(d, pa.binary()),
    "pandas": lambda d: pd.Series(d, index=range(9, 9 + len(d))),
    "pandas object": lambda d: pd.Series(d, dtype=object),
    "pandas python": lambda d: pd.Series(d, dtype="string[python]"),
    "pandas category": lambda d: pd.Series(d, dtype="category"),
    "pandas frame": lambda d: pd.DataFrame({"text": d}),
    "polars object": lambda d: pl.Series(d, dtype=pl.Object),
}
CONTAINERS = NULLABLE | {
    "unicode array": np.array,
    "bytes": lambda d: [text.encode() for text in d],
    "bytes array": lambda d: np.array([text.encode() for text in d]),
    "numpy strings": lambda d: list(np.array(d)),
    "dict keys": dict.fromkeys,
    "pandas index": pd.Index,
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("parameters", [{}, {"preprocessor": str.lower}])
def test_containers_give_what_a_list_does(container, parameters):
    if container == "column array" and parameters:
        parameters = {"preprocessor": lambda row: row[0].lower()}
    matrix = TfidfVectorizer(**parameters).fit_transform(CONTAINERS[container](DOCUMENTS))
    assert_identical(matrix, TfidfVectorizer().fit_transform(DOCUMENTS))


@pytest.mark.parametrize("container", NULLABLE)
def test_a_null_is_refused_by_row_or_read_as_empty(container):
    make = NULLABLE[container]
    with pytest.raises(ValueError, match=r'row 1 .*missing="empty"'):
        CountVectorizer().fit(make(["red kite", None, "red"]))
    matrix = CountVectorizer(missing="empty").fit_transform(make(["red kite", None, "red"]))
    assert matrix.toarray().tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize("null", [None, np.nan, float("nan"), np.float32("nan"), pd.NA, pd.NaT])
@pytest.mark.parametrize("parameters", [{}, {"analyzer": str.split}, {"analyzer": "char_wb"}])
@pytest.mark.parametrize("cls", [CountVectorizer, TfidfVectorizer, HashingVectorizer])
def test_every_kind_of_null(null, parameters, cls):
    with pytest.raises(ValueError, match=r'row 1 .*missing="empty"'):
        cls(**parameters).fit_transform(["red kite", null])
    assert cls(missing="empty", **parameters).fit_transform(["red kite", null])[1].nnz == 0


def test_a_preprocessor_may_accept_none():
    assert "none" in CountVectorizer(preprocessor=lambda d: str(d).lower()).fit([None]).vocabulary_


@pytest.mark.parametrize("container", ARROW)
def test_arrow_text_makes_no_python_strings(container):
    column = ARROW[container](["kite " * 200_000, "é" * 1_000_000])
    vectorizer = HashingVectorizer()
    vectorizer.transform(column)
    tracemalloc.start()
    matrix = vectorizer.transform(column)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matrix.nnz == 2
    assert peak < 200_000


def test_arrow_rows_are_numbered_across_chunks_and_batches():
    column = pa.chunked_array([["aa"] * 20_000] * 3 + [["bb", None]])
    with pytest.raises(ValueError, match="row 60001 "):
        CountVectorizer(n_jobs=1).fit(column)


def test_malformed_arrow_is_refused():
    def strings(offsets, data):
        buffers = [None, pa.py_buffer(np.array(offsets, np.int32)), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)

    with pytest.raises(ValueError, match="row 1 is not UTF-8"):
        CountVectorizer().fit(strings([0, 2, 4], b"ab\xc3("))
    with pytest.raises(ValueError, match="malformed at row 0"):
        CountVectorizer().fit(strings([0, 900, 4], b"abcd"))
    keys = pa.DictionaryArray.from_arrays([0, 5], ["aa"], safe=False)
    with pytest.raises(ValueError, match="malformed at row 1"):
        CountVectorizer().fit(keys)


@pytest.mark.parametrize("make", [pa.array, pl.Series, pd.Series])
def test_columns_of_token_lists(make):
    vectorizer = CountVectorizer(analyzer="tokens", missing="empty")
    matrix = vectorizer.fit_transform(make([["b", "a", "b"], None]))
    assert matrix.toarray().tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_of_several_columns_is_refused_with_their_names(make):
    with pytest.raises(ValueError, match="2 columns: 'title', 'body'"):
        CountVectorizer().fit(make({"title": ["aa"], "body": ["bb"]}))


@pytest.mark.parametrize("documents", [["aa", 7], pa.array([None, 7]), pd.Series(["aa", 7.5])])
def test_a_number_is_refused_by_row(documents):
    with pytest.raises(ValueError, match=r"row 1 is of type (int|float)"):
        CountVectorizer(missing="empty").fit(documents)


@pytest.mark.parametrize("cls", [CountVectorizer, TfidfVectorizer, HashingVectorizer])
@pytest.mark.parametrize("document", ["red kite", b"red kite"])
def test_a_lone_string_is_refused(cls, document):
    with pytest.raises(ValueError, match="string object received"):
        cls().fit_transform(document)


def test_files_and_encodings(tmp_path):
    paths = [tmp_path / f"{number}.txt" for number in range(len(DOCUMENTS))]
    for path, document in zip(paths, DOCUMENTS, strict=True):
        path.write_bytes(document.encode("utf-16"))
    expected = CountVectorizer().fit_transform(DOCUMENTS)
    by_name = CountVectorizer(input="filename", encoding="utf-16")
    assert_identical(by_name.fit_transform(paths), expected)
    assert_identical(
        CountVectorizer(input="file").fit_transform(map(io.StringIO, DOCUMENTS)), expected
    )
    with pytest.raises(UnicodeDecodeError, match="row 0"):
        CountVectorizer(input="filename").fit(paths)
    with pytest.raises(UnicodeDecodeError, match="row 1"):
        CountVectorizer().fit([b"ok", b"ab\xffcd"])


def test_an_error_in_a_callable_keeps_its_type_and_names_the_row():
    with pytest.raises(KeyError, match="row 1"):
        CountVectorizer(preprocessor=lambda d: d["text"]).fit([{"text": "aa"}, {}])


def test_an_iterator_is_read_in_bounded_batches():
    alive = most_alive = 0

    class Document(str):
        def __del__(self):
            nonlocal alive
            alive -= 1

    def documents():
        nonlocal alive, most_alive
        for _ in range(400):
            alive += 1
            most_alive = max(most_alive, alive)
            yield Document("kite " * 20_000)

    assert CountVectorizer(n_jobs=1).fit_transform(documents()).sum() == 400 * 20_000
    assert most_alive < 50


def test_no_utf8_copy_is_left_in_strings():
    document = "".join(["naïve ", "中文 "] * 100)
    size = sys.getsizeof(document)
    CountVectorizer().fit_transform([document])
    CountVectorizer(analyzer="tokens", vocabulary=[document]).fit_transform([[document]])
    assert sys.getsizeof(document) == size


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"])
def test_progress_goes_to_stderr_on_request(name, capsys):
    getattr(fastbow, name)().fit_transform(DOCUMENTS)
    assert capsys.readouterr() == ("", "")
    getattr(fastbow, name)(progress=True).fit_transform(DOCUMENTS)
    out, err = capsys.readouterr()
    assert not out
    assert "4/4" in err


def test_no_documents():
    assert CountVectorizer().fit(["aa bb"]).transform([]).shape == (0, 2)
    with pytest.raises(ValueError, match="0 documents"):
        TfidfVectorizer().fit(["aa bb"]).transform([])
    with pytest.raises(ValueError, match="no documents"):
        HashingVectorizer().transform([])


@pytest.mark.parametrize("cls", [CountVectorizer, HashingVectorizer])
def test_a_faulty_callable_loses_no_row(cls):
    first_word = cls(preprocessor=lambda document: next(iter(document.split())))
    with pytest.raises(RuntimeError, match="StopIteration on row 1"):
        first_word.fit_transform(["aa", " ", "cc"])
    with pytest.raises(TypeError, match="returned None on row 0"):
        cls(tokenizer=lambda _: None, token_pattern=None, missing="empty").fit_transform(["aa"])


def test_a_pattern_left_to_python_reads_input_alike():
    vectorizer = CountVectorizer(token_pattern=r"\w+(?:'\w+)?")
    assert vectorizer.fit_transform(np.array([["aa"], ["bb"]])).shape == (2, 2)
    with pytest.raises(ValueError, match='analyzer="tokens"'):
        vectorizer.fit([["aa"]])


def test_a_string_longer_than_one_copy_is_read_whole():
    vectorizer = CountVectorizer()
    assert vectorizer.fit_transform(["naïve 中文😀 " * 900_000]).data.tolist() == [900_000] * 2
    assert list(vectorizer.vocabulary_) == ["naïve", "中文"]


def test_a_negative_dictionary_key_is_refused():
    keys, values = pa.array([0, -1], pa.int8()), pa.array([f"w{n}" for n in range(300)])
    with pytest.raises(ValueError, match="malformed at row 1"):
        CountVectorizer().fit(pa.DictionaryArray.from_arrays(keys, values, safe=False))


def test_a_column_that_arrow_cannot_hold_is_iterated():
    class Wrapper(tuple):
        def __arrow_c_stream__(self, schema):
            return pa.chunked_array([self]).__arrow_c_stream__(schema)

    assert CountVectorizer().fit(Wrapper(["aa \ud800 bb"])).vocabulary_ == {"aa": 0, "bb": 1}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_earliest_bad_document_is_named_though_later_ones_are_gathered_meanwhile(n_jobs):
    documents = ["red kite"] * 40_000
    documents[3000], documents[5000] = "\ud800", None
    with pytest.raises(UnicodeEncodeError, match="row 3000"):
        HashingVectorizer(token_pattern=r"\S+", n_jobs=n_jobs).transform(documents)
    with pytest.raises(ValueError, match="row 5000"):
        CountVectorizer(n_jobs=n_jobs).fit(documents)


def test_the_users_code_runs_on_the_calling_thread():
    met = set()

    def note(value):
        met.add(threading.get_ident())
        return value

    class Lemmas(UserDict):
        def get(self, word):
            return note(word)

    documents = (note(f"word{number} and some more") for number in range(60_000))
    CountVectorizer(preprocessor=note, n_jobs=3).fit(documents)
    CountVectorizer(lemmatizer=Lemmas(), n_jobs=3).fit([f"word{n} " * 20 for n in range(20_000)])
    assert met == {threading.get_ident()}
