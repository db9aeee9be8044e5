"""Labelled texts as training sees them, wherever they are kept, and those that are in memory."""

from dataclasses import dataclass, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from fastbow import metrics
from fastbow.analysis.containers import numbered
from fastbow.classifiers.text import TextClassifier, recipe_of
from fastbow.core.types import Floats, Label, LabelsLike, Texts
from fastbow.errors import Parameter, ParameterError
from fastbow.metrics.evaluation import Evaluation, bounded_sum
from fastbow.text_model.model import TextModel
from fastbow.training.split import Choice, Signatures, Survey, distinct_rows


class Examples(Protocol):
    """Labelled texts. `ListedExamples` are in memory, and `SpooledExamples` are not."""

    @property
    def survey(self) -> Survey: ...

    def chosen(self, choice: Choice) -> Self:
        """Some of the texts."""

    def fitted(self, template: TextClassifier, *, is_balanced: bool) -> TextClassifier:
        """A fitted copy. With ``is_balanced``, the texts of every class weigh the same in all."""

    def distinct(self, model: TextModel | None) -> tuple[Texts, LabelsLike]:
        """Each distinct text with its label. Given a model, its `ReadyRows` may stand for them."""

    def evaluation(self, model: TextModel) -> Evaluation: ...


@runtime_checkable
class Sampled(Protocol):
    """`Examples` that may be too many for a search to see."""

    def sample(self) -> "ListedExamples": ...


@dataclass(frozen=True)
class ListedExamples:
    texts: list[object]
    #: Any targets that ``fit`` takes. To choose some of the texts, they must be a list.
    labels: LabelsLike
    survey: Survey
    #: The name of each text in a list of mistakes.
    ids: list[str] | None = None

    @classmethod
    def of(
        cls,
        texts: list[object],
        labels: LabelsLike,
        strata: list[Label],
        signatures: Signatures,
        ids: list[str] | None = None,
    ) -> Self:
        """``strata`` has each text's class or, if there are several, None."""
        size = sum(len(text) for text in texts if isinstance(text, str | bytes))
        distinct, numbers = numbered(strata)
        return cls(texts, labels, Survey(signatures, numbers, distinct, len(texts), size), ids)

    def chosen(self, choice: Choice) -> Self:
        return self._at(np.flatnonzero(choice(self.survey.signatures[:, 0])).tolist())

    def _at(self, rows: list[int]) -> Self:
        survey, labels = self.survey, list(self.labels)
        strata = [survey.labels[number] for number in survey.numbers[rows]]
        ids = self.ids and [self.ids[row] for row in rows]
        texts = [self.texts[row] for row in rows]
        return self.of(texts, [labels[row] for row in rows], strata, survey.signatures[rows], ids)

    def fitted(self, template: BaseEstimator, *, is_balanced: bool) -> BaseEstimator:
        model = clone(template)
        weights = prepare_to_fit(model, self.labels, len(self.texts), is_balanced=is_balanced)
        return model.fit(
            self.texts, self.labels, **{} if weights is None else {"sample_weight": weights}
        )

    def distinct(self, model: TextModel | None) -> tuple[Texts, LabelsLike]:
        some = self._at(distinct_rows(self.survey.signatures[:, 0], list(self.labels)))
        return some.texts, some.labels

    def evaluation(self, model: TextModel) -> Evaluation:
        reports, labels = [], list(self.labels)
        for rows in model.slices(self.texts):
            answers, scores = model.answers(texts := self.texts[rows])
            given = {"classes": model.classes.tolist(), "abstain_label": model.rule.abstain_label}
            reports.append(metrics.evaluate(labels[rows], answers, texts, scores, **given))
        report = bounded_sum(reports)
        ids = {mistake.row: self.ids[mistake.row] for mistake in report.mistakes if self.ids}
        return replace(report, mistake_ids=ids)


def prepare_to_fit(
    model: BaseEstimator, labels: LabelsLike, texts: int, *, is_balanced: bool
) -> Floats | None:
    """Check the classifier, and set its ``class_weight`` or else return the weights for ``fit``."""
    if not isinstance(model, TextClassifier):
        return None
    classifier = recipe_of(model).classifier
    if getattr(classifier, "n_neighbors", 0) > texts:
        raise ParameterError(
            "The model has more ",
            Parameter("n_neighbors"),
            f" than there are texts: {texts}.",
        )
    if is_balanced and hasattr(classifier, "class_weight"):
        classifier.set_params(class_weight="balanced")
    elif is_balanced:
        labels = list(labels)
        if isinstance(labels[0], list) or not has_fit_parameter(classifier, "sample_weight"):
            raise ParameterError(
                f"{type(classifier).__name__} cannot weight these classes. Leave ",
                Parameter("class_weight"),
                " out, or pass ",
                Parameter("classifier", "svm"),
                ".",
            )
        sizes = np.bincount(numbers := numbered(labels)[1])
        return (sizes.mean() / sizes)[numbers]
    return None
