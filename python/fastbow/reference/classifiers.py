"""Linear models by the simplest methods that work, rules, and a language model for each class."""

import math
import random
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from fastbow.reference.analysis import (
    WORDS_AND_SYMBOLS,
    Analyzer,
    Document,
    check_choice,
    not_a_string,
    occurrences,
    words_and_symbols,
)
from fastbow.reference.metrics import Labels
from fastbow.reference.naive_bayes import Vector, dot, softmax
from fastbow.reference.vectorizers import Row

#: The words before a word.
Context = tuple[str | None, ...]
#: For each context, the counts of the words that follow it.
Followers = dict[Context, Counter[str]]


def _scores(weights: list[Vector], intercepts: Vector, row: Row) -> Vector:
    scores = [dot(w, row) + b for w, b in zip(weights, intercepts, strict=True)]
    return scores if len(scores) > 1 else [0.0, *scores]


@dataclass(kw_only=True)
class _Linear(ABC):
    """In ``fit``, ``width`` is the number of terms; by default, up to the last one in use."""

    C: float = 1.0
    tol: float = 1e-4
    fit_intercept: bool = True

    def fit(
        self,
        rows: Sequence[Row],
        labels: Labels,
        sample_weight: Sequence[float] | None = None,
        width: int | None = None,
    ) -> Self:
        width = max(max(row, default=0) for row in rows) + 1 if width is None else width
        self.classes_ = sorted(set(labels))
        # Of two classes, only the second is scored.
        scored = self.classes_ if len(self.classes_) > 2 else self.classes_[1:]
        truths = [[label == each for each in scored] for label in labels]
        costs = [
            self.C * w for w in ([1.0] * len(rows) if sample_weight is None else sample_weight)
        ]
        # The intercept is the weight of one more column, which is always 1.
        extended = [row | {width: float(self.fit_intercept)} for row in rows]
        solution = self._solve(extended, truths, costs, width + 1)
        self.coef_, self.intercept_ = [w[:-1] for w in solution], [w[-1] for w in solution]
        return self

    def decision_function(self, rows: Sequence[Row]) -> Vector | list[Vector]:
        by_row = [self._scores(row) for row in rows]
        return by_row if len(self.classes_) > 2 else [scores[1] for scores in by_row]

    def predict(self, rows: Sequence[Row]) -> list[Hashable]:
        return [self.classes_[scores.index(max(scores))] for scores in map(self._scores, rows)]

    def _scores(self, row: Row) -> Vector:
        return _scores(self.coef_, self.intercept_, row)

    @abstractmethod
    def _solve(
        self, rows: list[Row], truths: list[list[bool]], costs: Vector, width: int
    ) -> list[Vector]: ...


@dataclass(kw_only=True)
class LinearSVC(_Linear):
    """Each class against the rest, by coordinate descent on the dual problem.

    >>> model = LinearSVC().fit([{0: 1}, {1: 1}], ["ham", "spam"])
    >>> [round(score, 2) for score in model.decision_function([{0: 1}, {1: 3}])]
    [-0.67, 2.0]
    """

    loss: str = "squared_hinge"

    def _solve(
        self, rows: list[Row], truths: list[list[bool]], costs: Vector, width: int
    ) -> list[Vector]:
        check_choice("loss", self.loss, "squared_hinge", "hinge")
        by_class = zip(*truths, strict=True)
        return [self._descend(rows, [2 * t - 1 for t in of], costs, width) for of in by_class]

    def _descend(self, rows: list[Row], signs: list[int], costs: Vector, width: int) -> Vector:
        weights, duals = [0.0] * width, [0.0] * len(rows)
        order = [at for at, row in enumerate(rows) if costs[at] and any(row.values())]
        shuffler, steepest = random.Random(0), math.inf
        while steepest > self.tol:
            shuffler.shuffle(order)
            steepest = 0.0
            for at in order:
                row, cost = rows[at], costs[at]
                ridge, most = (0, cost) if self.loss == "hinge" else (1 / (2 * cost), math.inf)
                slope = signs[at] * dot(weights, row) - 1 + ridge * duals[at]
                curvature = sum(value * value for value in row.values()) + ridge
                step = min(max(-slope / curvature, -duals[at]), most - duals[at])
                steepest = max(steepest, abs(step) * curvature)
                duals[at] += step
                for column, value in row.items():
                    weights[column] += step * signs[at] * value
        return weights


