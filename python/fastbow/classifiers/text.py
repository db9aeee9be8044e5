"""From raw text to labels, with reasons."""

from collections.abc import Sized
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if

from fastbow.analysis.containers import label_list
from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.analysis.reader import advises_on_missing
from fastbow.analysis.text_columns import text_of_row, texts_for
from fastbow.classifiers import explanation, held_out_texts, linear_view
from fastbow.classifiers.batches import BatchLearner, earlier_batches, restored_statistics
from fastbow.classifiers.blend import LinearBlend
from fastbow.classifiers.explanation import Explanation, TopFeatures
from fastbow.classifiers.fitted_parts import FittedParts
from fastbow.classifiers.language import LanguageModelClassifier
from fastbow.classifiers.multilabel import one_against_rest
from fastbow.classifiers.naive_bayes import MultinomialNB, fit_compactly
from fastbow.classifiers.pipelines import parts_of_pipeline, unfitted_twin
from fastbow.classifiers.rules import RuleClassifier
from fastbow.core.batches import PendingBatches
from fastbow.core.editable import Editable
from fastbow.core.types import Floats
from fastbow.core.values import State
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.fitted_state import FittedAttribute, StateOwner, state_of, swap_state
from fastbow.sklearn_compat.labels import (
    Targets,
    check_kinds,
    find_classes,
    read_targets,
    require_one_each,
    require_two_classes,
    share_right,
    warn_of_mapping,
)
from fastbow.sklearn_compat.options import store_parameters
from fastbow.text_model.class_statistics import ClassStatistics
from fastbow.text_model.model import TextModel
from fastbow.vectorizers.tfidf import TfidfVectorizer
from fastbow.vectorizers.union import UnionVectorizer, widths_of

_SHARE = [internals.Interval(Real, 0, 1, closed="both"), None]
_fits_texts = advises_on_missing('call set_params(vectorizer__missing="empty")')
_reads_texts = advises_on_missing('call vectorizer_.set_params(missing="empty")')


def default_vectorizer() -> Any:
    return TfidfVectorizer(token_pattern=WORDS_AND_SYMBOLS, ngram_range=(1, 2), sublinear_tf=True)


def default_classifier() -> Any:
    return MultinomialNB(alpha=0.02)


def batch_learner(model: "TextClassifier") -> BatchLearner:
    """The model's two parameters, with their defaults filled in."""
    return BatchLearner(
        default_vectorizer() if model.vectorizer is None else model.vectorizer,
        default_classifier() if model.classifier is None else model.classifier,
    )


def text_model(model: "TextClassifier") -> TextModel:
    return state_of(model).finalized.text_model(model)


def _resumable_batches(state: State) -> tuple[ClassStatistics, ...]:
    try:
        return earlier_batches(state)
    except ValueError:
        return ()


def _learns_in_batches(model: "TextClassifier") -> bool:
    if obstacle := batch_learner(model).obstacle():
        raise AttributeError(f"partial_fit {obstacle}.")
    return True


def _classifier_in_use(model: "TextClassifier") -> Any:
    """The fitted one if there is one, or None for a Naive Bayes that is yet to be made."""
    if isinstance(state := state_of(model), PendingBatches):
        return None
    classifier = model.classifier if state.classifier is None else state.classifier.value
    return getattr(classifier, "estimator", classifier) if state.is_multilabel else classifier


def _has_probabilities(model: "TextClassifier") -> bool:
    if state_of(model).known.calibration or (classifier := _classifier_in_use(model)) is None:
        return True
    return hasattr(classifier, "predict_proba")


