"""Rules, NBSVM, and a language model for each class."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from fastbow.reference.analysis import Analyzer
from fastbow.reference.checks import not_a_string
from fastbow.reference.linear import LinearSVC
from fastbow.reference.naive_bayes import softmax
from fastbow.reference.weights import Row

WORDS_AND_SYMBOLS = r"\w+|[^\w\s]"


def words_and_symbols(text: str) -> tuple[str, ...]:
    """Split a text or a phrase for matching, in which case and the kind of apostrophe are lost."""
    return tuple(re.findall(WORDS_AND_SYMBOLS, text.replace("’", "'").lower()))


def occurrences(phrase: tuple[str, ...], words: tuple[str, ...]) -> int:
    return sum(words[at : at + len(phrase)] == phrase for at in range(len(words)))


@dataclass
class RuleClassifier:
    """The first rule with a trigger in the text wins.

    >>> RuleClassifier([("spam", ["free money"])], "ham").predict(["FREE money", "free"])
    ['spam', 'ham']
    """

    rules: Sequence[tuple[Any, Iterable[str]]] | Mapping[Any, Iterable[str]]
    default: Any = None

    def predict(self, texts: Iterable[str]) -> list[Any]:
        return [self._first_match(text)[0] for text in not_a_string(texts)]

    def triggers(self, texts: Iterable[str]) -> list[str | None]:
        return [self._first_match(text)[1] for text in not_a_string(texts)]

    def _first_match(self, text: str) -> tuple[Any, str | None]:
        words = words_and_symbols(text)
        for label, given in self.rules.items() if isinstance(self.rules, Mapping) else self.rules:
            triggers = sorted(given) if isinstance(given, set | frozenset) else given
            for trigger in [triggers] if isinstance(triggers, str) else triggers:
                if occurrences(words_and_symbols(trigger), words):
                    return label, trigger
        return self.default, None


@dataclass(kw_only=True)
class NBSVM:
    """A linear SVM on the presence of terms, scaled by their log-count ratios.

    >>> NBSVM().fit([{0: 2}, {1: 1}], ["ham", "spam"]).predict([{1: 7}])
    ['spam']
    """

    alpha: float = 1.0
    beta: float = 0.25
    C: float = 1.0
    tol: float = 1e-2

    def fit(self, rows: Sequence[Row], labels: Sequence[Any], width: int | None = None) -> Self:
        width = max(max(row, default=0) for row in rows) + 1 if width is None else width
        present = [[column for column, value in row.items() if value > 0] for row in rows]
        self.classes_ = sorted(set(labels))
        self.coef_, self.intercept_ = [], []
        for positive in self.classes_ if len(self.classes_) > 2 else self.classes_[1:]:
            signs = [1 if label == positive else -1 for label in labels]
            counts = {sign: [self.alpha] * width for sign in (1, -1)}
            for columns, sign in zip(present, signs, strict=True):
                for column in columns:
                    counts[sign][column] += 1
            shift = math.log(sum(counts[-1]) / sum(counts[1]))
            ratios = [math.log(p / q) + shift for p, q in zip(counts[1], counts[-1], strict=True)]
            scaled = [{column: ratios[column] for column in columns} for columns in present]
            svm = LinearSVC(C=self.C, tol=self.tol).fit(scaled, signs, width=width)
            (weights,), (intercept,) = svm.coef_, svm.intercept_
            mean = sum(map(abs, weights)) / width
            mixed = ((1 - self.beta) * mean + self.beta * weight for weight in weights)
            self.coef_.append([r * weight for r, weight in zip(ratios, mixed, strict=True)])
            self.intercept_.append(self.beta * intercept)
        return self

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        labels = []
        for row in rows:
            scores = [
                intercept + sum(weights[column] for column, value in row.items() if value > 0)
                for weights, intercept in zip(self.coef_, self.intercept_, strict=True)
            ]
            scores = scores if len(scores) > 1 else [0.0, *scores]
            labels.append(self.classes_[scores.index(max(scores))])
        return labels


@dataclass
class LanguageModelClassifier:
    """Interpolated Kneser-Ney models. ``None`` pads the start of a text.

    >>> model = LanguageModelClassifier(analyzer="char").fit(["the thin", "der die"], ["en", "de"])
    >>> model.predict(["then"])
    ['en']
    """

    order: int = 3
    _: KW_ONLY
    analyzer: str = "word"
    discount: float = 0.75
    fit_prior: bool = True

    def fit(self, texts: Sequence[Any], labels: Sequence[Any]) -> Self:
        self._analyze = Analyzer(analyzer=self.analyzer, token_pattern=WORDS_AND_SYMBOLS).analyze
        self.classes_ = sorted(set(labels))
        self._priors = [
            labels.count(c) / len(labels) if self.fit_prior else 1 for c in self.classes_
        ]
        # For each class and context, this counts the words that follow the context.
        self._counts: dict[Any, dict[Any, Counter[str]]] = {
            c: defaultdict(Counter) for c in self.classes_
        }
        words = set()
        for text, label in zip(not_a_string(texts), labels, strict=True):
            for context, word in self._ngrams(text):
                words.add(word)
                for start in range(self.order):
                    followers = self._counts[label][context[start:]]
                    followers[word] += 1
                    # Shorter contexts get continuation counts: one for each distinct n-gram.
                    if followers[word] > 1:
                        break
        self._symbols = len(words) + 1  # One more symbol stands for all unknown words.
        return self

    def probability(self, label: Any, context: tuple[Any, ...], word: str) -> float:
        shorter = self.probability(label, context[1:], word) if context else 1 / self._symbols
        followers = self._counts[label].get(context)
        if not followers:
            return shorter
        kept = max(followers[word] - self.discount, 0)
        return (kept + self.discount * len(followers) * shorter) / followers.total()

    def perplexity(self, texts: Iterable[Any]) -> list[list[float]]:
        return [
            [math.exp(-log / max(len(self._analyze(text)), 1)) for log in self._log_probs(text)]
            for text in not_a_string(texts)
        ]

    def predict_proba(self, texts: Iterable[Any]) -> list[list[float]]:
        return [
            softmax([log + math.log(prior) for log, prior in zip(logs, self._priors, strict=True)])
            for logs in map(self._log_probs, not_a_string(texts))
        ]

    def predict(self, texts: Iterable[Any]) -> list[Any]:
        return [self.classes_[row.index(max(row))] for row in self.predict_proba(texts)]

    def _log_probs(self, text: Any) -> list[float]:
        ngrams = self._ngrams(text)
        return [
            sum(math.log(self.probability(c, *ngram)) for ngram in ngrams) for c in self.classes_
        ]

    def _ngrams(self, text: Any) -> list[tuple[tuple[Any, ...], str]]:
        words = self._analyze(text)
        padded = (*[None] * (self.order - 1), *words)
        return [(padded[at : at + self.order - 1], word) for at, word in enumerate(words)]
