"""A fitted model from text to answers. It predicts and explains, and is what a model file holds."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from operator import length_hint
from typing import Any, Protocol

import numpy as np

from fastbow import migrations
from fastbow.analysis.containers import require_ordered
from fastbow.analysis.reader import advises_on_missing
from fastbow.analysis.text_columns import text_of_row, texts_of_table
from fastbow.core import native
from fastbow.core.linear import LinearModel, weights_from_state
from fastbow.core.types import (
    Array,
    Attributes,
    Documents,
    Flags,
    Floats,
    Integers,
    Label,
    MatrixLike,
    Texts,
)
from fastbow.core.values import plain_data
from fastbow.storage.container import PathOrFile
from fastbow.storage.model_file import ModelFile, StoredEstimator
from fastbow.text_model import explanation
from fastbow.text_model.calibration import (
    Calibration,
    fit_calibration,
    sample_for_fitting,
    scores_from_chances,
)
from fastbow.text_model.composite_features import (
    Features,
    UnionFeatures,
    Vectorizer,
    features_from_state,
    rereadable,
)
from fastbow.text_model.decision_rule import DecisionRule, compact, cutoff_for
from fastbow.text_model.explanation import Explanation, TopFeatures
from fastbow.text_model.features import FittedFeatures
from fastbow.text_model.naive_bayes import SparseCounts

STATE_VERSION = 3
_MOST_SCORES = 1 << 21
# The linear classifiers whose normalized scores are probabilities have names that end like this.
_PROBABILISTIC = ("NB", "LogisticRegression", "LogisticRegressionCV", "LinearBlend")
_reads_texts = advises_on_missing('train with a vectorizer that has missing="empty"')

#: A label for each text or, if multilabel, a list of them or a row of 0 and 1.
Answers = Array | list[list[Label]]


class Classifier(Protocol):
    """A fitted estimator that takes rows to labels. It may lack the last two methods."""

    classes_: Array
    n_features_in_: int

    def predict(self, rows: MatrixLike, /) -> Array: ...

    def predict_proba(self, rows: MatrixLike, /) -> Floats: ...

    def decision_function(self, rows: MatrixLike, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Shells:
    """The estimators that a model stands for, without the terms and weights that the model holds.

    `classifiers/conversion.py` makes them, and fills them in again. Answers never need them.
    """

    vectorizer: Vectorizer
    classifier: Classifier


@dataclass(frozen=True)
class Serving:
    """What a loaded model takes over from its `TextClassifier`, to behave as that would."""

    text_columns: object = None
    has_probabilities: bool = True
    explains_by_words: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class TextModel:
    """A saved linear :class:`TextClassifier`, opened for serving.

    It gives the classifier's answers, starts quickly and takes little memory, as it imports neither
    scikit-learn, SciPy nor pyarrow. It never changes, so threads may share it.

    Examples
    --------
    >>> import fastbow
    >>> trained = fastbow.TextClassifier().fit(["a warm film", "a dull film"], ["good", "bad"])
    >>> fastbow.save(trained, "films.fastbow")
    >>> model = TextModel.load("films.fastbow")
    >>> model.predict(["so dull"]).tolist(), model.classes_.tolist()
    (['bad'], ['bad', 'good'])
    >>> model.predict_proba(["so dull"]).round(1).tolist()
    [[1.0, 0.0]]
    >>> list(model.explain("so dull").contributions)
    ['dull']
    """

    features: Features
    classes: Array
    rule: DecisionRule
    #: The classifier's weights, if it is linear. Texts then become scores in one native pass.
    #: Its rows score the classes or, if there is only one, the second class against the first.
    linear: LinearModel | None
    #: The estimator, if it is not linear or its probabilities do not follow from its scores.
    classifier: Classifier | None = None
    #: Naive Bayes's sparse counts, if the weights follow from them. They are stored in their place.
    counts: SparseCounts | None = None
    shells: Shells | None = None
    serving: Serving = Serving()

    @classmethod
    def load(cls, path: PathOrFile) -> "TextModel":
        """Open what :func:`save` or ``fastbow train`` wrote, from a path or an open file.

        A damaged file raises a ``ValueError``, and so does a model that needs scikit-learn.
        """
        if isinstance(found := cls.in_file(file := ModelFile(path)), str):
            raise ValueError(
                f"{file.name} needs scikit-learn, so open it with fastbow.load. {found}"
            )
        return found

    @classmethod
    def in_file(cls, file: ModelFile) -> "TextModel | str":
        """The file's model or, if that needs its estimators, the reason."""
        with file.reading():
            stored: StoredEstimator = file.sections["model"]
            if stored.name != "fastbow.TextClassifier":
                advice = ": save TextClassifier.from_pipeline(it)" * (
                    stored.name == "sklearn.Pipeline"
                )
                return (
                    f"It holds a {stored.name[:80]}, and TextModel needs a TextClassifier{advice}."
                )
            if (found := migrations.served_state(file.sections, stored.state)) is None:
                return "If it is linear, saving it again with this fastbow gives a file to serve."
            if not (state := found["model"])["stands_alone"]:
                return _why_estimators_are_needed(state)
            parameters, shells = stored.parameters, found["shells"]
            vectorizer, classifier = shells["vectorizer"], shells["classifier"]
            names = "threshold", "min_confidence", "abstain_label"
            rule: Attributes = {name: parameters.get(name) for name in names}
            model = cls.from_state(state, DecisionRule(**rule))
            features = _reading_as(model.features, vectorizer)
            is_calibrated = model.rule.calibration is not None
            inner = classifier.parameters.get("estimator", classifier)
            serving = Serving(
                parameters.get("text_columns"),
                is_calibrated or inner.name.endswith(_PROBABILISTIC),
                model.sums_by_words(is_tuned=bool(stored.state.get("tuning_"))),
            )
            model = replace(model, features=features, serving=serving)
            # A first answer finds parts that do not fit each other, and builds the tables.
            model.answers([""])
            file.check_libraries()
        return model

    @property
    def classes_(self) -> Array:
        """The labels, in the order of the columns of ``predict_proba``."""
        return self.classes

    @_reads_texts
    def predict(self, X: Documents) -> Answers:
        """The label of each text; for a multilabel model, its labels."""
        return self.labels(as_texts(X, self.serving.text_columns))

    @property
    def predict_proba(self) -> Callable[[Documents], Floats]:
        """Called with texts, it gives the probability of each class. An SVM must be calibrated."""
        if not self.serving.has_probabilities:
            raise AttributeError(
                "This model's scores are not probabilities, so it has no predict_proba. Open it "
                "with fastbow.load, call calibrate on held-out texts, and save it again."
            )
        return _reads_texts(lambda X: self.confidences(as_texts(X, self.serving.text_columns)))

    @_reads_texts
    def explain(
        self, text: object, label: Label = None, *, by_words: bool | None = None
    ) -> Explanation:
        """Give each term's part in a text's label, as :meth:`TextClassifier.explain` does."""
        by_words = self.serving.explains_by_words if by_words is None else by_words
        text = text_of_row(text, self.serving.text_columns)
        return explanation.explain(self, text, label, by_words=by_words)

    def __repr__(self) -> str:
        return f"<TextModel of {len(self.classes):,} classes and {self.width:,} terms>"

    def sums_by_words(self, *, is_tuned: bool) -> bool:
        """Whether an explanation sums the parts of character n-grams for each word, by default."""
        return isinstance(self.features, UnionFeatures) or (
            is_tuned and bool(self.rule.calibration)
        )

    @property
    def has_confidences(self) -> bool:
        has_scores = self.linear is not None or hasattr(self.classifier, "decision_function")
        return has_scores or has_probabilities(self.classifier) or bool(self.rule.calibration)

    @property
    def texts_at_once(self) -> int:
        """Few enough texts that a score for each class takes little memory."""
        return _MOST_SCORES // len(self.classes) + 1

    @property
    def width(self) -> int:
        """The number of columns."""
        return (
            self._estimator.n_features_in_ if self.linear is None else self.linear.weights.shape[1]
        )

    @property
    def _estimator(self) -> Classifier:
        assert self.classifier is not None, "A model without weights has an estimator."
        return self.classifier

    def with_rule(self, **fields: Any) -> "TextModel":
        return replace(self, rule=replace(self.rule, **fields))

    def scores(self, texts: Documents) -> Floats:
        """A column for each class. Of two classes, the first may be given a score of zero."""
        if self.linear is None:
            scores = self._estimator.decision_function(self.features.rows(texts))
        else:
            scores = self.features.scores(texts, self.linear)
        if scores.ndim == 2 and scores.shape[1] == len(self.classes):
            return scores
        return np.column_stack([np.zeros(len(scores)), scores])

    def evidence(self, texts: Documents) -> Floats:
        """What calibration starts from: the scores, or whatever the classifier has instead."""
        if self.linear is None and has_probabilities(self.classifier):
            chances = self._estimator.predict_proba(self.features.rows(texts))
        elif self.linear is not None or hasattr(self.classifier, "decision_function"):
            return self.scores(texts)
        elif (chances := self._estimator.predict(self.features.rows(texts))).ndim == 1:
            chances = chances[:, np.newaxis] == self._estimator.classes_
        return scores_from_chances(chances, is_multilabel=self.rule.is_multilabel)

    def confidences(self, texts: Documents) -> Floats:
        if self.rule.calibration is not None:
            return self.rule.normalized(self.evidence(texts))
        if self.classifier is not None and has_probabilities(self.classifier):
            return self.classifier.predict_proba(self.features.rows(texts))
        return self.rule.normalized(self.scores(texts))

    def labels(self, texts: Documents) -> Answers:
        features, classes, rule = self.features, self.classes, self.rule
        if not rule.is_argmax:
            labels = self.answers(rereadable(texts))[0]
            if rule.min_confidence is not None and isinstance(labels, np.ndarray):
                rule.warn_of_abstaining(labels.tolist().count(rule.abstain_label), len(labels))
            return labels
        if self.linear is None:
            given = self._estimator.predict(features.rows(texts))
            own = getattr(self._estimator, "classes_", classes)
            return given if np.array_equal(own, classes) else classes[np.searchsorted(own, given)]
        score = features.scores
        # Only a batch gains from rough scores, which still pick the same class.
        if length_hint(texts) > 1 and isinstance(features, FittedFeatures):
            score = features.rough_scores
        return compact(classes)[native.best_classes(score(texts, self.linear), len(classes))]

    def answers(self, texts: Documents) -> tuple[Answers, Floats]:
        """Labels and confidences. The texts may be read more than once."""
        classes = compact(self.classes)
        if not self.rule.is_argmax:
            confidences = self.confidences(texts)
            return self.rule.labels(classes, confidences, self.have_words(texts)), confidences
        if self.classifier is not None:
            return self.labels(texts), self.confidences(texts)
        scores = self.scores(texts)
        return classes[scores.argmax(1)], self.rule.normalized(scores)

    def have_words(self, texts: Documents) -> Flags | None:
        return None if self.rule.min_confidence is None else self.features.have_known_words(texts)

    def top_features(self, n: int, words: Sequence[str] | None = None) -> TopFeatures:
        return explanation.top_features(self, n, words)

    def with_calibration(self, calibration: Calibration | None) -> "TextModel":
        """A cut-off that was chosen with a calibration comes and goes with it."""
        chosen = calibration and calibration.min_confidence
        own = None if self.rule.goal is not None else self.rule.min_confidence
        return self.with_rule(
            calibration=calibration, min_confidence=own if chosen is None else chosen
        )

    def calibrated(self, texts: Texts, truth: Array) -> "TextModel":
        """A model whose confidences are probabilities, going by texts that it has not seen.

        ``truth`` has class numbers, with -1 for another class, or a column of flags for each label.
        """
        is_needed = np.zeros(len(texts), bool)
        is_needed[sample_for_fitting(truth, len(self.classes))] = True
        scores = [self.evidence(texts[rows])[is_needed[rows]] for rows in self.slices(texts)]
        calibration = fit_calibration(np.vstack(scores), truth[is_needed])
        return self.with_calibration(replace(calibration, texts=len(texts)))

    def aiming_at(self, accuracy: float, texts: Texts, truth: Integers) -> "TextModel":
        """A calibrated model that abstains often enough for new texts to get that accuracy."""
        assert self.rule.calibration is not None
        model, confidences, are_right = self.with_rule(min_confidence=0), [], []
        for rows in self.slices(texts):
            table = model.confidences(texts[rows])
            winners, abstains = model.rule.decide(table, model.have_words(texts[rows]))
            confidences.append(table[np.arange(len(table)), winners][~abstains])
            are_right.append((winners == truth[rows])[~abstains])
        guessing = max(np.bincount(truth + 1).max() / len(truth), 1 / len(self.classes))
        cutoff = cutoff_for(
            accuracy, np.concatenate(confidences), np.concatenate(are_right), guessing
        )
        goal = replace(self.rule.calibration, goal=float(accuracy), min_confidence=cutoff)
        return self.with_calibration(goal)

    def renewing(self, goal: float | None, texts: Texts, truth: Integers) -> "TextModel":
        """Like `aiming_at`, for the goal that an earlier calibration had, if it had one."""
        try:
            return self if goal is None else self.aiming_at(goal, texts, truth)
        except ValueError as error:
            origin = "The goal is from an earlier calibration. Set min_confidence=None to drop it."
            raise ValueError(f"{error} {origin}") from None

    def accuracy(self, texts: Texts, truth: Array) -> float:
        """The share of texts that the model would get wholly right if it never abstained."""
        rule, right = replace(self.rule, min_confidence=None, gives_lists=False), 0
        for rows in self.slices(texts):
            given = rule.labels(np.arange(len(self.classes)), self.confidences(texts[rows]), None)
            right += int(
                (np.asarray(given) == truth[rows]).reshape(len(given), -1).all(axis=1).sum()
            )
        return right / len(texts)

    def slices(self, texts: Sized) -> Iterator[slice]:
        """Runs of few enough texts that a score for each class takes little memory."""
        step = self.texts_at_once
        return (slice(start, start + step) for start in range(0, len(texts), step))

    def to_state(self) -> Attributes:
        """Plain data, which leaves out the estimators and the `TextClassifier`'s parameters."""
        features, linear, rule = self.features, self.linear, self.rule
        parts = features.parts if isinstance(features, UnionFeatures) else [features]
        is_native = all(isinstance(p, FittedFeatures) and p.reader.reads_plain_text for p in parts)
        weights = None if linear is None or self.counts else plain_data(linear.weights)
        return {
            "version": STATE_VERSION,
            "features": plain_data(features) if isinstance(parts[0], FittedFeatures) else None,
            "classes": self.classes,
            "is_multilabel": rule.is_multilabel,
            "gives_lists": rule.gives_lists,
            "calibration": plain_data(rule.calibration),
            "counts": plain_data(self.counts),
            "weights": weights,
            "intercepts": linear and linear.intercepts,
            "binarize": linear and linear.binarize,
            "stands_alone": is_native
            and (self.classifier is None or bool(linear and rule.calibration)),
        }

    @classmethod
    def from_state(
        cls, state: Attributes, rule: DecisionRule, features: Features | None = None
    ) -> "TextModel":
        """``rule`` has the thresholds. ``features`` serve if the state has none.

        Unless the state says that the model stands alone, it needs its estimators too.
        """
        if state["version"] > STATE_VERSION:
            raise ValueError("This model was saved by a newer fastbow. Upgrade to load it.")
        counts = state["counts"] and SparseCounts.from_state(state["counts"])
        weights = counts.weights[0] if counts else weights_from_state(state["weights"])
        linear = (
            None
            if weights is None
            else LinearModel(weights, state["intercepts"], state["binarize"])
        )
        rule = replace(
            rule,
            is_multilabel=state["is_multilabel"],
            gives_lists=state["gives_lists"],
            calibration=state["calibration"] and Calibration(**state["calibration"]),
        )
        features = features or features_from_state(state["features"])
        return cls(features, state["classes"], rule, linear, counts=counts)


