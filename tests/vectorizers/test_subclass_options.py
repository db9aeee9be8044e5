"""On a user's subclass, an option counts only if it came by the constructor or `set_params`."""

import copy
import inspect
import pickle

import fastbow
import pytest
from fastbow import CountVectorizer, TfidfVectorizer
from sklearn.base import clone
from sklearn.feature_extraction import text
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tests.released.custom import OwnCounts, OwnState
from tests.support import assert_same_matrix

PLAIN, STEMMED, NEGATED = ["not", "running"], ["not", "run"], ["NOT_running", "not"]
CONFIG = {"stemmer": "english", "negation": True, "tf_scheme": "bm25", "missing": 0, "n_jobs": "?"}


def terms(vectorizer):
    """They must be the same after cloning, copying and pickling."""
    copies = clone(vectorizer), copy.copy(vectorizer), pickle.loads(pickle.dumps(vectorizer))
    first, *others = (list(v.fit(["not running"]).vocabulary_) for v in (vectorizer, *copies))
    assert others == [first] * 3
    return first


def set_each(vectorizer):
    for name, value in CONFIG.items():
        setattr(vectorizer, name, value)


class Loads:
    def load(self, **keywords):
        vars(self).update(keywords)


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"])
@pytest.mark.parametrize("when", ["before", "after", "from outside", "without super"])
@pytest.mark.parametrize(
    "configure", [lambda v: v.__dict__.update(CONFIG), set_each, lambda v: v.load(**CONFIG)]
)
def test_an_attribute_is_the_subclasss_own_however_it_was_set(name, when, configure):
    def made_from(base):
        class Configured(Loads, base):
            def __init__(self):
                if when == "without super":
                    vars(self).update(base().get_params())
                if when in ("before", "without super"):
                    configure(self)
                if when != "without super":
                    super().__init__()
                if when == "after":
                    configure(self)

        vectorizer = Configured()
        if when == "from outside":
            configure(vectorizer)
        return copy.deepcopy(vectorizer)

    ours, theirs = made_from(getattr(fastbow, name)), made_from(getattr(text, name))
    documents = ["not running, running", "runs"]
    assert_same_matrix(ours.fit_transform(documents), theirs.fit_transform(documents))
    assert {name: getattr(ours, name) for name in CONFIG} == CONFIG


def test_a_function_under_an_options_name_is_the_subclasss_own():
    def give_stemmer(vectorizer):
        vectorizer.stemmer = lambda word: word[:4]

    class Cuts(CountVectorizer):
        def __init__(self):
            super().__init__()
            give_stemmer(self)

        def build_tokenizer(self):
            return lambda text: list(map(getattr(self, "stemmer", str), text.split()))

    assert list(Cuts().fit(["not running"]).vocabulary_) == ["not", "runn"]


class Empty(CountVectorizer):
    pass


class Reads(CountVectorizer):
    def unused(self):
        return self.stemmer


class HasADefault(CountVectorizer):
    negation = "mine"


class PassesItOn(CountVectorizer):
    def __init__(self, stemmer=None):
        super().__init__(stemmer=stemmer)


class StoresItToo(CountVectorizer):
    def __init__(self, stemmer=None):
        super().__init__(stemmer=stemmer)
        self.stemmer = stemmer


class HasItsOwn(CountVectorizer):
    def __init__(self, stemmer=None, negation=False):
        super().__init__(negation=negation)
        self.stemmer = stemmer


class ChecksItsOwn(HasItsOwn):
    _parameter_constraints = CountVectorizer._parameter_constraints | {"stemmer": [callable]}


@pytest.mark.parametrize(
    ("cls", "expected"), [(CountVectorizer, STEMMED), (Empty, PLAIN), (Reads, PLAIN)]
)
def test_an_assigned_attribute_counts_only_on_fastbows_own_class(cls, expected):
    vectorizer = cls()
    vectorizer.stemmer = "english"
    assert (terms(vectorizer), vectorizer.stemmer) == (expected, "english")


@pytest.mark.parametrize("cls", [Empty, Reads, PassesItOn, StoresItToo])
def test_the_constructor_and_set_params_give_the_option(cls):
    for vectorizer in (cls(stemmer="english"), cls().set_params(stemmer="english")):
        assert terms(vectorizer) == STEMMED
        assert vectorizer.get_params()["stemmer"] == vectorizer.stemmer == "english"
        assert repr(vectorizer) == f"{cls.__name__}(stemmer='english')"
        assert terms(vectorizer.set_params(stemmer=None)) == PLAIN
    with pytest.raises(ValueError, match="'stemmer' parameter"):
        cls(stemmer=len).fit(["not running"])


