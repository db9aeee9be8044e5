"""Fitted attributes are live, and survive pickling."""

import copy
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from fastbow import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.exceptions import NotFittedError

from tests.support import assert_identical, assert_same_matrix, pair


def counts(vectorizer, document):
    return vectorizer.transform([document]).toarray()[0].tolist()


def test_editing_the_vocabulary_takes_effect():
    vectorizer = CountVectorizer().fit(["aa bb"])
    assert counts(vectorizer, "cc") == [0, 0]
    vectorizer.vocabulary_["cc"] = 2
    assert counts(vectorizer, "cc") == [0, 0, 1]
    vectorizer.vocabulary_["cc"] = 0
    assert counts(vectorizer, "aa cc") == [2, 0, 0]
    assert vectorizer.get_feature_names_out().tolist() == ["aa", "cc", "bb"]


@pytest.mark.parametrize("repeats", [1, 5000], ids=["short text", "long text"])
def test_a_vocabulary_held_across_calls_stays_live(repeats, texts):
    ours, theirs = pair("CountVectorizer", ngram_range=(1, 2))
    held = [vectorizer.fit(texts[:300]).vocabulary_ for vectorizer in (ours, theirs)]
    documents = ["import sys; brand new self " * repeats, ""]
    for term, column in [("sys", 0), ("brand new", 0), ("self", 5)]:
        for vocabulary in held:
            vocabulary[term] = column
        assert_same_matrix(ours.transform(documents), theirs.transform(documents))
    held[0]["brand"] = 10**6
    with pytest.raises(ValueError, match="is 1000000, but the vocabulary has only"):
        ours.transform(documents)
    held[0]["brand"] = -1
    with pytest.raises(ValueError, match="column numbers"):
        ours.transform(documents)


def test_an_assigned_vocabulary_is_used_as_it_is():
    vectorizer, vocabulary = CountVectorizer(), {"bb": np.int64(0)}
    vectorizer.vocabulary_ = vocabulary
    assert counts(vectorizer, "aa bb") == [1]
    vocabulary["aa"] = 1
    assert counts(vectorizer, "aa aa bb") == [1, 2]
    assert vectorizer.vocabulary_ is vocabulary
    del vectorizer.vocabulary_
    with pytest.raises(NotFittedError):
        vectorizer.transform(["aa"])


def test_tfidf_refuses_a_vocabulary_that_outgrew_its_weights():
    vectorizer = TfidfVectorizer().fit(["aa bb"])
    vectorizer.vocabulary_["cc"] = 2
    with pytest.raises(ValueError, match="3 terms"):
        vectorizer.transform(["cc"])


def test_idf_is_live_and_assignable():
    vectorizer = TfidfVectorizer(norm=None).fit(["aa bb"])
    vectorizer.idf_[0] = 5
    assert counts(vectorizer, "aa bb") == [5, 1]
    vectorizer.idf_ = np.array([2, 3])
    assert counts(vectorizer, "aa bb") == [2, 3]
    rebuilt = TfidfVectorizer(norm=None)
    rebuilt.vocabulary_, rebuilt.idf_ = vectorizer.vocabulary_, vectorizer.idf_
    assert counts(rebuilt, "aa bb") == [2, 3]


def test_analysis_is_read_on_every_call_and_weighting_is_frozen():
    vectorizer = CountVectorizer(stop_words=[]).fit(["aa bb"])
    vectorizer.stop_words.append("aa")
    assert counts(vectorizer, "aa bb bb BB") == [0, 3]
    assert counts(vectorizer.set_params(lowercase=False), "bb bb BB") == [0, 2]
    assert counts(vectorizer.set_params(binary=True), "bb bb") == [0, 1]
    assert counts(TfidfVectorizer().fit(["aa"]).set_params(norm=None), "aa aa") == [1]


