"""Negation, stems, lemmas, the unicode tokenizer, weighting schemes and TextStats."""

import math
import pickle
from collections import Counter
from itertools import product

import fastbow
import numpy as np
import pytest
import Stemmer
from fastbow import (
    CountVectorizer,
    TextStats,
    TfidfTransformer,
    TfidfVectorizer,
    reference,
)
from fastbow.cli.demo import as_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction import text
from sklearn.pipeline import FeatureUnion

from tests import strategies
from tests.support import assert_close, assert_identical, assert_same_matrix, assert_same_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STEM = Stemmer.Stemmer("english").stemWord
LEMMAS = {"was": "be", "tv": "TV", "nyc": "new york", "aa": ""}
WORDS = "not No never cannot don't ISN’T can't but and Or was tv nyc aa running cats a knot"
WORDS += " 海边去 が\u3099 नदी é\u0301 😀\ufe0f"
sentences = st.lists(
    st.sampled_from([*WORDS.split(), *" " * 15, *".,'-—。\n", "Σ"]), max_size=40
).map("".join)


def bag(vectorizer, document):
    counts = vectorizer.fit_transform([document])
    counts = counts[0] if isinstance(counts, list) else dict(enumerate(counts.toarray()[0]))
    return {term: counts[at] for at, term in enumerate(vectorizer.get_feature_names_out())}


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 3)
@given(
    st.lists(sentences, max_size=5),
    st.fixed_dictionaries(
        {},
        optional={
            "negation": st.sampled_from(
                [True, True, {"negators": ["knot", "don't"], "scope_ends": ["-", "tv"]}]
            ),
            "stemmer": st.just("english"),
            "lemmatizer": st.just(LEMMAS),
            "tokenizer": st.just("unicode"),
            "token_pattern": st.sampled_from([r"\w+|[^\w\s]", r"\S+", r"[a-zé]+"]),
            "stop_words": st.just(["not", "was", "cats"]),
            "lowercase": st.just(False),
            "strip_accents": st.just("unicode"),
            "ngram_range": st.sampled_from([(1, 2), (2, 3)]),
        },
    ),
    st.sampled_from(["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]),
)
def test_options_combine_natively_as_in_the_reference(documents, options, name):
    documents = [*documents, "oak elm ash yew"]
    ours = getattr(fastbow, name)(**options)
    assert ours.analysis_path().native
    matrix = ours.fit_transform(documents)
    assert_identical(ours.transform(documents), matrix)
    plain = getattr(reference, name)(**options | {"stemmer": options.get("stemmer") and STEM})
    assert_same_rows(matrix, plain.fit_transform(documents))
    # scikit-learn counts what the Python form of the same analysis yields.
    assert_same_matrix(
        matrix, getattr(text, name)(analyzer=ours.build_analyzer()).fit_transform(documents)
    )


@given(strategies.corpora, st.sampled_from([None, "ascii", "unicode"]))
def test_arbitrary_text(documents, strip_accents):
    documents = [f"not {document} ab" for document in documents]
    options = {"tokenizer": "unicode", "negation": True, "strip_accents": strip_accents}
    ours = CountVectorizer(**options)
    theirs = text.CountVectorizer(analyzer=ours.build_analyzer())
    assert_same_matrix(ours.fit_transform(documents), theirs.fit_transform(documents))
    del options["negation"]
    plain = reference.CountVectorizer(**options).fit_transform(documents)
    assert_same_rows(CountVectorizer(**options).fit_transform(documents), plain)


@pytest.mark.slow
@pytest.mark.parametrize("stemmer", [None, "english"])
def test_long_documents_and_threads(texts, stemmer, simd_level):
    documents = [*texts[:900], " ".join(texts[:200]), "not " + "word " * 9000]
    options = {
        "negation": True,
        "stemmer": stemmer,
        "stop_words": "english",
        "ngram_range": (1, 2),
    }
    expected = text.CountVectorizer(
        analyzer=CountVectorizer(**options).build_analyzer()
    ).fit_transform(documents)
    for n_jobs in (1, 4):
        assert_same_matrix(
            CountVectorizer(n_jobs=n_jobs, **options).fit_transform(documents), expected
        )


@pytest.mark.parametrize("library", [fastbow, reference])
@pytest.mark.parametrize(
    ("document", "options", "expected"),
    [
        (
            "The soup is not very warm. Bread was fine",
            {"negation": True},
            "the soup is not NOT_very NOT_warm bread was fine",
        ),
        ("not cheap but tasty", {"negation": True}, "not NOT_cheap but tasty"),
        ("don't go, won’t stay", {"negation": True}, "don NOT_go won NOT_stay"),
        ("not very warm", {"negation": True, "stop_words": ["not", "very"]}, "NOT_warm"),
        ("a knot tied", {"negation": True}, "knot tied"),
        (
            "nicht gut aber warm, not so",
            {"negation": {"negators": ["nicht"], "scope_ends": ["aber"]}},
            "nicht NOT_gut aber warm not so",
        ),
        ("by no means good", {"negation": {"negators": ["by no means"]}}, "by no means NOT_good"),
        ("It was TV", {"lemmatizer": LEMMAS}, "it be tv"),
        ("नदी किनारे पानी", {"tokenizer": "unicode"}, "नदी किनारे पानी"),
        ("我们明天去海边", {"tokenizer": "unicode"}, "我们 们明 明天 天去 去海 海边"),
        ("cafe\u0301s猫ok a", {"tokenizer": "unicode"}, "cafe\u0301s 猫 ok"),
    ],
)
def test_worked_example(library, document, options, expected):
    assert bag(library.CountVectorizer(**options), document) == Counter(expected.split())


@pytest.mark.parametrize(
    ("document", "options", "expected"),
    [
        ("the running cats", {"stemmer": "english", "stop_words": ["cats"]}, "the run"),
        ("Häuser", {"stemmer": "german"}, "haus"),
        ("mice were watching TV", {"lemmatizer": "en"}, "mouse be watch tv"),
        ("not running", {"stemmer": "english", "negation": True}, "not NOT_run"),
        ("don’t go", {"negation": True, "strip_accents": "ascii"}, "dont NOT_go"),
        (
            "never running, ok",
            {"negation": True, "stemmer": "english", "tokenizer": str.split},
            "never NOT_running, ok",
        ),
        (
            "isn't it's. ok",
            {"negation": True, "token_pattern": r"\w+(?:'\w+)?"},
            "isn't NOT_it's ok",
        ),
        (
            ["do", "n't", "cats", ".", "ok"],
            {"negation": True, "stemmer": "english", "analyzer": "tokens"},
            "do n't NOT_cat . ok",
        ),
        ("cats a\ud800s", {"stemmer": "english", "tokenizer": str.split}, "cat a\ud800s"),
    ],
)
def test_worked_example_with_libraries_or_python_steps(document, options, expected):
    vectorizer = pickle.loads(pickle.dumps(CountVectorizer(**options)))
    assert bag(vectorizer, document) == Counter(expected.split())


def test_a_lemma_is_decided_once_for_each_word(texts):
    asked = Counter()

    class Lemmas(dict):
        def get(self, word):
            asked[word] += 1

    CountVectorizer(lemmatizer=Lemmas(), n_jobs=1).fit(texts)
    assert asked == dict.fromkeys(CountVectorizer().fit(texts).vocabulary_, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stemmer": "klingon"}, "stemmer must be one of"),
        ({"lemmatizer": "english"}, "language code"),
        ({"stemmer": "english", "analyzer": "char"}, "apply to words"),
        ({"negation": True, "analyzer": str.split}, "apply to words"),
        ({"negation": {"words": ["not"]}}, "takes the keys"),
        ({"negation": {"negators": "not"}}, "list of words"),
        ({"tokenizer": "icu"}, "tokenizer"),
        ({"tf_scheme": "sqrt"}, "tf_scheme"),
        ({"log_base": 1}, "log_base"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        TfidfVectorizer(**options).fit(["red kite"])


@pytest.mark.slow
@given(
    st.lists(sentences, max_size=6),
    strategies.weightings,
    st.fixed_dictionaries(
        {
            "tf_scheme": st.sampled_from([None, "raw", "binary", "log", "log1p", "bm25", "bm25"]),
            "idf_scheme": st.sampled_from([None, "none", "textbook", "smooth", "bm25"]),
            "log_base": st.sampled_from([None, 2, 10]),
            "k1": st.sampled_from([1.2, 0, 2]),
            "b": st.sampled_from([0.75, 0, 1]),
        }
    ),
    st.sampled_from([{}, {"binary": True}, {"min_df": 2}, {"vocabulary": ["not", "oak"]}]),
)
def test_schemes_agree_with_the_reference_and_the_transformer(
    documents, weighting, schemes, counting
):
    documents = [*documents, "oak not", "oak " * 5000]
    ours = TfidfVectorizer(**weighting, **schemes, **counting)
    matrix = ours.fit_transform(documents)
    plain = reference.TfidfVectorizer(**weighting, **schemes, **counting)
    assert_same_rows(matrix, plain.fit_transform(documents))
    counts = CountVectorizer(**counting).fit_transform(documents)
    assert_identical(TfidfTransformer(**weighting, **schemes).fit_transform(counts), matrix)
    assert_identical(ours.fit(documents).transform(documents[-2:]), matrix[-2:])


@pytest.mark.parametrize("library", [fastbow, reference])
def test_the_textbook_weights(library):
    documents = [
        "dog chase cat dog",
        "cat chase cat",
        "car chase tv",
        "dog watch dog tv",
        "dog cat sit car",
    ]
    vectorizer = library.TfidfVectorizer(
        tf_scheme="log", idf_scheme="textbook", log_base=10, norm=None
    )
    assert as_matrix(vectorizer.fit_transform(documents), 7).toarray().round(4).tolist() == [
        [0, 0.2218, 0.2218, 0.2886, 0, 0, 0],
        [0, 0.2886, 0.2218, 0, 0, 0, 0],
        [0.3979, 0, 0.2218, 0, 0, 0.3979, 0],
        [0, 0, 0, 0.2886, 0, 0.3979, 0.6990],
        [0.3979, 0.2218, 0, 0.2218, 0.6990, 0, 0],
    ]
    bands = [([0, 1, 2, 3, 4], 1), ([1, 2, 3, 4], 9), ([2, 3, 4], 90), ([3, 4], 900), ([4], 9000)]
    rows = [dict.fromkeys(columns, 1) for columns, count in bands for _ in range(count)]
    transformer = library.TfidfTransformer(idf_scheme="textbook", log_base=10)
    assert_close(
        transformer.fit(rows if library is reference else as_matrix(rows, 5)).idf_, [4, 3, 2, 1, 0]
    )


@pytest.mark.parametrize("library", [fastbow, reference])
def test_bm25_search(library):
    vectorizer = library.TfidfVectorizer(tf_scheme="bm25", idf_scheme="bm25")
    index = library.SimilarityIndex(vectorizer).fit(["oak oak elm", "oak", "ash yew", "oak"])
    indices, scores = index.search(["elm oak oak fir"])
    idf = {df: math.log(1 + (4 - df + 0.5) / (df + 0.5)) for df in (1, 3)}

    def tf(count, length):
        return count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length / 1.75))

    assert list(indices[0]) == [0, 1, 3]
    assert_close(
        scores[0], [idf[1] * tf(1, 3) + 2 * idf[3] * tf(2, 3), *[2 * idf[3] * tf(1, 1)] * 2]
    )
    assert index.duplicates(1) == [[1, 3]]


def test_schemes_refuse_negative_counts():
    with pytest.raises(ValueError, match="negative"):
        TfidfTransformer(tf_scheme="bm25").fit_transform([[1, -1]])


def test_text_stats(texts):
    lists = {"praise": ["Great", "well done", "great"], "code": ["self.", "great"], "none": []}
    documents = [
        "Great!! :-) ;D <3 😊 well  done",
        "See http://x.org :( :/ 💔 a:Door",
        "",
        *texts[:50],
    ]
    rows = TextStats(lists).fit_transform(iter(documents))
    assert rows[:3].tolist() == [[30, 5, 4, 0, 2, 1, 0], [31, 6, 0, 3, 0, 0, 0], [0] * 7]
    assert rows.tolist() == reference.TextStats(lists).transform(documents)

    union = FeatureUnion([("words", CountVectorizer()), ("stats", TextStats())])
    assert union.fit_transform(["ok :)"]).toarray().tolist() == [[1, 5, 1, 1, 0]]
    assert union.get_feature_names_out()[-1] == "stats__negative_emoticons"
    assert not np.any(TextStats(missing="empty").transform([None]))
    with pytest.raises(ValueError, match="row 1"):
        TextStats().transform(["ok", None])
    with pytest.raises(ValueError, match="must map names to lists"):
        TextStats({"praise": "great"}).fit([])
    with pytest.raises(ValueError, match="no word"):
        TextStats({"praise": [["great"]]}).fit([])


def test_text_stats_finds_every_emoticon():
    typed = ["".join(marks) for marks in product(":;='-)(][DPp/<3 a", repeat=3)]
    documents = typed + [chr(code) for code in (*range(0x2600, 0x2800), *range(0x1F300, 0x1FA00))]
    assert TextStats().transform(documents).tolist() == reference.TextStats().transform(documents)


def test_text_stats_follows_edits_to_its_lists():
    stats = TextStats({"praise": ["great"]})
    assert stats.transform(["great, fine"])[0, -1] == 1
    stats.word_lists["praise"].append("fine")
    assert stats.transform(["great, fine"])[0, -1] == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tf_scheme", [None, "binary", "log", "log1p", "bm25"])
@pytest.mark.parametrize(
    ("idf_scheme", "unseen"),
    [("textbook", math.log(3)), ("smooth", math.log(4) + 1), ("bm25", math.log(8))],
)
def test_a_term_that_no_text_has_gets_a_finite_weight(tf_scheme, idf_scheme, unseen):
    # So many terms reach the shortcut that takes each logarithm once.
    texts, terms = ["plum", "fig", "plum"], ["plum", "pear", *(f"t{n}" for n in range(9))]
    schemes = {"tf_scheme": tf_scheme, "idf_scheme": idf_scheme, "norm": None}
    plain = reference.TfidfVectorizer(vocabulary=terms, **schemes).fit(texts)
    counter, expected = CountVectorizer(vocabulary=terms), plain.transform(["plum pear"])
    assert plain.idf_[1] == pytest.approx(unseen)
    for fit in ("fit", "partial_fit"):
        vectorizer = getattr(TfidfVectorizer(vocabulary=terms, **schemes), fit)(texts)
        transformer = getattr(TfidfTransformer(**schemes), fit)(counter.transform(texts))
        assert vectorizer.idf_[1] == transformer.idf_[1] == pytest.approx(unseen)
        assert_same_rows(vectorizer.transform(["plum pear"]), expected)
        assert_same_rows(transformer.transform(counter.transform(["plum pear"])), expected)


@pytest.mark.parametrize("library", [fastbow, reference])
@pytest.mark.parametrize(("tf_scheme", "score"), [(None, 0.5**0.5), ("bm25", math.log(2) / 1.409)])
def test_a_search_for_a_term_that_no_text_has(library, tf_scheme, score):
    schemes = {"tf_scheme": tf_scheme, "idf_scheme": "textbook"}
    vectorizer = library.TfidfVectorizer(vocabulary=["plum", "pear"], **schemes)
    rows, scores = library.SimilarityIndex(vectorizer).fit(["plum", "fig"]).search("plum pear")
    assert (list(rows), list(scores)) == ([0], pytest.approx([score], rel=1e-3))


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("library", [text, fastbow, reference])
def test_the_unsmoothed_idf_of_such_a_term_is_scikit_learns(library):
    vectorizer = library.TfidfVectorizer(vocabulary=["plum", "pear"], smooth_idf=False)
    assert list(vectorizer.fit(["plum"]).idf_) == [1, math.inf]
