"""Putting a read anywhere in a sequence of changes alters no later answer, to the last bit."""

import copy
import pickle
import tempfile
import warnings
from pathlib import Path

import fastbow
import numpy as np
from fastbow import (
    BernoulliNB,
    ComplementNB,
    CountVectorizer,
    HashingVectorizer,
    MultinomialNB,
    TextClassifier,
    TfidfVectorizer,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier

from tests.storage.models import LABEL_SETS, LABELS, QUERIES, TEXTS, answers

MODELS = [
    CountVectorizer(),
    TfidfVectorizer(min_df=2),
    TextClassifier(TfidfVectorizer(), MultinomialNB()),
    TextClassifier(CountVectorizer(), BernoulliNB()),
    TextClassifier(CountVectorizer(max_features=9), MultinomialNB()),
    TextClassifier(HashingVectorizer(n_features=32, alternate_sign=False), ComplementNB()),
    TextClassifier(CountVectorizer(), SGDClassifier(random_state=0)),
]
VECTORIZER_PARAMETERS = [
    *({"ngram_range": orders} for orders in [(1, 1), (1, 2)]),
    *({"analyzer": analyzer} for analyzer in ["word", "char"]),
    *({"min_df": fewest} for fewest in [1, 2]),
    *({"binary": True}, {"max_features": 5}, {"norm": None}, {"stop_words": ["red"]}),
]
MODEL_PARAMETERS = [
    *({f"vectorizer__{name}": value for name, value in p.items()} for p in VECTORIZER_PARAMETERS),
    *({"classifier": classifier} for classifier in [MultinomialNB(), BernoulliNB()]),
    *({"classifier__alpha": 0.3}, {"min_confidence": 0.4}, {"min_confidence": None}),
]


def vectorizer_in(model):
    return model.vectorizer_ if isinstance(model, TextClassifier) else model


def saved(model):
    with tempfile.TemporaryDirectory() as folder:
        fastbow.save(model, path := Path(folder, "model"))
        return fastbow.load(path)


def batch(number):
    span = slice(number % 7, number % 7 + number // 7 % 6)
    return TEXTS[span], LABELS[span]


def partial_fit(model, number, held):
    texts, labels = batch(number)
    # Sums of such weights round differently in each order.
    weights = {"sample_weight": np.arange(1, len(texts) + 1) / 7}
    model.partial_fit(texts, labels, **weights if isinstance(model, TextClassifier) else {})


def set_params(model, number, held):
    choices = MODEL_PARAMETERS if isinstance(model, TextClassifier) else VECTORIZER_PARAMETERS
    model.set_params(**copy.deepcopy(choices[number % len(choices)]))


def set_on_vectorizer(model, number, held):
    set_params(vectorizer_in(model), number, held)


def swap_columns(vocabulary):
    """Doing it twice undoes it."""
    first, *_, last = vocabulary
    vocabulary[first], vocabulary[last] = vocabulary[last], vocabulary[first]


def weights_of(model):
    classifier = getattr(model.classifier_, "estimators_", [model.classifier_])[-1]
    return classifier.coef_ if hasattr(classifier, "coef_") else classifier.feature_log_prob_


def edit_held(model, number, held):
    for part in held:
        swap_columns(part) if isinstance(part, dict) else np.multiply(part, 1.5, out=part)


def add_term(model, number, held):
    vocabulary = vectorizer_in(model).vocabulary_
    vocabulary.setdefault("+", len(vocabulary))


def assign_vocabulary(model, number, held):
    vectorizer = vectorizer_in(model)
    vectorizer.vocabulary_ = {term[::-1]: at for term, at in vectorizer.vocabulary_.items()}


def refit_vectorizer(model, number, held):
    vectorizer_in(model).fit([*TEXTS, *TEXTS[: number % 5]])


def refit_classifier(model, number, held):
    model.classifier_.fit(model.vectorizer_.transform(TEXTS), LABELS[::-1])


# A change gets the model, a number to choose with, and the objects that the user holds. Those
# that make a copy return it, and the sequence goes on with that.
CHANGES = {
    "fit": lambda model, number, held: model.fit(*batch(number)),
    "fit all": lambda model, number, held: model.fit(TEXTS, [LABELS, LABEL_SETS][number % 2]),
    **dict.fromkeys(["partial_fit", "partial_fit again", "partial_fit once more"], partial_fit),
    **dict.fromkeys(["set_params", "set_params again"], set_params),
    "edit vocabulary_": lambda model, *_: swap_columns(vectorizer_in(model).vocabulary_),
    "set on vectorizer_": set_on_vectorizer,
    "add a term": add_term,
    "assign idf_": lambda model, *_: setattr(v := vectorizer_in(model), "idf_", v.idf_[::-1] * 2),
    "refit vectorizer_": refit_vectorizer,
    "edit idf_": lambda model, *_: vectorizer_in(model).idf_.__setitem__(0, 9),
    "edit weights": lambda model, *_: weights_of(model).__setitem__((0, 0), -3),
    "hold vocabulary_": lambda model, number, held: held.append(vectorizer_in(model).vocabulary_),
    "hold weights": lambda model, number, held: held.append(weights_of(model)),
    "edit what is held": edit_held,
    "assign vocabulary_": assign_vocabulary,
    "refit classifier_": refit_classifier,
    "clone": lambda model, *_: clone(model),
    "pickle": lambda model, *_: pickle.loads(pickle.dumps(model)),
    "save": lambda model, *_: saved(model),
}
READS = {
    "answers": answers,
    "explain": lambda model: model.explain(QUERIES[0]),
    "vocabulary_": lambda model: len(vectorizer_in(model).vocabulary_),
    "names": lambda model: vectorizer_in(model).get_feature_names_out(),
    "classifier_": lambda model: model.classifier_.classes_,
    "pickle": pickle.dumps,
    "save": saved,
    "deepcopy": copy.deepcopy,
    "html": lambda model: model._repr_html_(),
}


def attempt(action, *arguments):
    """What it returns, and the error if it is refused."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return action(*arguments), None
    except (ValueError, AttributeError) as error:
        return None, repr(error)


def outcomes(model, steps, with_reads):
    model, held, found = clone(model), [], []
    for change, number, reads in steps:
        result, error = attempt(CHANGES[change], model, number, held)
        model = model if result is None else result
        found.append(error)
        for read in reads if with_reads else ():
            attempt(READS[read], model)
    return [*found, repr(attempt(answers, model))]


def steps(changes):
    reads = st.lists(st.sampled_from(list(READS)), max_size=2)
    return st.tuples(st.sampled_from(changes), st.integers(0, 999), reads)


@given(
    st.sampled_from(MODELS),
    steps(["fit all", "partial_fit"]),
    st.lists(steps(list(CHANGES)), min_size=1, max_size=8),
)
def test_a_read_changes_no_later_answer(model, first, later):
    for length in {len(later) // 2, len(later)}:
        sequence = [first, *later[:length]]
        assert outcomes(model, sequence, True) == outcomes(model, sequence, False)