def _has_scores(model: "TextClassifier") -> bool:
    return (classifier := _classifier_in_use(model)) is None or linear_view.has_scores(classifier)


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
        The fitted copies. Editing, refitting or assigning either takes effect.
    classes_ : array
        The labels, in the order of the columns of scores.
    multilabel_ : bool
        Whether the targets were multilabel.
    tuning_ : list of dicts
        What :func:`tune` tried, if it made this model.
    calibration_ : Calibration
        What ``calibrate`` found. Fitting again, or assigning ``classifier_``, discards it.
    pruning_ : dict
        The size and accuracy before and after :func:`prune`, if it made this model.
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

    _empty_state = FittedParts()
    vectorizer_ = FittedAttribute("vectorizer")
    classifier_ = FittedAttribute("classifier", Editable.lend, linear_view.watched)
    classes_ = FittedAttribute("classes")
    multilabel_ = FittedAttribute("is_multilabel")
    tuning_ = FittedAttribute("tuning")
    calibration_ = FittedAttribute("calibration")
    pruning_ = FittedAttribute("pruning")
    label_columns_ = FittedAttribute("label_columns")
    # This default serves older pickles, and subclasses with constructors of their own.
    text_columns: Any = None

    def __init__(
        self,
        vectorizer: Any = None,
        classifier: Any = None,
        *,
        threshold: float | None = None,
        min_confidence: float | None = None,
        abstain_label: Any = None,
        text_columns: Any = None,
    ) -> None:
        store_parameters(locals())

    @classmethod
    def from_pipeline(cls, pipeline: Any) -> Self:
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
        parts = parts_of_pipeline(pipeline)
        assert parts.classifier is not None
        classifier = parts.classifier.value
        classifier = classifier.estimator if parts.is_multilabel else classifier
        swap_state(model := cls(clone(parts.vectorizer), unfitted_twin(classifier)), parts)
        return model

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of a default part, such as ``classifier__alpha``, work too."""
        for part, make in (("vectorizer", default_vectorizer), ("classifier", default_classifier)):
            is_addressed = any(name.startswith(f"{part}__") for name in params)
            if is_addressed and params.get(part, getattr(self, part)) is None:
                params[part] = make()
        return super().set_params(**params)

    @_fits_texts
    @internals.checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from texts and their labels."""
        targets, X = read_targets(y), texts_for(self, X)
        warn_of_mapping(X)
        if isinstance(X, Sized) and not isinstance(X, str | bytes):
            require_one_each(len(X), len(targets.values))
        parts = _unfitted_parts(self, clone(batch_learner(self).vectorizer), targets, sample_weight)
        rows = parts.vectorizer.fit_transform(X, targets.values)
        _fit_classifier(self, parts, rows, targets, sample_weight)
        return self

    @available_if(_learns_in_batches)
    @_fits_texts
    @internals.checks_parameters
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add one batch. The result is that of one ``fit`` on all of them. It needs Naive Bayes.

        A batch may bring new terms and new classes, so ``classes`` is not needed and not used.
        A batch is refused if a parameter that decides its counts has changed since the last.

        >>> model = TextClassifier().partial_fit(["red kite"], ["bird"])
        >>> model.partial_fit(["red fox"], ["mammal"]).predict(["a fox"]).tolist()
        ['mammal']
        """
        state, learner, labels = state_of(self), batch_learner(self), label_list(y)
        X = texts_for(self, X)
        if not labels and isinstance(X, Sized) and not len(X):
            # There is nothing to count, but changed parameters take effect if they can.
            if earlier := _resumable_batches(state):
                learner.counter(earlier)
                swap_state(self, learner.pending(earlier[:-1], earlier[-1]))
            return self
        targets = read_targets(labels)
        warn_of_mapping(X)
        if targets.is_multilabel or state_of(self).known.is_multilabel:
            raise ValueError("partial_fit takes one label for each text, not multilabel targets.")
        earlier, (found, numbers) = earlier_batches(state), find_classes(targets.values)
        check_kinds([*(self.classes_.tolist() if earlier else ()), *found.tolist()])
        weights = internals.check_sample_weight(sample_weight, numbers)
        newest = learner.counter(earlier).count(X, found, numbers, weights)
        swap_state(self, learner.pending(earlier, newest))
        return self

    @_reads_texts
    def calibrate(self, X: Any, y: Any, *, accuracy: float | None = None) -> Self:
        """Make the confidences probabilities, from labelled texts that the model has not seen.

        The likeliest class of a text stays the same. A multilabel model also gets a cut-off for
        each label. With ``accuracy``, ``min_confidence`` is set to answer as many texts as can be
        answered at that accuracy. If none can, a ``ValueError`` is raised and nothing changes.

        >>> model = TextClassifier().fit(["warm", "dull"], ["good", "bad"])
        >>> held_out = ["so warm", "so dull"] * 20 + ["warm, dull"] * 20
        >>> model = model.calibrate(held_out, ["good", "bad"] * 30, accuracy=0.95)
        >>> model.predict(["warm", "warm, dull"]).tolist()
        ['good', None]
        """
        parts = state_of(self).finalized
        model = parts.replace(calibration=None).text_model(self)
        calibration, cutoff = held_out_texts.calibrate(model, texts_for(self, X), y, accuracy)
        swap_state(self, parts.replace(calibration=calibration))
        if cutoff is not None:
            self.min_confidence = cutoff
        return self

    @_reads_texts
    def predict(self, X: Any) -> Any:
        """The label of each text; for multilabel targets, its labels."""
        return state_of(self).finalized.text_model(self).labels(texts_for(self, X))

    @_reads_texts
    def confidences(self, X: Any) -> Floats:
        """For each text and class, a number from 0 to 1, which the thresholds apply to.

        It is the calibrated probability. Without ``calibrate``, it is the classifier's own
        probability or, if there is none, the softmax of its scores.
        """
        return text_model(self).confidences(texts_for(self, X))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return self.confidences(X)

    @available_if(_has_scores)
    @_reads_texts
    def decision_function(self, X: Any) -> Floats:
        """Each class's score; with two classes, the margin of the second."""
        X = texts_for(self, X)
        if (model := text_model(self)).linear is None:
            return model.classifier.decision_function(model.features.rows(X))
        scores = model.scores(X)
        is_binary = len(model.classes) == 2 and not model.rule.is_multilabel
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose label, or whole set of labels, is right. Abstaining is wrong."""
        return share_right(y, self.predict(X), self.classes_, self.abstain_label, sample_weight)

    @_reads_texts
    def explain(self, text: Any, label: Any = None, *, by_words: bool | None = None) -> Explanation:
        """Give each term's part in the margin of the predicted class over the runner-up.

        With ``label``, explain that class against the best of the others. ``by_words`` sums the
        parts of character n-grams for each word, which is the default in a tuned model.
        """
        parts = state_of(self).finalized
        if by_words is None:
            is_union = isinstance(parts.vectorizer, UnionVectorizer)
            by_words = is_union or bool(parts.tuning and parts.calibration)
        model, text = parts.text_model(self), text_of_row(text, self.text_columns)
        return explanation.explain(model, parts.vectorizer, text, label, by_words=by_words)

    def top_features(self, n: int = 10) -> TopFeatures:
        """Give each class's ``n`` terms that weigh most for it over its closest rival.

        A blend gives single words, each with the margin that a text of that word alone would add.
        """
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be an integer of at least 1, not {n!r}.")
        parts = state_of(self).finalized
        return explanation.top_features(parts.text_model(self), parts.vectorizer, n)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return state_of(self).known.classes is not None

    def _restore_state(self, stored: dict[str, Any]) -> State:
        learner, batches = batch_learner(self), stored.get("_sums")
        statistics = restored_statistics(batches, learner) if batches else None
        if statistics and stored.get("classifier_") is None and not learner.obstacle():
            return learner.pending((), statistics)
        return FittedParts.from_state(stored, statistics)


def fit_on_rows(
    model: TextClassifier, vectorizer: Any, rows: Any, labels: Any, sample_weight: Any = None
) -> None:
    """The rest of ``fit``, given a fitted vectorizer and its rows."""
    internals.check_parameters(model)
    parts = _unfitted_parts(model, vectorizer, targets := read_targets(labels), sample_weight)
    _fit_classifier(model, parts, rows, targets, sample_weight)


def _unfitted_parts(
    model: TextClassifier, vectorizer: Any, targets: Targets, sample_weight: Any
) -> FittedParts:
    """Refuse what no texts could make right, before any is read."""
    classifier = batch_learner(model).classifier
    if isinstance(classifier, TextClassifier | LanguageModelClassifier | RuleClassifier):
        raise ValueError(
            f"{type(classifier).__name__} takes raw text itself, so use it on its own."
        )
    if targets.is_multilabel:
        if sample_weight is not None:
            raise ValueError("sample_weight is not supported with multilabel targets.")
        classes = np.arange(targets.values.shape[1]) if targets.names is None else targets.names
    else:
        classes = find_classes(targets.values)[0]
        require_two_classes(classes)
    parts = FittedParts(vectorizer, None, classes, targets.is_multilabel, targets.were_lists)
    parts.rule(model).check(len(classes))
    return parts


def _fit_classifier(
    model: TextClassifier, parts: FittedParts, rows: Any, targets: Targets, sample_weight: Any
) -> None:
    require_one_each(rows.shape[0], len(targets.values))
    classifier = clone(batch_learner(model).classifier)
    if targets.is_multilabel:
        classifier = one_against_rest(classifier, rows, targets.values)
    else:
        if isinstance(classifier, LinearBlend) and isinstance(parts.vectorizer, UnionVectorizer):
            classifier.widths = widths_of(parts.vectorizer)
        classifier = fit_compactly(classifier, rows, targets.values, sample_weight)
    linear_view.arrange_weights(classifier)
    watched = linear_view.watched(classifier)
    swap_state(model, parts.replace(classifier=watched, classes=parts.labels))