def test_absent_attributes_stay_absent():
    fitted = CountVectorizer().fit(["aa"])
    assert not any(hasattr(fitted, a) for a in ("set_output", "stop_words_", "n_features_in_"))
    assert not hasattr(CountVectorizer(), "vocabulary_")
    assert not hasattr(TfidfVectorizer(), "idf_")
    assert not any(hasattr(HashingVectorizer(), a) for a in ("set_output", "get_feature_names_out"))


def test_a_failed_refit_keeps_the_earlier_fit():
    vectorizer = TfidfVectorizer()
    expected = vectorizer.fit_transform(["aa bb", "aa"])
    with pytest.raises(ValueError, match="row 1"):
        vectorizer.fit_transform(["cc dd ee", None])
    assert_identical(vectorizer.transform(["aa bb", "aa"]), expected)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"ngram_range": (2, 3), "min_df": 2}, {"analyzer": "char", "ngram_range": (1, 3)}],
)
def test_copies_and_pickles(duplicate, is_edited, parameters, texts):
    original = TfidfVectorizer(**parameters).fit(texts[:100])
    if is_edited:
        original.vocabulary_["a new term"] = original.vocabulary_.popitem()[1]
    twin = duplicate(original)
    assert_identical(twin.transform(texts[:200]), original.transform(texts[:200]))
    assert twin.vocabulary_ == original.vocabulary_


def test_the_same_fit_pickles_to_the_same_vocabulary(texts):
    fits = [CountVectorizer(ngram_range=(1, 2), n_jobs=n).fit(texts) for n in (1, 3)]
    first, second = (pickle.dumps(fit.__getstate__()["vocabulary_"]) for fit in fits)
    assert first == second


def test_a_pickle_from_a_newer_release_is_refused():
    state = CountVectorizer().fit(["aa"]).__getstate__()
    state["vocabulary_"] = (3, *state["vocabulary_"][1:])
    with pytest.raises(ValueError, match="newer fastbow"):
        CountVectorizer().__setstate__(state)


def test_any_mapping_may_be_assigned():
    vectorizer = CountVectorizer()
    vectorizer.vocabulary_ = pd.Series({"bb": 0, "aa": 1})
    assert counts(vectorizer, "aa aa bb") == [1, 2]
    assert vectorizer.fit(["cc"]).vocabulary_ == {"cc": 0}


def test_a_replaced_transformer_is_honoured():
    class Doubling(TfidfTransformer):
        def transform(self, X, copy=True):
            return 2 * super().transform(X, copy)

    vectorizer = TfidfVectorizer().fit(["aa"])
    vectorizer._tfidf = Doubling().fit([[1]])
    assert counts(vectorizer, "aa") == [2]


def test_every_change_of_a_parameter_or_hook_is_seen_after_a_call(monkeypatch):
    ours, theirs = pair("CountVectorizer", vocabulary=["a", "AA", "aa", "aa ee", "ee", "the", "ée"])
    documents = ["a AA aa ée the", "aa ée".encode()]
    changes = [
        *({}, {"lowercase": False}, {"token_pattern": r"\w+"}, {"stop_words": "english"}),
        *({"ngram_range": (1, 2)}, {"strip_accents": "ascii"}, {"encoding": "ascii"}),
        *({"decode_error": "ignore"}, {"preprocessor": str.lower}, {"tokenizer": list}),
        *({"tokenizer": None, "preprocessor": None}, {"analyzer": "char"}),
    ]
    for change in changes:
        for vectorizer in (ours, theirs):
            vars(vectorizer).update(change)
        for _ in range(2):
            if change == {"encoding": "ascii"}:
                with pytest.raises(UnicodeDecodeError, match="row 1"):
                    ours.transform(documents)
            else:
                assert_same_matrix(ours.transform(documents), theirs.transform(documents))
    monkeypatch.setattr(CountVectorizer, "decode", lambda self, document: "aaaaa")
    assert counts(ours, "")[0] == 5


def test_a_call_does_not_keep_its_vectorizer_alive():
    vectorizer = CountVectorizer(token_pattern=r"[a-k]+").fit(["aa bb"])
    reference = weakref.ref(vectorizer)
    del vectorizer
    assert reference() is None