def test_an_option_leaves_the_subclasss_attribute_alone():
    for vectorizer in (HasADefault(negation=True), HasADefault().set_params(negation=True)):
        assert (terms(vectorizer), vectorizer.negation) == (NEGATED, "mine")


@pytest.mark.parametrize("own", ["english", len])
def test_a_subclasss_own_parameter_is_neither_checked_nor_applied(own):
    for vectorizer in (HasItsOwn(own), HasItsOwn().set_params(stemmer=own)):
        assert (terms(vectorizer), vectorizer.get_params()["stemmer"]) == (PLAIN, own)
        assert terms(vectorizer.set_params(negation=True)) == NEGATED


def test_a_subclasss_own_constraint_applies_to_its_own_parameter():
    assert terms(ChecksItsOwn(len)) == PLAIN
    with pytest.raises(ValueError, match="'stemmer' parameter"):
        ChecksItsOwn("english").fit(["not running"])


@pytest.mark.parametrize(("cls", "best"), [(Empty, 1), (PassesItOn, 1), (HasItsOwn, 0.5)])
def test_grid_search(cls, best):
    pipeline = make_pipeline(cls(), fastbow.MultinomialNB())
    grid = {f"{cls.__name__.lower()}__stemmer": [None, "english"]}
    search = GridSearchCV(pipeline, grid, cv=[([0, 1], [2, 3])], error_score="raise")
    search.fit(["running", "jumping", "runs", "jumps"], [0, 1, 0, 1])
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, best]


class Weighted(TfidfVectorizer):
    pass


def test_a_number_can_be_set_again_after_pickling():
    vectorizer = pickle.loads(pickle.dumps(Weighted(k1=1.5))).set_params(k1=2.5)
    assert vectorizer.k1 == vectorizer.get_params()["k1"] == 2.5


def test_a_classifier_follows_the_same_rule():
    class Own(fastbow.MultinomialNB):
        pass

    rows, labels, model = [[1], [1], [2]], [0, 0, 1], Own()
    model.prior_alpha = 1
    assert model.fit(rows, labels).predict_proba([[0]])[0] == pytest.approx([2 / 3, 1 / 3])
    model.set_params(prior_alpha=1)
    assert model.fit(rows, labels).predict_proba([[0]])[0] == pytest.approx([3 / 5, 2 / 5])


@pytest.mark.parametrize("cls", [fastbow.LogisticRegression, fastbow.LinearSVC])
def test_a_linear_model_follows_the_same_rule(cls, capsys):
    class Own(cls):
        pass

    rows, model = TfidfVectorizer().fit_transform(["aa", "bb"]), Own()
    model.progress = True
    model.fit(rows, [0, 1])
    assert capsys.readouterr().err == ""
    clone(model.set_params(progress=True)).fit(rows, [0, 1])
    assert "iterations" in capsys.readouterr().err


@pytest.mark.parametrize("cls", [Empty, PassesItOn, OwnCounts])
def test_a_pickle_without_a_record_took_its_attributes_for_options(cls):
    state = CountVectorizer(stemmer="english").__getstate__()
    (loaded := object.__new__(cls)).__setstate__(state)
    assert terms(loaded) == STEMMED


def test_a_new_instance_is_not_taken_for_an_older_pickle():
    class Model(OwnState, fastbow.MultinomialNB):
        def __init__(self):
            self.n_jobs, self.prior_alpha = "many", 7
            super().__init__()

    model = Model().fit([[1], [1], [2]], [0, 0, 1])
    assert (model.n_jobs, model.prior_alpha) == ("many", 7)
    assert model.predict_proba([[0]])[0] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("cls", [CountVectorizer, TfidfVectorizer, fastbow.HashingVectorizer])
def test_the_signature_has_scikit_learns_parameters_and_the_options(cls):
    ours, theirs = (inspect.signature(c).parameters for c in (cls, getattr(text, cls.__name__)))
    assert {n: ours[n].default for n in theirs} == {n: p.default for n, p in theirs.items()}
    assert {name: each.default for name, each in ours.items()} == vars(cls())
    assert ours["missing"].default == "error"
    with pytest.raises(TypeError, match="unexpected keyword argument 'stemer'"):
        cls(stemer="english")
