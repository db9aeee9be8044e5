"""From raw text to labels, with reasons."""

from collections.abc import Callable, Sequence, Sized
from numbers import Integral, Real
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastbow import migrations
from fastbow.analysis.containers import label_list, one_column, python_objects, require_ordered
from fastbow.analysis.reader import advises_on_missing
from fastbow.analysis.text_columns import text_of_row
from fastbow.classifiers import conversion
from fastbow.classifiers.batches import BatchLearner, earlier_batches
from fastbow.classifiers.fitting import Recipe, default_classifier, default_vectorizer
from fastbow.classifiers.pipelines import estimators_of, unfitted_twin
from fastbow.classifiers.text_state import TextState
from fastbow.classifiers.whole_words import needs_words, telling_words, with_sample
from fastbow.core.types import Array, Attributes, Documents, Floats, Label, LabelsLike, Texts
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.fitted_state import (
    FittedAttribute,
    State,
    StateOwner,
    state_of,
    swap_state,
)
from fastbow.sklearn_compat.labels import (
    check_kinds,
    class_codes,
    find_classes,
    read_targets,
    require_one_each,
    share_right,
)
from fastbow.sklearn_compat.options import store_parameters
from fastbow.text_model.composite_features import UnionFeatures
from fastbow.text_model.decision_rule import DecisionRule, check_goal
from fastbow.text_model.explanation import Explanation, TopFeatures
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.model import Answers, TextModel, as_texts
from fastbow.vectorizers.analysis import term_settings

_SHARE = [internals.Interval(Real, 0, 1, closed="both"), None]
_fits_texts = advises_on_missing('call set_params(vectorizer__missing="empty")')
_reads_texts = advises_on_missing('call vectorizer_.set_params(missing="empty")')


def recipe_of(estimator: "TextClassifier") -> Recipe:
    """The estimator's parameters, with defaults filled in and any chosen cut-off left out."""
    cutoff = None if _goal(estimator) else estimator.min_confidence
    return Recipe(
        default_vectorizer() if estimator.vectorizer is None else estimator.vectorizer,
        default_classifier() if estimator.classifier is None else estimator.classifier,
        DecisionRule(estimator.threshold, cutoff, estimator.abstain_label),
    )


def text_model(estimator: "TextClassifier") -> TextModel:
    """The estimator's fitted model, under the thresholds that the estimator has now."""
    rule = (model := state_of(estimator).finalized.current()).rule
    threshold, cutoff, label = (
        estimator.threshold,
        estimator.min_confidence,
        estimator.abstain_label,
    )
    if (
        rule.threshold is threshold
        and rule.min_confidence is cutoff
        and rule.abstain_label is label
    ):
        return model
    return model.with_rule(threshold=threshold, min_confidence=cutoff, abstain_label=label)


def adopt(estimator: "TextClassifier", state: State) -> None:
    """Swap the state. A ``min_confidence`` that was chosen for a goal follows the calibration."""
    old, new = state_of(estimator).known.calibration, state.known.calibration
    had_goal = _goal(estimator) is not None
    swap_state(estimator, state)
    if new is not old and (had_goal or (new and new.goal)):
        estimator.min_confidence = new and new.min_confidence


def held_out(model: TextModel, texts: Documents, labels: LabelsLike) -> tuple[Texts, Array]:
    """The texts as a list, and the `class_codes` of their labels."""
    require_ordered(texts, "texts")
    listed = list(python_objects(one_column(texts, rows_may_be_documents=False)))
    if not listed:
        raise ValueError("The held-out texts are empty.")
    features = (
        model.features.parts[0] if isinstance(model.features, UnionFeatures) else model.features
    )
    if isinstance(features, FittedFeatures) and features.reader.reads_plain_text:
        # The texts are scored in slices, in which a bad one would get the wrong row number.
        for row, text in enumerate(listed):
            features.reader.text_of(text, row)
    truth = class_codes(labels, model.classes.tolist(), is_multilabel=model.rule.is_multilabel)
    require_one_each(len(listed), len(truth))
    return listed, truth


def _goal(estimator: "TextClassifier") -> float | None:
    calibration = state_of(estimator).known.calibration
    return DecisionRule(min_confidence=estimator.min_confidence, calibration=calibration).goal


