"""Native, reference and scikit-learn agree on arbitrary text and parameters."""

import random
import re
import sys

import fastbow
import numpy as np
import pytest
from fastbow import core, reference
from fastbow.analysis.patterns import native_pattern
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import strategies
from tests.strategies import analyses, corpora, prunings, weightings
from tests.support import (
    as_rows,
    assert_close,
    assert_identical,
    assert_same_matrix,
    assert_same_rows,
    compare,
    pair,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def compare_all_three(name, parameters, documents, others):
    ours, theirs = pair(name, **parameters)
    assert ours.analysis_path().native
    matrix = compare(ours, theirs, documents, others)
    plain = getattr(reference, name)(**parameters)
    if matrix is None:
        with pytest.raises(ValueError, match=r"empty vocabulary|surrogate"):
            plain.fit_transform(documents)
        return
    assert_same_rows(matrix, plain.fit_transform(documents))
    assert_same_rows(ours.transform(others), plain.transform(others))


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 4)
@given(analyses(), prunings, corpora, corpora)
def test_counts(analysis, pruning, documents, others):
    compare_all_three("CountVectorizer", analysis | pruning, documents, documents + others)


@given(analyses(), prunings, weightings, corpora, corpora)
def test_tfidf(analysis, pruning, weighting, documents, others):
    compare_all_three(
        "TfidfVectorizer", analysis | pruning | weighting, documents, documents + others
    )


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 2)
@given(
    analyses(),
    st.sampled_from([1, 7, 64, 2**20, 2**31 - 2]),
    st.booleans(),
    st.sampled_from(["l1", "l2", None]),
    corpora,
)
def test_hashing(analysis, n_features, alternate_sign, norm, documents):
    hashing = {"n_features": n_features, "alternate_sign": alternate_sign, "norm": norm}
    compare_all_three("HashingVectorizer", analysis | hashing, documents, documents)


@pytest.mark.slow
@given(
    analyses(),
    weightings,
    st.integers(1, 30),
    st.sampled_from([np.float32, np.float64, np.int32, np.uint16, bool]),
    corpora,
)
def test_max_features_and_dtypes(analysis, weighting, max_features, dtype, documents):
    parameters = analysis | {"max_features": max_features, "dtype": dtype}
    compare(*pair("CountVectorizer", **parameters), documents)
    compare(*pair("TfidfVectorizer", **parameters, **weighting), documents)


@pytest.mark.slow
@given(analyses(), weightings, corpora)
def test_fit_alone_and_a_given_vocabulary(analysis, weighting, documents):
    ours, theirs = pair("TfidfVectorizer", **analysis, **weighting)
    if compare(ours, theirs, documents) is None:
        return
    refitted = fastbow.TfidfVectorizer(**analysis, **weighting).fit(iter(documents))
    assert_identical(refitted.transform(documents), ours.transform(documents))
    vocabulary = list(theirs.vocabulary_)[::2]
    compare(*pair("TfidfVectorizer", vocabulary=vocabulary, **analysis, **weighting), documents)


@pytest.mark.slow
@given(analyses(), analyses(), corpora)
def test_analysis_changed_after_fit(first, second, documents):
    ours, theirs = pair("CountVectorizer", **first)
    if compare(ours, theirs, documents) is not None:
        expected = theirs.set_params(**second).transform(documents)
        assert_same_matrix(ours.set_params(**second).transform(documents), expected)


@pytest.mark.slow
@given(weightings, strategies.seeds, st.sampled_from([np.int64, np.float32, np.float64]))
def test_transformer(weighting, seed, dtype):
    counts = strategies.random_matrix(seed, 9, 6, dtype)
    counts = counts[:, counts.getnnz(axis=0) > 0]
    if not counts.shape[1]:
        return
    ours, theirs = pair("TfidfTransformer", **weighting)
    for form in (counts.toarray(), counts.tocsc(), counts):
        assert_same_matrix(ours.fit_transform(form), theirs.fit_transform(form))
    if weighting["use_idf"]:
        assert ours.idf_.tobytes() == theirs.idf_.tobytes()
    if dtype != np.float32:
        rows = reference.TfidfTransformer(**weighting).fit_transform(as_rows(counts))
        assert_same_rows(ours.transform(counts), rows)


def test_the_reference_cuts_max_features_alike_where_nothing_ties():
    documents = ["aa aa aa aa bb bb", "cc cc cc dd"]
    compare_all_three("CountVectorizer", {"max_features": 2}, documents, documents)


@pytest.mark.slow
@pytest.mark.parametrize("lowercase", [True, False])
@pytest.mark.parametrize("strip_accents", [None, "ascii", "unicode"])
def test_every_code_point(lowercase, strip_accents):
    characters = "".join(map(chr, range(sys.maxunicode + 1)))
    documents = [characters[at : at + 5000] for at in range(0, len(characters), 5000)]
    pattern = r"\w+|[^\w\s]" if lowercase else r"[^\W\d]+"
    parameters = {"lowercase": lowercase, "strip_accents": strip_accents, "token_pattern": pattern}
    ours, theirs = pair("CountVectorizer", **parameters)
    analyze = theirs.build_analyzer()
    ours.fit(documents)
    assert set(ours.get_feature_names_out()) == {t for text in documents for t in analyze(text)}