@dataclass(kw_only=True)
class LogisticRegression(_Linear):
    """Gradient descent on the cross-entropy. With a small ``tol``, it meets any other solver.

    >>> model = LogisticRegression().fit([{0: 1}, {1: 1}], ["ham", "spam"])
    >>> [round(chance, 2) for chance in model.predict_proba([{1: 1}])[0]]
    [0.4, 0.6]
    """

    def predict_proba(self, rows: Sequence[Row]) -> list[Vector]:
        return [softmax(self._scores(row)) for row in rows]

    def _solve(
        self, rows: list[Row], truths: list[list[bool]], costs: Vector, width: int
    ) -> list[Vector]:
        weights = [[0.0] * width for _ in truths[0]]
        # The objective curves no more than this, so a step of its inverse always goes downhill.
        lengths = (sum(value * value for value in row.values()) for row in rows)
        curvature = 1 + sum(cost * length for cost, length in zip(costs, lengths, strict=True)) / 2
        while True:
            # The intercepts are not penalised.
            gradient = [[*of_class[:-1], 0.0] for of_class in weights]
            for row, truth, cost in zip(rows, truths, costs, strict=True):
                scores = [dot(of_class, row) for of_class in weights]
                chances = softmax(scores) if len(scores) > 1 else softmax([0.0, *scores])[1:]
                for slopes, chance, is_true in zip(gradient, chances, truth, strict=True):
                    for column, value in row.items():
                        slopes[column] += cost * (chance - is_true) * value
            if max(max(map(abs, slopes)) for slopes in gradient) <= self.tol * sum(costs):
                return weights
            for of_class, slopes in zip(weights, gradient, strict=True):
                of_class[:] = [w - s / curvature for w, s in zip(of_class, slopes, strict=True)]


@dataclass
class RuleClassifier:
    """The first rule with a trigger in the text wins.

    >>> RuleClassifier([("spam", ["free money"])], "ham").predict(["FREE money", "free"])
    ['spam', 'ham']
    """

    rules: Sequence[tuple[Hashable, Iterable[str]]] | Mapping[Any, Iterable[str]]
    default: Hashable = None

    def predict(self, texts: Iterable[str]) -> list[Hashable]:
        return [self._first_match(text)[0] for text in not_a_string(texts)]

    def triggers(self, texts: Iterable[str]) -> list[str | None]:
        return [self._first_match(text)[1] for text in not_a_string(texts)]

    def _first_match(self, text: str) -> tuple[Hashable, str | None]:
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
    tol: float = 1e-3

    def fit(self, rows: Sequence[Row], labels: Labels, width: int | None = None) -> Self:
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

    def predict(self, rows: Sequence[Row]) -> list[Hashable]:
        present: list[Row] = [{column: value > 0 for column, value in row.items()} for row in rows]
        by_row = (_scores(self.coef_, self.intercept_, row) for row in present)
        return [self.classes_[scores.index(max(scores))] for scores in by_row]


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

    def fit(self, texts: Sequence[Document], labels: Labels) -> Self:
        self._analyze = Analyzer(analyzer=self.analyzer, token_pattern=WORDS_AND_SYMBOLS).analyze
        self.classes_ = sorted(set(labels))
        self._priors = [
            labels.count(c) / len(labels) if self.fit_prior else 1 for c in self.classes_
        ]
        self._counts: dict[Hashable, Followers] = {c: defaultdict(Counter) for c in self.classes_}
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

    def probability(self, label: Hashable, context: Context, word: str) -> float:
        # The classes go by position, so that they can be renamed in `classes_`.
        counts = list(self._counts.values())[self.classes_.index(label)]
        return self._probability(counts, context, word)

    def _probability(self, counts: Followers, context: Context, word: str) -> float:
        shorter = self._probability(counts, context[1:], word) if context else 1 / self._symbols
        followers = counts.get(context)
        if not followers:
            return shorter
        kept = max(followers[word] - self.discount, 0)
        return (kept + self.discount * len(followers) * shorter) / followers.total()

    def perplexity(self, texts: Iterable[Document]) -> list[list[float]]:
        return [
            [math.exp(-log / max(len(self._analyze(text)), 1)) for log in self._log_probs(text)]
            for text in not_a_string(texts)
        ]

    def predict_proba(self, texts: Iterable[Document]) -> list[list[float]]:
        return [
            softmax([log + math.log(prior) for log, prior in zip(logs, self._priors, strict=True)])
            for logs in map(self._log_probs, not_a_string(texts))
        ]

    def predict(self, texts: Iterable[Document]) -> list[Hashable]:
        return [self.classes_[row.index(max(row))] for row in self.predict_proba(texts)]

    def _log_probs(self, text: Document) -> list[float]:
        ngrams = self._ngrams(text)
        return [
            sum(math.log(self._probability(counts, *ngram)) for ngram in ngrams)
            for counts in self._counts.values()
        ]

    def _ngrams(self, text: Document) -> list[tuple[Context, str]]:
        words = self._analyze(text)
        padded = (*[None] * (self.order - 1), *words)
        return [(padded[at : at + self.order - 1], word) for at, word in enumerate(words)]