def _classifier_in_use(estimator: "TextClassifier") -> BaseEstimator:
    state = state_of(estimator).known
    if (classifier := state.classifier_in_use) is None:
        # After `partial_fit` the state has classes, and its classifier will be Naive Bayes.
        return recipe_of(estimator).classifier if state.classes is None else default_classifier()
    return getattr(classifier, "estimator", classifier) if state.is_multilabel else classifier


def _has_probabilities(estimator: "TextClassifier") -> bool:
    is_calibrated = state_of(estimator).known.calibration is not None
    return is_calibrated or hasattr(_classifier_in_use(estimator), "predict_proba")


class _BatchMethod:
    """Like ``available_if``, but the error itself says why the method is missing."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __get__(self, estimator: "TextClassifier | None", owner: type) -> Callable[..., Any]:
        if estimator is not None and (obstacle := recipe_of(estimator).obstacle_to_batches()):
            raise AttributeError(
                f"partial_fit {obstacle}. Call fit on all the texts, or learn in batches from the "
                "first with TextClassifier().partial_fit(texts, labels)."
            )
        return self._method.__get__(estimator, owner)


class _CalibratedAttribute(FittedAttribute):
    """An attribute whose change may replace the calibration."""

    _swap = staticmethod(adopt)


@internals.accepts(
    None,
    vectorizer=[internals.HasMethods(["fit_transform", "transform"]), None],
    classifier=[internals.HasMethods(["fit", "predict"]), None],
    threshold=_SHARE,
    min_confidence=_SHARE,
)
class TextClassifier(ClassifierMixin, StateOwner):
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
        targets, the same for each label. ``None`` is just above 0.5, or the cut-offs that
        ``calibrate`` chose for the labels.
    min_confidence : float, default=None
        Abstain when the predicted class's confidence is below this, or no word is known.
    abstain_label : default=None
        What ``predict`` gives when it abstains.
    text_columns : column name, or list of them, default=None
        With it, a table may stand in for texts. These columns are read as one, with nulls as empty.

    Attributes
    ----------
    vectorizer_, classifier_ : estimators
        The fitted copies. Reading one hands it over, so that editing or refitting it takes effect.
        Until the next fit, a call on one short text is then slower.
    classes_ : array
        The labels, in the order of the columns of scores.
    multilabel_ : bool
        Whether the targets were multilabel.
    tuning_ : list of dicts
        What :func:`tune` tried, if it made this model.
    calibration_ : Calibration
        What ``calibrate`` found. Fitting again, or assigning ``classifier_``, discards it,
        and any ``min_confidence`` that was chosen with it.
    pruning_ : dict
        The size and accuracy before and after :func:`prune`, if it made this model.
    words_ : list of str
        The words and phrases that ``top_features`` chooses from, if the terms are stems or
        character n-grams, or the model is a blend. It may be assigned or deleted.
    label_columns_ : dict
        The ``label`` and ``label_separator`` of the corpus that :func:`corpus.train` was given.

    Examples
    --------
    >>> model = TextClassifier().fit(["a warm, funny film", "a dull film"], ["good", "bad"])
    >>> model.predict(["so dull"]).tolist()
    ['bad']
    >>> reasons = model.explain("so dull")
    >>> list(reasons.contributions), reasons.unknown
    (['dull'], ['so'])
    """

    _empty_state = TextState()
    vectorizer_ = FittedAttribute("vectorizer")
    classifier_ = _CalibratedAttribute("classifier")
    classes_ = FittedAttribute("classes")
    multilabel_ = FittedAttribute("is_multilabel")
    tuning_ = FittedAttribute("tuning")
    calibration_ = _CalibratedAttribute("calibration")
    pruning_ = FittedAttribute("pruning")
    words_ = FittedAttribute("words")
    label_columns_ = FittedAttribute("label_columns")
    # This default serves subclasses with constructors of their own.
    text_columns: object = None

    def __init__(
        self,
        vectorizer: BaseEstimator | None = None,
        classifier: BaseEstimator | None = None,
        *,
        threshold: float | None = None,
        min_confidence: float | None = None,
        abstain_label: Label = None,
        text_columns: Label | Sequence[Label] = None,
    ) -> None:
        self.min_confidence = min_confidence
        store_parameters(locals())

    @classmethod
    def from_pipeline(cls, pipeline: Pipeline) -> Self:
        """Copy a fitted pipeline of a vectorizer and a classifier, which gives the same answers.

        scikit-learn's vectorizers become fastbow's, also a ``CountVectorizer`` followed by a
        ``TfidfTransformer``. Any other steps before the classifier are kept, and run as they are.

        >>> from sklearn.feature_extraction import text
        >>> from sklearn.pipeline import make_pipeline
        >>> from sklearn.svm import LinearSVC
        >>> pipeline = make_pipeline(text.TfidfVectorizer(), LinearSVC())
        >>> model = TextClassifier.from_pipeline(pipeline.fit(["a dull film", "great"], [0, 1]))
        >>> list(model.explain("so dull").contributions)
        ['dull']
        """
        vectorizer, classifier, is_multilabel = estimators_of(pipeline)
        rule = DecisionRule(is_multilabel=is_multilabel)
        model = conversion.view_of(vectorizer, classifier, classifier.classes_, rule)
        twin = unfitted_twin(classifier.estimator if is_multilabel else classifier)
        swap_state(estimator := cls(clone(vectorizer), twin), TextState(conversion.frozen(model)))
        return estimator

    def set_params(self, **params: object) -> Self:
        """Set parameters; those of a default part, such as ``classifier__alpha``, work too."""
        for part, make in (("vectorizer", default_vectorizer), ("classifier", default_classifier)):
            is_addressed = any(name.startswith(f"{part}__") for name in params)
            if is_addressed and params.get(part, getattr(self, part)) is None:
                params[part] = make()
        return super().set_params(**params)

    @_fits_texts
    @internals.checks_parameters
    def fit(self, X: Documents, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from texts and their labels."""
        targets, recipe, texts = read_targets(y), recipe_of(self), self._texts(X)
        sample, count = None, len(targets.values)
        if needs_words(recipe.vectorizer):
            texts, sample = with_sample(texts, count)
        model = recipe.fit(texts, targets, sample_weight)
        words = None if sample is None else telling_words(model, recipe.vectorizer, sample, count)
        adopt(self, TextState(model, words=words))
        return self

    @_BatchMethod
    @_fits_texts
    @internals.checks_parameters
    def partial_fit(
        self,
        X: Documents,
        y: LabelsLike,
        classes: object = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add one batch. The result is that of one ``fit`` on all of them. It needs Naive Bayes.

        A batch may bring new terms and new classes, so ``classes`` is not needed and not used.
        A batch is refused if a parameter that decides its counts has changed since the last.

        >>> model = TextClassifier().partial_fit(["red kite"], ["bird"])
        >>> model.partial_fit(["red fox"], ["mammal"]).predict(["a fox"]).tolist()
        ['mammal']
        """
        state, learner = state_of(self), BatchLearner(recipe_of(self))
        labels, X = label_list(y), self._texts(X)
        if not labels and isinstance(X, Sized) and not len(X):
            # There is nothing to count, but changed parameters take effect if they can.
            if earlier := earlier_batches(state, must_resume=False):
                learner.counter(earlier)
                adopt(self, learner.pending(earlier[:-1], earlier[-1]))
            return self
        targets = read_targets(labels)
        if targets.is_multilabel or state.known.is_multilabel:
            raise ValueError("partial_fit takes one label for each text, not multilabel targets.")
        earlier, (found, numbers) = earlier_batches(state), find_classes(targets.values)
        check_kinds([*(self.classes_.tolist() if earlier else ()), *found.tolist()])
        weights = internals.check_sample_weight(sample_weight, numbers)
        newest = learner.counter(earlier).count(X, found, numbers, weights)
        adopt(self, learner.pending(earlier, newest))
        return self

    @_reads_texts
    def calibrate(self, X: Documents, y: LabelsLike, *, accuracy: float | None = None) -> Self:
        """Make the confidences probabilities, from labelled texts that the model has not seen.

        The likeliest class of a text stays the same. A multilabel model also gets a cut-off for
        each label. With ``accuracy``, ``min_confidence`` is set so that new texts are answered at
        that accuracy, with a margin for chance. An earlier such goal is renewed. If the goal is out
        of reach, a ``ValueError`` is raised and nothing changes.

        >>> model = TextClassifier().fit(["warm", "dull"], ["good", "bad"])
        >>> held_out = ["so warm", "so dull"] * 20 + ["warm, dull"] * 20
        >>> model = model.calibrate(held_out, ["good", "bad"] * 30, accuracy=0.95)
        >>> model.predict(["warm", "warm, dull"]).tolist()
        ['good', None]
        """
        state = state_of(self).finalized
        model = state.replace(calibration=None).current().with_rule(threshold=self.threshold)
        check_goal(accuracy, is_multilabel=model.rule.is_multilabel)
        texts, truth = held_out(model, self._texts(X), y)
        model = model.calibrated(texts, truth)
        if accuracy is None:
            model = model.renewing(_goal(self), texts, truth)
        else:
            model = model.aiming_at(accuracy, texts, truth)
        adopt(self, state.replace(calibration=model.rule.calibration))
        return self

    @_reads_texts
    def predict(self, X: Documents) -> Answers:
        """The label of each text; for multilabel targets, its labels."""
        return text_model(self).labels(self._texts(X))

    @_reads_texts
    def confidences(self, X: Documents) -> Floats:
        """For each text and class, a number from 0 to 1, which the thresholds apply to.

        It is the calibrated probability. Without ``calibrate``, it is the classifier's own
        probability or, if there is none, the softmax of its scores.
        """
        return text_model(self).confidences(self._texts(X))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Documents) -> Floats:
        """The probability of each class."""
        return self.confidences(X)

    @available_if(lambda estimator: conversion.has_scores(_classifier_in_use(estimator)))
    @_reads_texts
    def decision_function(self, X: Documents) -> Floats:
        """Each class's score; with two classes, the margin of the second."""
        X, model = self._texts(X), text_model(self)
        if model.linear is None and model.classifier is not None:
            return model.classifier.decision_function(model.features.rows(X))
        scores = model.scores(X)
        is_binary = len(model.classes) == 2 and not model.rule.is_multilabel
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    def score(self, X: Documents, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of texts whose label, or whole set of labels, is right. Abstaining is wrong."""
        return share_right(y, self.predict(X), self.classes_, self.abstain_label, sample_weight)

    @_reads_texts
    def explain(
        self, text: object, label: Label = None, *, by_words: bool | None = None
    ) -> Explanation:
        """Give each term's part in the margin of the predicted class over the runner-up.

        With ``label``, explain that class against the best of the others. ``by_words`` sums the
        parts of character n-grams for each word, which is the default in a tuned model.
        """
        model = text_model(self)
        if by_words is None:
            by_words = model.sums_by_words(is_tuned=bool(state_of(self).finalized.tuning))
        return model.explain(text_of_row(text, self.text_columns), label, by_words=by_words)

    def top_features(self, n: int = 10) -> TopFeatures:
        """Give each class's ``n`` terms that weigh most for it over its closest rival.

        A model with ``words_`` gives those, each with the margin that it would add as a text.
        """
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be an integer of at least 1, not {n!r}.")
        return text_model(self).top_features(n, state_of(self).finalized.words)

    def __sklearn_clone__(self) -> Self:
        """A clone has no calibration, so it gets no cut-off that was chosen with one."""
        twin = super().__sklearn_clone__()
        if _goal(self):
            twin.min_confidence = None
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return state_of(self).known.classes is not None

    def _texts(self, X: Documents) -> Documents:
        return as_texts(X, self.text_columns)

    def _restore_state(self, stored: Attributes) -> State:
        vectorizer = default_vectorizer() if self.vectorizer is None else self.vectorizer
        classifier = default_classifier() if self.classifier is None else self.classifier
        rule = DecisionRule(self.threshold, self.min_confidence, self.abstain_label)
        learner = BatchLearner(Recipe(vectorizer, classifier, rule))
        stored = migrations.text_classifier(
            stored,
            self.min_confidence,
            learner.settings,
            lambda: term_settings(vectorizer, "vocabulary"),
        )
        state = TextState.from_state(stored, rule)
        if (
            state.statistics
            and state.classifier_in_use is None
            and not learner.recipe.obstacle_to_batches()
        ):
            return learner.pending((), state.statistics)
        return state