@pytest.mark.slow
def test_sigma_beside_every_character():
    neighbours = [c for c in map(chr, range(0x1F000)) if c != "|"]
    documents = ["|".join(form.format(c) for c in neighbours) for form in ("{}Σ", "a{}Σ", "aΣ{}a")]
    ours = fastbow.CountVectorizer(token_pattern=r"[^|]+").fit(documents)
    assert set(ours.vocabulary_) == {word for text in documents for word in text.lower().split("|")}


@pytest.mark.slow
def test_generated_patterns_match_as_re_does_or_are_left_to_it():
    rng = random.Random(0)
    classes = [r"\w", r"\w", r"\S", "[a-z]", r"[\w']", r"\d", r"[^\w\s]", "[aé]", "a", r"[^\W\d]"]
    repeats = ["", "+", "+", "*", "{2,}", "{1,2}", "?", "+?"]

    def option():
        atoms = [rng.choice(classes) + rng.choice(repeats) for _ in range(rng.choice([1, 1, 2]))]
        before, after = rng.choice([("", ""), ("", ""), (r"\b", r"\b"), (r"\b", ""), ("", r"\b")])
        return before + "".join(atoms) + after

    documents = ["".join(rng.choices("aab1é٣_' .—\n", k=150)) for _ in range(12)]
    patterns = {"|".join(option() for _ in range(rng.choice([1, 1, 2, 3]))) for _ in range(6000)}
    native = sorted(p for p in patterns if (found := native_pattern(p)) and found.matches_runs)
    assert len(native) > 100
    for pattern in native:
        ours = fastbow.HashingVectorizer(token_pattern=pattern, ngram_range=(1, 2))
        tokens = fastbow.HashingVectorizer(analyzer="tokens", ngram_range=(1, 2))
        expected = tokens.transform([re.findall(pattern, text) for text in documents])
        assert (ours.transform(documents) != expected).nnz == 0, pattern


CONFIGURATIONS = [
    ("TfidfVectorizer", {}),
    ("TfidfVectorizer", {"ngram_range": (1, 3), "stop_words": "english", "min_df": 2}),
    ("TfidfVectorizer", {"analyzer": "char_wb", "ngram_range": (3, 4), "max_features": 2000}),
    ("CountVectorizer", {"token_pattern": r"\S+", "ngram_range": (2, 2)}),
    ("CountVectorizer", {"token_pattern": r"\w+|[^\w\s]", "strip_accents": "unicode"}),
    ("HashingVectorizer", {"ngram_range": (1, 2), "dtype": np.float32}),
    ("HashingVectorizer", {"analyzer": "char", "ngram_range": (3, 3), "n_features": 1000}),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "parameters"), CONFIGURATIONS)
def test_threads_and_simd_levels_change_no_bit(name, parameters, texts):
    texts = texts[:1200]
    expected = compare(*pair(name, **parameters), texts)
    best = core.simd_level()
    try:
        for level in core.simd_levels():
            core.use_simd(level)
            for n_jobs in (1, 2, 7):
                vectorizer = getattr(fastbow, name)(n_jobs=n_jobs, **parameters)
                assert_identical(vectorizer.fit_transform(texts), expected)
                assert_identical(vectorizer.transform(texts), expected)
    finally:
        core.use_simd(best)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *CONFIGURATIONS,
        ("CountVectorizer", {"analyzer": "char_wb", "ngram_range": (5, 7)}),
        ("CountVectorizer", {"analyzer": "char", "ngram_range": (1, 2)}),
        ("CountVectorizer", {"tokenizer": str.split, "ngram_range": (1, 2)}),
    ],
)
def test_documents_longer_than_a_window(name, parameters, texts):
    documents = [" ".join(texts[:100]), "\n".join(texts[50:400:5]), "x" * 70_000 + " é" * 9000]
    compare(*pair(name, **parameters), documents)


def test_tokens_at_every_offset_of_a_block(simd_level):
    documents = [" " * at + "ab" * (at % 40) + end for at in range(200) for end in ("", "é—", "!")]
    compare(*pair("CountVectorizer", token_pattern=r"\w+|[^\w\s]"), documents)


@pytest.mark.slow
@pytest.mark.parametrize("analyzer", ["char", "char_wb"])
@pytest.mark.parametrize("orders", [(1, 2), (3, 4)])
def test_characters_and_spaces_around_the_end_of_a_step(analyzer, orders, simd_level):
    ends = ["", " ", "\u3000", "語", "\u3000\u3000b", "  é ", "\n😀 c", "語語 語"]
    documents = ["a" * length + end for length in range(2042, 2050) for end in ends]
    compare(*pair("CountVectorizer", analyzer=analyzer, ngram_range=orders), documents)


@pytest.mark.slow
def test_many_batches_equal_one():
    documents = [f"w{number % 5003} é{number % 11} x{number % 7}" for number in range(70_000)]
    ours, theirs = pair("TfidfVectorizer", ngram_range=(1, 2))
    compare(ours.set_params(n_jobs=2), theirs, documents, documents[:9])
    assert_close(ours.idf_, theirs.idf_)


@pytest.mark.slow
def test_counts_too_large_to_pack_beside_a_column():
    many_terms = " ".join(f"w{number}" for number in range(70_000))
    compare(*pair("CountVectorizer"), ["zz aa " * 40_000 + "mm", many_terms, "mm " * 1_200_000])
