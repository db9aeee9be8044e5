"""The reference does what the fast classes do with a parameter, or refuses it."""

import fastbow
import numpy as np
import pytest
from fastbow import reference
from sklearn import naive_bayes

from tests.support import as_rows, assert_same_rows

TEXTS = ["Nicht gut, not bad", "jamais déçu; I don’t mind", "a dull film"]
ROWS, LABELS = [{0: 3}, {1: 2}], ["a", "b"]


@pytest.mark.parametrize(
    ("options", "documents", "term"),
    [
        ({"negation": ["nicht"]}, TEXTS, "NOT_gut"),
        ({"negation": ("don’t",)}, TEXTS, "NOT_mind"),
        ({"negation": []}, TEXTS, "bad"),
        ({"negation": ["jamàis"], "strip_accents": "unicode"}, TEXTS, "NOT_decu"),
        ({"negation": True, "strip_accents": "ascii"}, TEXTS, "NOT_mind"),
        ({"negation": True, "token_pattern": r"(\w\w)\w*"}, TEXTS, "NOT_ba"),
        ({"negation": True, "analyzer": "tokens"}, [["Not", "Bad", ",", "good"]], "NOT_Bad"),
        ({"lemmatizer": {"telly": "TV"}, "analyzer": "tokens"}, [["telly"]], "tv"),
        ({"tokenizer": str.split, "token_pattern": None}, TEXTS, "gut,"),
    ],
)
def test_analysis(options, documents, term):
    ours, plain = fastbow.CountVectorizer(**options), reference.CountVectorizer(**options)
    assert_same_rows(ours.fit_transform(documents), plain.fit_transform(documents))
    assert ours.vocabulary_ == plain.vocabulary_
    assert term in plain.vocabulary_


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "ComplementNB"])
def test_partial_fit_goes_on_when_the_classes_are_repeated(name):
    model = getattr(reference, name)()
    with pytest.raises(ValueError, match="first call"):
        model.partial_fit(ROWS, LABELS)
    model.partial_fit(ROWS, LABELS, LABELS).partial_fit(ROWS[:1], LABELS[:1], LABELS)
    assert model.class_count_ == [2, 1]
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(ROWS, LABELS, ["a", "b", "c"])
    assert model.fit(ROWS, ["x", "y"]).class_count_ == [1, 1]


@pytest.mark.parametrize("library", [fastbow, reference])
def test_one_string_is_one_query_or_one_trigger(library):
    vectorizer = library.TfidfVectorizer(tf_scheme="bm25")
    indices, scores = library.SimilarityIndex(vectorizer).fit(TEXTS).search("dull")
    assert (list(indices), len(scores), vectorizer.norm) == ([2], 1, "l2")
    rules = library.RuleClassifier({"no": "fault", "ok": {"not", "bad"}})
    assert rules.triggers(TEXTS) == ["bad", None, None]


def rows_for(library):
    rows = fastbow.CountVectorizer().fit_transform(TEXTS)
    return as_rows(rows) if library is reference else rows


@pytest.mark.parametrize("library", [fastbow, reference])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tf_scheme": "sqrt"}, "tf_scheme"),
        ({"idf_scheme": "plain"}, "idf_scheme"),
        ({"norm": "l3"}, "norm"),
        ({"strip_accents": "latin"}, "strip_accents"),
        ({"tokenizer": "words"}, "tokenizer"),
        ({"negation": None}, "negation"),
        ({"negation": "nicht"}, "negation"),
        ({"negation": {"words": ["nicht"]}}, "negation"),
        ({"negation": {"negators": "nicht"}}, "negators"),
        ({"negation": True, "analyzer": "char"}, "words"),
        ({"ngram_range": (2, 1)}, "ngram_range"),
        ({"vocabulary": "dull"}, "vocabulary|terms"),
    ],
)
def test_both_refuse_a_parameter(library, options, cause):
    with pytest.raises(ValueError, match=cause):
        library.TfidfVectorizer(**options).fit(TEXTS)


@pytest.mark.parametrize("library", [fastbow, reference])
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.top_k(rows_for(m), metric="euclidean"), "metric"),
        (lambda m: m.KNeighborsClassifier(metric="x").fit(rows_for(m), [*"abc"]), "metric"),
        (lambda m: m.KNeighborsClassifier(weights="x").fit(rows_for(m), [*"abc"]), "weights"),
        (lambda m: m.KNeighborsClassifier().fit(rows_for(m), [*"abc"]).kneighbors(), "n_neighbors"),
        (lambda m: m.SimilarityIndex().fit(TEXTS).duplicates(80), "threshold"),
        (lambda m: m.CountVectorizer().fit(TEXTS).transform("dull"), "string"),
        (lambda m: m.CountVectorizer(analyzer="tokens").fit(TEXTS), "list of tokens"),
        (lambda m: m.HashingVectorizer().transform("dull"), "string"),
        (lambda m: m.TextStats().transform("dull"), "string"),
        (lambda m: m.TextStats({"faults": "dull"}).transform(TEXTS), "list"),
        (lambda m: m.RuleClassifier([("bad", ["dull"])]).predict("dull"), "string"),
        (lambda m: m.LanguageModelClassifier().fit(TEXTS, [*"abc"]).predict("dull"), "string"),
    ],
)
def test_both_refuse_a_call(library, call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(library)


@pytest.mark.parametrize("library", [fastbow, reference])
@pytest.mark.parametrize("is_fitted", [True, False])
def test_an_assigned_vocabulary_and_idf_take_effect(library, is_fitted):
    vectorizer = library.TfidfVectorizer(norm=None)
    if is_fitted:
        vectorizer.fit(["plum pear"])
    vectorizer.vocabulary_, vectorizer.idf_ = {"plum": 0, "pear": 1}, [2.0, 3.0]
    rows = vectorizer.transform(["plum pear pear"])
    assert (rows if library is reference else as_rows(rows)) == [{0: 2, 1: 6}]


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "ComplementNB"])
@pytest.mark.parametrize(
    ("attribute", "shares"),
    [("feature_log_prob_", [[0.1, 0.9], [0.7, 0.3]]), ("class_log_prior_", [0.01, 0.99])],
)
def test_the_assigned_weights_of_naive_bayes_take_effect(name, attribute, shares):
    plain = getattr(reference, name)().fit(ROWS, LABELS)
    theirs = getattr(naive_bayes, name)().fit([[3, 0], [0, 2]], LABELS)
    setattr(plain, attribute, np.log(shares).tolist())
    setattr(theirs, attribute, np.log(shares))
    assert plain.predict_proba([{0: 2}])[0] == pytest.approx(theirs.predict_proba([[2, 0]])[0])


@pytest.mark.parametrize("name", ["LinearSVC", "LogisticRegression", "NBSVM"])
def test_the_assigned_weights_of_a_linear_model_take_effect(name):
    model = getattr(reference, name)().fit(ROWS, LABELS)
    model.coef_, model.intercept_ = [[2.0, -1.0]], [-0.5]
    assert model.predict(ROWS) == ["b", "a"]


@pytest.mark.parametrize("name", ["MultinomialNB", "LinearSVC", "LanguageModelClassifier"])
def test_assigned_classes_rename_the_answers(name):
    inputs = ["red kite", "grey fox"] if name == "LanguageModelClassifier" else ROWS
    model = getattr(reference, name)().fit(inputs, LABELS)
    model.classes_ = ["b", "new"]
    assert model.predict(inputs) == ["b", "new"]
