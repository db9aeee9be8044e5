"""The state of a `TextClassifier`: a frozen `TextModel`, and whatever its user has taken over."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastbow import migrations
from fastbow.classifiers.conversion import as_classifier, as_vectorizer, frozen, view_of
from fastbow.classifiers.trials import Trials
from fastbow.core.types import Array, Attributes
from fastbow.core.values import memoized, plain_data
from fastbow.sklearn_compat.fitted_state import State
from fastbow.text_model.calibration import Calibration
from fastbow.text_model.class_statistics import ClassStatistics
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.model import Shells, TextModel
from fastbow.vectorizers.any_vectorizer import features_of

#: The parts of a model that users may assign. If they make no model, each is stored by its key.
_PARTS = {
    "vectorizer": "vectorizer_",
    "classifier": "classifier_",
    "classes": "classes_",
    "is_multilabel": "multilabel_",
    "gives_lists": "_gives_label_lists",
    "calibration": "calibration_",
}
_FACTS = {
    "tuning": "tuning_",
    "pruning": "pruning_",
    "label_columns": "label_columns_",
    "words": "words_",
}


@dataclass(frozen=True)
class TextState(State):
    model: TextModel | None = None
    #: The `_PARTS` that the user has assigned, or been handed. They override the model's.
    given: dict[str, Any] = field(default_factory=dict)
    #: These four are the attributes of the same names.
    tuning: Trials | None = None
    pruning: dict[str, float] | None = None
    label_columns: Attributes | None = None
    words: list[str] | None = None
    #: What ``partial_fit`` counted, if the model does not hold all of it.
    statistics: ClassStatistics | None = None

    KEYS = (
        "_text_model",
        "_shells",
        "_sums",
        *_PARTS.values(),
        *_FACTS.values(),
        *migrations.DROPPED,
    )

    @property
    def vectorizer(self) -> BaseEstimator | None:
        return self._hand_over("vectorizer", as_vectorizer)

    @property
    def classifier(self) -> BaseEstimator | None:
        return self._hand_over("classifier", as_classifier)

    def _hand_over(
        self, name: str, make: Callable[[TextModel], BaseEstimator]
    ) -> BaseEstimator | None:
        if name not in self.given and self.model is not None:
            # The dict is changed in place, because a swap could undo a fit on another thread.
            self.given.setdefault(name, make(self.model))
        return self.given.get(name)

    @property
    def is_handed_over(self) -> bool:
        return "classifier" in self.given or "vectorizer" in self.given

    @property
    def classifier_in_use(self) -> BaseEstimator | None:
        """The classifier or its shell, for its classes and methods. It is not handed over."""
        return self.given.get(
            "classifier", self.model and self.model.shells and self.model.shells.classifier
        )

    @property
    def classes(self) -> Array | None:
        """The classifier's ``classes_``, unless they are renamed or the model is multilabel."""
        own, names = getattr(self.classifier_in_use, "classes_", None), None
        if (model := self.model) and model.shells:
            is_own = np.array_equal(model.classes, getattr(model.shells.classifier, "classes_", ()))
            names = None if is_own and not model.rule.is_multilabel else model.classes
        if (names := self.given.get("classes", names)) is None or own is None:
            return own if names is None else names
        return names if self.is_multilabel or len(names) == len(own) else own

    @property
    def is_multilabel(self) -> bool | None:
        return self.given.get("is_multilabel", self.model and self.model.rule.is_multilabel)

    @property
    def gives_lists(self) -> bool | None:
        return self.given.get("gives_lists", self.model and self.model.rule.gives_lists)

    @property
    def calibration(self) -> Calibration | None:
        return self.given.get("calibration", self.model and self.model.rule.calibration)

    def replace(self, **fields: object) -> Self:
        if "classifier" in fields:
            fields = {"calibration": None, "pruning": None} | fields
        if "vectorizer" in fields:
            fields = {"words": None} | fields
        if fields.get("classes") is not None:
            fields["classes"] = np.asarray(fields["classes"])
        parts = {name: fields.pop(name) for name in _PARTS.keys() & fields.keys()}
        return super().replace(**fields, given=self.given | parts)

    def current(self) -> TextModel:
        """The frozen model or, once an estimator is handed over, a view of the estimators."""
        if self.model is not None and not self.is_handed_over:
            return self._with_given_parts
        if (vectorizer := self.vectorizer) is None or (classifier := self.classifier) is None:
            raise NotFittedError("This TextClassifier is not fitted yet. Call fit(texts, labels).")
        return view_of(vectorizer, classifier, *self._classes_and_rule())

    @memoized
    def _with_given_parts(self) -> TextModel:
        assert self.model is not None
        classes, rule = self._classes_and_rule()
        return replace(self.model, classes=classes, rule=rule)

    def _classes_and_rule(self) -> tuple[Array, DecisionRule]:
        if (classes := self.classes) is None:
            raise NotFittedError("classifier_ is not fitted yet. Call fit(texts, labels).")
        own, calibration = getattr(self.classifier_in_use, "classes_", classes), self.calibration
        if len(own) != len(classes):
            raise ValueError(
                f"classifier_ has {len(own)} labels, but classes_ has {len(classes)}. "
                "Assign their names to classes_."
            )
        if calibration and calibration.offsets is not None and len(calibration.offsets) != len(own):
            raise ValueError("The labels have changed since calibrate. Set calibration_ to None.")
        return np.asarray(classes), replace(
            self.model.rule if self.model else DecisionRule(),
            is_multilabel=bool(self.is_multilabel),
            gives_lists=bool(self.gives_lists),
            calibration=calibration,
        )

    def to_state(self) -> Attributes:
        stored = {key: getattr(self, name) for name, key in _FACTS.items()}
        stored["_sums"] = self.statistics and [plain_data(self.statistics)]
        if isinstance(self.tuning, Trials):
            stored["tuning_"] = self.tuning.as_data()
        try:
            model = self.current()
        except (ValueError, AttributeError):
            return stored | {key: getattr(self, name) for name, key in _PARTS.items()}
        model = replace(model, linear=model.linear and model.linear.frozen())
        return stored | {"_text_model": model.to_state(), "_shells": model.shells}

    @classmethod
    def from_state(cls, stored: Attributes, rule: DecisionRule) -> Self:
        """``rule`` has the estimator's thresholds, which are stored with its other parameters."""
        model, batches = None, list(map(ClassStatistics.from_state, stored.get("_sums") or ()))
        if (data := stored.get("_text_model")) is not None:
            shells = Shells(**stored["_shells"])
            features = None if data["features"] else features_of(shells.vectorizer)
            model = frozen(replace(TextModel.from_state(data, rule, features), shells=shells))
        given = {name: stored[key] for name, key in _PARTS.items() if stored.get(key) is not None}
        if isinstance(given.get("calibration"), dict):
            given["calibration"] = Calibration(**given["calibration"])
        facts = {name: stored.get(key) for name, key in _FACTS.items()}
        if isinstance(tuning := stored.get("tuning_"), dict) and "rows" in tuning:
            facts["tuning"] = Trials.from_data(tuning)
        statistics = ClassStatistics.merge(batches) if batches else None
        state = cls(model, given, **facts, statistics=statistics)
        if model is None:
            # Parts that make no model are kept as they are.
            with suppress(ValueError, AttributeError):
                return replace(state, model=frozen(state.current()), given={})
        return state