def as_texts(X: Documents, text_columns: object) -> Documents:
    if type(X) is not list or text_columns is not None:
        require_ordered(X := texts_of_table(X, text_columns), "X", allows_set=True)
    return X


def _why_estimators_are_needed(state: Attributes) -> str:
    if state["intercepts"] is None:
        return "Its classifier is not linear."
    if state["features"] is None:
        return "Its vectorizer is not one of fastbow's count, tf-idf or hashing vectorizers."
    return (
        "Either its analysis runs in Python, as vectorizer_.analysis_path() would show, or its "
        "classifier has probabilities of its own, which calibrate would replace."
    )


def _reading_as(features: Features, vectorizer: StoredEstimator) -> Features:
    """Add the settings for reading documents, which only the vectorizer stores."""
    if isinstance(features, UnionFeatures):
        pairs = zip(features.parts, vectorizer.state["vectorizers_"], strict=True)
        return replace(features, parts=tuple(_reading_as(*pair) for pair in pairs))  # type: ignore[misc]
    assert isinstance(features, FittedFeatures)
    given = vectorizer.parameters
    reader = replace(
        features.reader,
        decode=partial(bytes.decode, encoding=given["encoding"], errors=given["decode_error"]),
        allows_missing=given.get("missing") == "empty",
        n_jobs=given.get("n_jobs"),
    )
    return replace(features, reader=reader)


def has_probabilities(classifier: object) -> bool:
    # A one-against-the-rest classifier claims to have them if its first label is on every text.
    is_multilabel = getattr(classifier, "multilabel_", False)
    inner = getattr(classifier, "estimator", classifier) if is_multilabel else classifier
    return hasattr(inner, "predict_proba")
