"""The state of a count or tf-idf vectorizer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from sklearn.feature_extraction.text import TfidfTransformer

from fastbow import migrations
from fastbow.core import native
from fastbow.core.batches import cannot_resume
from fastbow.core.types import (
    Attributes,
)
from fastbow.core.values import State
from fastbow.text_model.term_statistics import TermStatistics
from fastbow.text_model.vocabulary import Vocabulary


@dataclass(frozen=True)
class LearnedTerms(State):
    vocabulary: Vocabulary | None = None
    #: Whether the vocabulary came from the parameter of that name.
    is_fixed: bool | None = None
    #: For tf-idf, the transformer that owns the weights.
    transformer: TfidfTransformer | None = None
    #: The statistics of all terms, pruned ones too, if they were kept. Learning goes on from them.
    statistics: TermStatistics | None = None

    KEYS = ("vocabulary_", "fixed_vocabulary_", "_tfidf", "_sums")

    def unedited_terms(self) -> native.Vocabulary | None:
        """None if the vocabulary was given, assigned or edited."""
        return None if self.vocabulary is None else self.vocabulary.terms().learned

    def resumable_statistics(self) -> TermStatistics | None:
        if self.vocabulary is not None and not self.is_fixed:
            if self.unedited_terms() is None:
                raise cannot_resume("its vocabulary_ was edited, assigned, or is not of strings")
            if self.statistics is None:
                raise cannot_resume(
                    "it did not keep the terms that min_df, max_df or max_features cut"
                )
        return self.statistics

    def replace(self, **fields: object) -> Self:
        # Deleting `vocabulary_` makes the vectorizer unfitted.
        is_deleted = fields.get("vocabulary", True) is None
        return super().replace(**fields | {"statistics": None} if is_deleted else fields)

    def to_state(self) -> Attributes:
        batches = self.statistics and [self.statistics.to_state(self.unedited_terms())]
        values = self.vocabulary, self.is_fixed, self.transformer, batches
        return dict(zip(self.KEYS, values, strict=True))

    @classmethod
    def from_state(cls, stored: Attributes, settings: Callable[[], Attributes]) -> "LearnedTerms":
        """``settings`` gives those of the vectorizer's parameters."""
        stored = migrations.vectorizer(stored, settings)
        vocabulary, is_fixed, transformer, batches = map(stored.get, cls.KEYS)
        vocabulary = None if vocabulary is None else Vocabulary.from_state(vocabulary)
        state = cls(vocabulary, is_fixed, transformer)
        parts = [TermStatistics.from_state(each, state.unedited_terms()) for each in batches or ()]
        return state.replace(statistics=TermStatistics.merge(parts)) if parts else state
