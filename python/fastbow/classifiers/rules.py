"""Classifying by ordered rules."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from fastbow.analysis.containers import require_ordered
from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.analysis.reader import advises_on_missing
from fastbow.core.types import Array, Documents, Label, LabelsLike
from fastbow.sklearn_compat.labels import check_kinds, label_array, share_right
from fastbow.sklearn_compat.options import store_parameters
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.stats import phrase_counter, refuse_iterator, whole_word_counter

Triggers = str | Iterable[str]

_MISSING_ADVICE = (
    f'pass vectorizer=CountVectorizer(token_pattern=r"{WORDS_AND_SYMBOLS}", missing="empty")'
)


class RuleClassifier(ClassifierMixin, BaseEstimator):
    """Give each text the label of the first rule that has a trigger in it. It needs no training.

    Parameters
    ----------
    rules : list of (label, triggers), or a mapping from label to triggers
        In order of priority. A trigger is a word or a phrase, and matches whole tokens. The
        labels, with ``default``, are all strings or all whole numbers.
    default : label, default=None
        For a text that no rule matches.
    vectorizer : CountVectorizer, default=None
        How texts and triggers are analysed, such as with a stemmer. By default they are
        lowercased and cut into words and single symbols. In scripts without spaces, a trigger may
        start and end at any letter.

    Examples
    --------
    >>> model = RuleClassifier([("spam", ["free money", "$"]), ("work", ["meeting"])], "other")
    >>> model.predict(["Meeting: FREE money!", "free lunch"]).tolist()
    ['spam', 'other']
    >>> model.triggers(["Meeting: FREE money!", "free lunch"])
    ['free money', None]
    """

    def __init__(
        self,
        rules: Iterable[tuple[Label, Triggers]] | Mapping[Any, Triggers],
        default: Label = None,
        *,
        vectorizer: CountVectorizer | None = None,
    ) -> None:
        store_parameters(locals())

    @property
    def classes_(self) -> Array:
        """The labels that it can give."""
        return label_array(sorted(set(self._labels()) - {None}))

    def fit(self, X: Documents | None = None, y: LabelsLike | None = None) -> Self:
        """Check the rules. There is nothing to learn."""
        require_ordered(X, "X", allows_set=True)
        self.predict([])
        return self

    def predict(self, X: Documents) -> Array:
        """The label of each text."""
        labels = self._labels()
        choices = np.array(labels, object) if None in labels else label_array(labels)
        return choices[self._first_triggers(X)]

    def triggers(self, X: Documents) -> list[str | None]:
        """The trigger that decided each text's label, or None where the default did."""
        phrases = [*(phrase for _, phrase in self._ordered_triggers()), None]
        return [phrases[at] for at in self._first_triggers(X).tolist()]

    def score(self, X: Documents, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of texts whose label is right."""
        return share_right(y, self.predict(X), self.classes_, None, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def _labels(self) -> list[Any]:
        """The label of each trigger, and then the default."""
        labels = [*(label for label, _ in self._ordered_triggers()), self.default]
        check_kinds(label for label in labels if label is not None)
        return labels

    def _ordered_triggers(self) -> list[tuple[Label, str]]:
        triggers = []
        refuse_iterator(self.rules)
        rules = self.rules.items() if isinstance(self.rules, Mapping) else self.rules
        for number, rule in enumerate(rules):
            if not isinstance(rule, tuple | list) or len(rule) != 2:
                raise ValueError(f"Rule {number} must be a label and its triggers, not {rule!r}.")
            label, phrases = rule
            refuse_iterator(phrases)
            phrases = sorted(phrases) if isinstance(phrases, set | frozenset) else phrases
            triggers += [(label, p) for p in ([phrases] if isinstance(phrases, str) else phrases)]
        return triggers

    @advises_on_missing(_MISSING_ADVICE)
    def _first_triggers(self, X: Documents) -> NDArray[np.intp]:
        """Return the index of each text's first matching trigger, or one past the last if none."""
        require_ordered(X, "X", allows_set=True)
        phrases = [phrase for _, phrase in self._ordered_triggers()]
        if self.vectorizer is None:
            counter, columns = whole_word_counter(phrases)
        else:
            counter, columns = phrase_counter(self.vectorizer, phrases)
        # Columns are in order of priority and rows are sorted, so a row's first column wins.
        used, firsts = np.unique(columns, return_index=True)
        hits = counter.transform(X)
        places, has_hit = np.full(hits.shape[0], len(columns)), np.diff(hits.indptr) > 0
        places[has_hit] = firsts[used.searchsorted(hits.indices[hits.indptr[:-1][has_hit]])]
        return places
