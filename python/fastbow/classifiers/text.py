"""From raw text to labels, with reasons."""

from collections.abc import Iterator, Sized
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text as sklearn_text
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.metaestimators import available_if

from fastbow import _sklearn
from fastbow.classifiers import explanation, linear
from fastbow.classifiers.batches import Learner
from fastbow.classifiers.explanation import Explanation, TopFeatures
from fastbow.classifiers.labels import find_classes, require_one_each, require_two_classes
from fastbow.classifiers.language import LanguageModelClassifier
from fastbow.classifiers.naive_bayes import MultinomialNB
from fastbow.classifiers.rules import RuleClassifier
from fastbow.engine.counting import Recipe
from fastbow.engine.scorer import scorer_state
from fastbow.engine.scoring import LinearModel, binarized, for_each_class, linear_scores, softmax
from fastbow.engine.sums import ClassSums, piled
from fastbow.engine.threads import thread_count
from fastbow.estimators import all_or_nothing, store_parameters
from fastbow.settling import Piled, Settled, cannot_go_on
from fastbow.targets import check_kinds, label_list, read_targets, share_right
from fastbow.vectorizers.phrases import WORDS_AND_SYMBOLS
from fastbow.vectorizers.tfidf import TfidfVectorizer

Floats = NDArray[np.float64]

_SHARE = [_sklearn.Interval(Real, 0, 1, closed="both"), None]


def _default_vectorizer() -> Any:
    return TfidfVectorizer(token_pattern=WORDS_AND_SYMBOLS, ngram_range=(1, 2), sublinear_tf=True)


def _default_classifier() -> Any:
    return MultinomialNB(alpha=0.02)


def _learns_in_batches(model: "TextClassifier") -> bool:
    if obstacle := Learner(*model._parts()).obstacle():
        raise AttributeError(f"partial_fit {obstacle}.")
    return True


