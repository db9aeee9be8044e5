"""A linear text model made from plain data, so that it predicts without loading scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbow.engine.analysis import native_analyzer
from fastbow.engine.counting import Columns, Recipe
from fastbow.engine.documents import Plan
from fastbow.engine.forms import rewriter
from fastbow.engine.negation import Cues
from fastbow.engine.scoring import LinearModel, for_each_class, softmax
from fastbow.engine.vocabulary import Vocabulary
from fastbow.engine.weights import Weights, log_table

# The state follows the engine's insides. One of another version is ignored, not migrated.
_VERSION = 1


def scorer_state(
    recipe: Recipe, vocabulary: Vocabulary | None, model: LinearModel, classes: NDArray[Any]
) -> dict[str, Any] | None:
    """None if some of the analysis runs in Python."""
    if recipe.plan.settings is None or (vocabulary is not None and vocabulary.native() is None):
        return None
    _, width, is_signed, binary, (tf, idf, norm), is_single = recipe.columns
    return {
        "version": _VERSION,
        "settings": recipe.plan.settings,
        "vocabulary": vocabulary,
        "columns": (int(width), is_signed, binary, is_single),
        "weights": (tf and (tf[0], tf[2]), idf, norm),
        "model": model,
        "classes": classes,
    }


@dataclass
class Scorer:
    recipe: Recipe
    model: LinearModel
    classes: NDArray[Any]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Scorer | None":
        if state["version"] != _VERSION:
            return None
        (*analysis, cues, has_lemmas), forms = state["settings"]
        analyzer = native_analyzer(*analysis, cues and Cues(*cues), has_lemmas)
        plan = Plan(analyzer, False, bytes.decode, rewrite=forms and rewriter(*forms))
        width, is_signed, binary, is_single = state["columns"]
        tf, idf, norm = state["weights"]
        if tf:
            dtype = np.float32 if is_single else np.float64
            kind, (inner, outer, ln_base) = tf
            tf = kind, log_table(inner, outer, ln_base, dtype) if kind == "log" else None, tf[1]
        vocabulary = state["vocabulary"]
        index = None if vocabulary is None else vocabulary.index(analyzer)[0]
        columns = Columns(index, width, is_signed, binary, Weights(tf, idf, norm), is_single)
        return cls(Recipe(plan, columns), LinearModel(*state["model"]), state["classes"])

    def answers(self, texts: Any) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """Each text's label, and its confidence in each class."""
        scores = for_each_class(self.recipe.scores(texts, self.model), len(self.classes))
        return self.classes[scores.argmax(axis=1)], softmax(scores)
