"""Classifying by ordered rules."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.analysis.reader import advises_on_missing
from fastbow.sklearn_compat.labels import check_kinds, label_array, share_right
from fastbow.sklearn_compat.options import store_parameters
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.stats import phrase_counter, refuse_iterator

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
        lowercased and cut into words and single symbols.

    Examples
    --------
    >>> model = RuleClassifier([("spam", ["free money", "$"]), ("work", ["meeting"])], "other")
    >>> model.predict(["Meeting: FREE money!", "free lunch"]).tolist()
    ['spam', 'other']
    >>> model.triggers(["Meeting: FREE money!", "free lunch"])
    ['free money', None]
    """

    def __init__(self, rules: Any, default: Any = None, *, vectorizer: Any = None) -> None:
        store_parameters(locals())

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels that it can give."""
        return label_array(sorted(set(self._labels()) - {None}))

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the rules. There is nothing to learn."""
        self.predict([])
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each text."""
        labels = self._labels()
        choices = np.array(labels, object) if None in labels else label_array(labels)
        return choices[self._first_triggers(X)]

    def triggers(self, X: Any) -> list[str | None]:
        """The trigger that decided each text's label, or None where the default did."""
        phrases = [*(phrase for _, phrase in self._ordered_triggers()), None]
        return [phrases[at] for at in self._first_triggers(X).tolist()]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose label is right."""
        return share_right(y, self.predict(X), self.classes_, None, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def _labels(self) -> list[Any]:
        """The label of each trigger, and then the default."""
        labels = [*(label for label, _ in self._ordered_triggers()), self.default]
        check_kinds(label for label in labels if label is not None)
        return labels

    def _ordered_triggers(self) -> list[tuple[Any, str]]:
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
    def _first_triggers(self, X: Any) -> NDArray[np.intp]:
        """Return the index of each text's first matching trigger, or one past the last if none."""
        analysis = self.vectorizer or CountVectorizer(token_pattern=WORDS_AND_SYMBOLS)
        counter, columns = phrase_counter(analysis, (p for _, p in self._ordered_triggers()))
        # Columns are in order of priority and rows are sorted, so a row's first column wins.
        used, firsts = np.unique(columns, return_index=True)
        hits = counter.transform(X)
        places, has_hit = np.full(hits.shape[0], len(columns)), np.diff(hits.indptr) > 0
        places[has_hit] = firsts[used.searchsorted(hits.indices[hits.indptr[:-1][has_hit]])]
        return places