@_sklearn.accepts(
    None,
    vectorizer=[_sklearn.HasMethods(["fit_transform", "transform"]), None],
    classifier=[_sklearn.HasMethods(["fit", "predict"]), None],
    threshold=_SHARE,
    min_confidence=_SHARE,
)
class TextClassifier(ClassifierMixin, BaseEstimator):
    """A vectorizer and a classifier as one estimator, which takes raw text and explains itself.

    With a fastbow vectorizer and Naive Bayes or a linear model, prediction goes from text to
    scores in one native pass. Targets may be multilabel: a list of labels for each text, or a
    0/1 matrix. Each label is then set against the rest, and predictions have the same form.

    Parameters
    ----------
    vectorizer, classifier : estimators, default=None
        Copies of them are fitted. The default is Naive Bayes on tf-idf of 1-2-grams.
    threshold : float, default=None
        With two classes, the confidence from which the second is predicted. With multilabel
        targets, the same for each label. ``None`` is just above 0.5.
    min_confidence : float, default=None
        Abstain when the predicted class's confidence is below this, or no word is known.
    abstain_label : default=None
        What ``predict`` gives when it abstains.

    Attributes
    ----------
    vectorizer_, classifier_ : estimators
        The fitted copies.
    classes_ : array
        The labels, in the order of the columns of scores.
    multilabel_ : bool
        Whether the targets were multilabel.
    tuning_ : list of dicts
        What :func:`tune` tried, if it made this model.

    Examples
    --------
    >>> model = TextClassifier().fit(["a warm, funny film", "a dull film"], ["good", "bad"])
    >>> model.predict(["so dull"]).tolist()
    ['bad']
    >>> reasons = model.explain("so dull")
    >>> list(reasons.contributions), reasons.unknown
    (['dull'], ['so'])
    """

    tuning_: Any
    vectorizer_: Any = Settled()
    classifier_: Any = Settled()
    # What `partial_fit` has counted and the fitted parts do not hold.
    _sums = Piled(ClassSums.from_state)

    def __init__(
        self,
        vectorizer: Any = None,
        classifier: Any = None,
        *,
        threshold: float | None = None,
        min_confidence: float | None = None,
        abstain_label: Any = None,
    ) -> None:
        store_parameters(locals())

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of a default part, such as ``classifier__alpha``, work too."""
        for part, make in (
            ("vectorizer", _default_vectorizer),
            ("classifier", _default_classifier),
        ):
            is_addressed = any(name.startswith(f"{part}__") for name in params)
            if is_addressed and params.get(part, getattr(self, part)) is None:
                params[part] = make()
        return super().set_params(**params)

    @_sklearn.checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from texts and their labels."""
        targets = read_targets(y)
        if isinstance(X, Sized) and not isinstance(X, str | bytes):
            require_one_each(len(X), len(targets.values))
        vectorizer, classifier = map(clone, self._parts())
        if isinstance(classifier, TextClassifier | LanguageModelClassifier | RuleClassifier):
            raise ValueError(
                f"{type(classifier).__name__} takes raw text itself, so use it on its own."
            )
        if targets.is_multilabel:
            if sample_weight is not None:
                raise ValueError("sample_weight is not supported with multilabel targets.")
            classifier = OneVsRestClassifier(classifier)
            classes = np.arange(targets.values.shape[1]) if targets.names is None else targets.names
        else:
            classes = find_classes(targets.values)[0]
            require_two_classes(classes)

        with all_or_nothing(self):
            self._start(classes, targets.is_multilabel, targets.were_lists)
            self._check_decisions()
            rows = vectorizer.fit_transform(X, targets.values)
            require_one_each(rows.shape[0], len(targets.values))
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            classifier.fit(rows, targets.values, **weights)
            linear.arrange_by_term(classifier)
            stacked = linear.one_against_rest(classifier) if self.multilabel_ else None
            self._label_models: Any = stacked and tuple(stacked)
            self.vectorizer_, self.classifier_ = vectorizer, classifier
        return self

    @available_if(_learns_in_batches)
    @_sklearn.checks_parameters
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """With Naive Bayes, learn from one more batch what one ``fit`` on them all would.

        A batch may bring new terms and new classes, so ``classes`` is not needed and not used.

        >>> model = TextClassifier().partial_fit(["red kite"], ["bird"])
        >>> model.partial_fit(["red fox"], ["mammal"]).predict(["a fox"]).tolist()
        ['mammal']
        """
        if not (labels := label_list(y)) and isinstance(X, Sized) and not len(X):
            return self
        targets = read_targets(labels)
        if targets.is_multilabel or vars(self).get("multilabel_"):
            raise ValueError("partial_fit takes one label for each text, not multilabel targets.")
        learner, earlier = Learner(*self._parts()), self._sums
        if not earlier and "classifier_" in vars(self):
            if (fitted := Learner(self.vectorizer_, self.classifier_)).obstacle():
                raise cannot_go_on("it was of another kind of model")
            earlier = (fitted.sums_so_far(),)
        classes, numbers = find_classes(targets.values)
        known = self.classes_ if earlier else classes
        check_kinds([*known.tolist(), *classes.tolist()])
        sums = learner.sums_of(X, classes, numbers, sample_weight)
        pile = piled(earlier, sums, learner.merge)
        with all_or_nothing(self):
            self._start(np.union1d(known, classes))
            self._sums = pile
        return self

    def predict(self, X: Any) -> Any:
        """The label of each text; for multilabel targets, its labels."""
        model = self._linear_model()
        if self._takes_the_best():
            if model is None:
                return self.classifier_.predict(self.vectorizer_.transform(X))
            return self.classes_[self._class_scores(X, model).argmax(axis=1)]
        # Abstaining reads the texts a second time.
        X = list(X) if isinstance(X, Iterator) and self.min_confidence is not None else X
        return self._labels(X, self._confidences(X, model))

    def confidences(self, X: Any) -> Floats:
        """For each text and class, a number from 0 to 1, which the thresholds apply to.

        It is the probability if the classifier has one, and otherwise the softmax of its scores.
        """
        return self._confidences(X, self._linear_model())

    @available_if(lambda self: self.classifier is None or hasattr(self.classifier, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return self.confidences(X)

    @available_if(lambda self: self.classifier is None or linear.has_scores(self.classifier))
    def decision_function(self, X: Any) -> Floats:
        """Each class's score; with two classes, the margin of the second."""
        if (model := self._linear_model()) is None:
            return self.classifier_.decision_function(self.vectorizer_.transform(X))
        scores = self._class_scores(X, model)
        return scores[:, 1] - scores[:, 0] if self._is_binary() else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose label, or whole set of labels, is right. Abstaining is wrong."""
        return share_right(y, self.predict(X), self.classes_, self.abstain_label, sample_weight)

    def explain(self, text: Any, label: Any = None) -> Explanation:
        """Give each term's part in the margin of the predicted class over the runner-up.

        With ``label``, explain that class against the best of the others.
        """
        model = self._explained_model()
        if isinstance(text, list) and getattr(self.vectorizer_, "analyzer", "word") in (
            "word",
            "char",
            "char_wb",
        ):
            raise ValueError("explain takes one text, not a list of them.")
        scores = self._class_scores([text], model)[0]
        winners, abstains = self._decide([text], self._confidences([text], model))
        winner = int(scores.argmax() if self.threshold is None else winners[0])
        if label is not None:
            if label not in self.classes_.tolist():
                raise ValueError(f"{label!r} is not among the classes: {self.classes_.tolist()}.")
            winner = self.classes_.tolist().index(label)
        rival = None
        if not self.multilabel_:
            rival = next(int(at) for at in np.argsort(-scores, kind="stable") if at != winner)
        prior, contributions, unknown = explanation.shares(
            self.vectorizer_, model, text, len(scores), winner, rival
        )
        return Explanation(
            label=self.classes_.tolist()[winner],
            runner_up=None if rival is None else self.classes_.tolist()[rival],
            margin=float(scores[winner] - (0 if rival is None else scores[rival])),
            prior=prior,
            contributions=contributions,
            unknown=unknown,
            abstains=bool(abstains[0]),
            threshold=self.threshold,
        )

    def top_features(self, n: int = 10) -> TopFeatures:
        """Give each class's ``n`` terms that weigh most for it over its closest rival."""
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be an integer of at least 1, not {n!r}.")
        weights, labels = self._explained_model().weights, self.classes_.tolist()
        return explanation.top_features(self.vectorizer_, weights, labels, self.multilabel_, n)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # The batches so far may make no model, and still be worth keeping.
        with suppress(ValueError):
            self._settle()
        state = dict(super().__getstate__())
        if state.pop("_sums", None):
            state["_sums"] = Learner(*self._parts()).merge(self._sums).state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_word_terms": []} | state)
        if "_sums" in state:
            is_merged = isinstance(stored := state["_sums"], dict)
            self._sums = (ClassSums.from_state(stored),) if is_merged else self._sums

    def _parts(self) -> tuple[Any, Any]:
        return (
            _default_vectorizer() if self.vectorizer is None else self.vectorizer,
            _default_classifier() if self.classifier is None else self.classifier,
        )

    def _start(
        self, classes: NDArray[Any], is_multilabel: bool = False, gives_lists: bool = False
    ) -> None:
        """Forget the earlier fit."""
        for name in ("vectorizer_", "classifier_", "tuning_", "_sums"):
            self.__dict__.pop(name, None)
        self.classes_, self.multilabel_ = classes, is_multilabel
        self._gives_label_lists = gives_lists
        self._label_models = None
        self._word_terms: list[Floats] = []

    def _settle(self) -> None:
        if "classifier_" not in self.__dict__ and (pile := self._sums):
            learner = Learner(*self._parts())
            self._sums = (sums := learner.merge(pile),)
            self.vectorizer_, self.classifier_ = learner.fitted(sums)
            if sums.is_summed and (sums.terms is None or self.vectorizer_._sums):
                self._sums = ()

    def _takes_the_best(self) -> bool:
        return self.threshold is None and self.min_confidence is None and not self.multilabel_

    def _is_binary(self) -> bool:
        return len(self.classes_) == 2 and not self.multilabel_

    def _check_decisions(self) -> None:
        """They are read on every call, so they can be changed without fitting again."""
        for name in ("threshold", "min_confidence"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise ValueError(f"{name} must be from 0 to 1, or None, not {value!r}.")
        if self.threshold is not None and not (self.multilabel_ or self._is_binary()):
            raise ValueError(
                f"threshold needs two classes or multilabel targets, but there are "
                f"{len(self.classes_)} classes. To abstain when unsure, set min_confidence."
            )
        if self.min_confidence is not None and self.multilabel_:
            raise ValueError("A multilabel model may already give no label: set threshold instead.")

    def _linear_model(self) -> LinearModel | None:
        self._settle()
        if "classifier_" not in self.__dict__:
            raise NotFittedError("This TextClassifier is not fitted yet. Call fit(texts, labels).")
        if self.multilabel_:
            return LinearModel(*self._label_models) if self._label_models else None
        return linear.linear_model(self.classifier_)

    def _explained_model(self) -> LinearModel:
        if (model := self._linear_model()) is None:
            raise ValueError(
                "Only Naive Bayes and linear models with a weight for each class and term, such as "
                f"LinearSVC or LogisticRegression, can be explained; not {self.classifier_!r}."
            )
        return model

    def _recipe(self) -> Recipe | None:
        return self.vectorizer_._recipe() if hasattr(self.vectorizer_, "_recipe") else None

    def _scores(self, X: Any, model: LinearModel) -> Floats:
        if (recipe := self._recipe()) is not None:
            return recipe.scores(X, model)
        rows = binarized(sp.csr_array(self.vectorizer_.transform(X)), model.binarize)
        parts = self.vectorizer_, self.classifier_
        threads = min(thread_count(getattr(part, "n_jobs", None) or None) for part in parts)
        return linear_scores(rows, model.weights, model.intercepts, threads)

    def _class_scores(self, X: Any, model: LinearModel) -> Floats:
        return for_each_class(self._scores(X, model), len(self.classes_))

    def _is_softmax(self, model: LinearModel | None) -> bool:
        """Whether the confidences follow from the linear model's scores."""
        has_probabilities = hasattr(self.classifier_, "predict_proba")
        return model is not None and (
            not has_probabilities or linear.scores_are_log_odds(self.classifier_)
        )

    def _scorer(self) -> dict[str, Any] | None:
        """The state of a `Scorer` that gives the same answers, if there is one."""
        model, vectorizer = self._linear_model(), self.vectorizer_
        if model is None or not self._takes_the_best() or not self._is_softmax(model):
            return None
        if (recipe := self._recipe()) is None:
            return None
        has_terms = recipe.columns.known_terms is not None
        vocabulary = vectorizer._ready_vocabulary() if has_terms else None
        return scorer_state(recipe, vocabulary, model, self.classes_)

    def _answers(self, X: Any) -> tuple[Any, Floats]:
        """What ``predict`` and ``confidences`` give, in one pass over the texts where it can be."""
        model = self._linear_model()
        if model is None or not self._is_softmax(model):
            return self.predict(X), self.confidences(X)
        if not self._takes_the_best():
            confidences = self._confidences(X, model)
            return self._labels(X, confidences), confidences
        scores = self._class_scores(X, model)
        return self.classes_[scores.argmax(axis=1)], softmax(scores)

    def _confidences(self, X: Any, model: LinearModel | None) -> Floats:
        if model is not None and self._is_softmax(model):
            scores = self._class_scores(X, model)
        elif hasattr(self.classifier_, "predict_proba"):
            return self.classifier_.predict_proba(self.vectorizer_.transform(X))
        else:
            margins = self.classifier_.decision_function(self.vectorizer_.transform(X))
            scores = for_each_class(margins, len(self.classes_))
        return expit(scores) if self.multilabel_ else softmax(scores)

    def _labels(self, X: Any, confidences: Floats) -> Any:
        self._check_decisions()
        if self.multilabel_:
            chosen = self._reaches_threshold(confidences)
            if self._gives_label_lists:
                return [self.classes_[row].tolist() for row in chosen]
            return chosen.astype(np.int64)
        winners, abstains = self._decide(X, confidences)
        if self.min_confidence is None:
            return self.classes_[winners]
        labels = [*self.classes_.tolist(), self.abstain_label]
        is_uniform = type(labels[0]) is type(labels[-1])
        return np.array(labels, None if is_uniform else object)[np.where(abstains, -1, winners)]

    def _reaches_threshold(self, confidences: Floats) -> NDArray[np.bool_]:
        return confidences > 0.5 if self.threshold is None else confidences >= self.threshold

    def _decide(self, X: Any, confidences: Floats) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each text's class number, and whether to abstain."""
        winners = confidences.argmax(axis=1)
        if self._is_binary():
            winners = self._reaches_threshold(confidences[:, 1]).astype(np.intp)
        if self.min_confidence is None:
            return winners, np.zeros(len(winners), bool)
        is_unsure = confidences[np.arange(len(winners)), winners] < self.min_confidence
        if not isinstance(self.vectorizer_, sklearn_text.CountVectorizer):
            return winners, is_unsure
        if not self._word_terms:
            self._word_terms[:] = [explanation.word_terms(self.vectorizer_)]
        known_words = self._scores(X, LinearModel(self._word_terms[0], np.zeros(1)))[:, 0]
        return winners, is_unsure | (known_words == 0)
