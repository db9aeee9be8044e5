"""Why a linear model decides as it does."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction import text as sklearn_text

from fastbow.analysis.characters import has_word
from fastbow.classifiers.word_shares import reads_characters, shares_by_word
from fastbow.core.linear import LinearModel, binarized
from fastbow.display import Displayed, Table, term_text
from fastbow.text_model.model import TextModel
from fastbow.vectorizers.count import CountVectorizer, vocabulary_of
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.union import UnionVectorizer, columns_of, parts_of

_MOST_TERMS = 20
_BAR_WIDTH = 20
_MOST_WORDS = 100_000
# Weights that are not held as one array are made this many at a time.
_WEIGHTS_AT_ONCE = 1 << 22


@dataclass(frozen=True, repr=False)
class Explanation(Displayed):
    """How the terms of one text add up to the margin of ``label`` over ``runner_up``.

    ``sum(contributions.values()) + prior`` is ``margin``.

    >>> from fastbow import TextClassifier
    >>> reasons = TextClassifier().fit(["warm", "dull"], ["good", "bad"]).explain("so dull")
    >>> reasons.label, reasons.runner_up, list(reasons.contributions)
    ('bad', 'good', ['dull'])
    """

    label: Any
    #: The best other class, or None in a multilabel model, where the label's absence is the rival.
    runner_up: Any
    margin: float
    #: The part of the margin that comes from the prior or the intercept.
    prior: float
    #: Each term's part of the margin, from the most in favour to the most against. In a tuned
    #: model, the parts of character n-grams are summed for each word of the text.
    contributions: dict[str, float]
    #: The text's shortest n-grams, usually its words, that are not in the vocabulary.
    unknown: list[str]
    abstains: bool = False
    #: If set, it and not the sign of the margin decides the label.
    threshold: float | None = None

    def _blocks(self) -> Iterator[str | Table]:
        rival = "its absence" if self.runner_up is None else self.runner_up
        moved = "" if self.threshold is None else f", with the threshold at {self.threshold:g}"
        unsure = ", but the model abstains" if self.abstains else ""
        yield f"{self.label} over {rival} by {self.margin:.3f}{moved}{unsure}"
        if not any(map(has_word, self.contributions)):
            yield "No word was known, so this is a guess."
        largest = sorted(self.contributions, key=lambda term: -abs(self.contributions[term]))
        shown, rest = set(largest[:_MOST_TERMS]), largest[_MOST_TERMS:]
        rows = [
            (term_text(term), part) for term, part in self.contributions.items() if term in shown
        ]
        if rest:
            rows.append((f"({len(rest):,} more)", sum(map(self.contributions.__getitem__, rest))))
        rows.append(("(prior)", self.prior))
        scale = max((abs(part) for _, part in rows if np.isfinite(part)), default=0) or 1
        cells = [
            (term, f"{part:+.3f}", "-+"[part > 0] * round(_BAR_WIDTH * min(1, abs(part) / scale)))
            for term, part in rows
        ]
        yield Table(("term", "share", ""), cells, "lrl")
        if self.unknown:
            hidden = len(self.unknown) - _MOST_TERMS
            more = f", and {hidden:,} more" if hidden > 0 else ""
            yield f"Unknown: {', '.join(map(term_text, self.unknown[:_MOST_TERMS]))}{more}"


class TopFeatures(Displayed, dict[Any, list[tuple[str, float]]]):
    """For each class, its most telling terms with their weights over its closest rival's.

    >>> from fastbow import TextClassifier
    >>> top = TextClassifier().fit(["warm", "dull"], ["good", "bad"]).top_features()
    >>> [term for term, weight in top["bad"]]
    ['dull']
    """

    def _blocks(self) -> Iterator[str | Table]:
        rows = [
            (label, ", ".join(term_text(term) for term, _ in terms))
            for label, terms in self.items()
        ]
        yield Table(("class", "most telling terms"), rows, "ll")


def explain(
    model: TextModel, vectorizer: Any, text: Any, label: Any, *, by_words: bool
) -> Explanation:
    """Explain one text's score. ``vectorizer`` gives the names of the model's columns."""
    reads_text = getattr(vectorizer, "analyzer", "word") in ("word", "char", "char_wb")
    if isinstance(text, list) and reads_text:
        raise ValueError("explain takes one text, not a list of them.")
    classes, rule, linear = model.classes.tolist(), model.rule, _linear_part(model)
    if label is not None and label not in classes:
        raise ValueError(f"{label!r} is not among the classes: {classes}.")
    scores = model.scores([text])[0]
    (winner,), (abstains,) = rule.decide(model.confidences([text]), model.have_words([text]))
    if label is not None:
        winner = classes.index(label)
    elif rule.threshold is None:
        winner = scores.argmax()
    rival = None
    if not rule.is_multilabel:
        rival = next(at for at in np.argsort(-scores, kind="stable") if at != winner)

    row = binarized(sp.csr_array(model.features.rows([text])), linear.binarize)
    table = np.column_stack([linear.weights[:, row.indices], linear.intercepts])
    table = _row_for_each_class(table, len(classes))
    *weights, prior = (table[winner] - (0 if rival is None else table[rival])).tolist()
    by_column = zip(row.indices.tolist(), weights, row.data.tolist(), strict=True)
    shares = {column: weight * value if value else None for column, weight, value in by_column}
    parts, unknown = _by_term(vectorizer, text, shares, linear, by_words)
    return Explanation(
        label=classes[winner],
        runner_up=None if rival is None else classes[rival],
        margin=float(scores[winner] - (0 if rival is None else scores[rival])),
        prior=prior,
        contributions=dict(sorted(parts.items(), key=lambda part: -part[1])),
        unknown=unknown,
        abstains=bool(abstains),
        threshold=rule.threshold,
    )


def _blocks_of(vectorizer: Any, linear: LinearModel) -> list[tuple[Any, range]]:
    """Each single vectorizer, with its columns."""
    columns = range(linear.weights.shape[1])
    if not isinstance(vectorizer, UnionVectorizer):
        return [(vectorizer, columns)]
    spans = columns_of(vectorizer)
    return [(part, columns[s]) for part, s in zip(vectorizer.vectorizers_, spans, strict=True)]


def _by_term(
    vectorizer: Any, text: Any, shares: dict[int, float | None], linear: LinearModel, by_words: bool
) -> tuple[dict[str, float], list[str]]:
    """Name the shares, and list the unknown terms. A column whose value is zero has no share."""
    named, unknown = defaultdict[str, float](float), None
    for part, span in _blocks_of(vectorizer, linear):
        columns = [column for column in shares if column in span]
        terms = _column_terms(part, [column - span.start for column in columns], text)
        names = [each[0] if len(each) == 1 else " | ".join(map(str, each)) for each in terms]
        unknown = _unknown_terms(part, text, names) if unknown is None else unknown
        found = [
            (n, t, s)
            for n, t, c in zip(names, terms, columns, strict=True)
            if (s := shares[c]) is not None
        ]
        own = {name: share for name, _, share in found}
        if by_words and reads_characters(part):
            by_gram = {gram: share / len(grams) for _, grams, share in found for gram in grams}
            own = shares_by_word(part, text, by_gram)
        for name, share in own.items():
            named[name] += share
    is_union = isinstance(vectorizer, UnionVectorizer)
    return named, [term for term in unknown or () if not (is_union and term in named)]


def top_features(model: TextModel, vectorizer: Any, n: int) -> TopFeatures:
    linear, labels = _linear_part(model), model.classes.tolist()
    if words := _commonest_words(vectorizer):
        # A word's weight is spread over a blend's parts, so it is scored as a text of its own.
        def weights_of(span: slice) -> NDArray[np.float64]:
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(model.scores(words[span]) - model.scores([""])).T

        best = _most_telling(model, weights_of, len(words), n)
        names = [[words[at] for at in places] for places, _ in best]
    else:
        best = _most_telling(
            model, lambda span: linear.weights[:, span], linear.weights.shape[1], n
        )
        parts = parts_of(vectorizer)
        named = parts[0] if len(parts) == 1 else vectorizer
        names = [[term for (term,) in _column_terms(named, places.tolist())] for places, _ in best]
    pairs = (
        zip(terms, values.tolist(), strict=True)
        for terms, (_, values) in zip(names, best, strict=True)
    )
    return TopFeatures(zip(labels, map(list, pairs), strict=True))


def _commonest_words(vectorizer: Any) -> list[str]:
    """The single words that a blend knows, if one of its vectorizers counts words."""
    if not isinstance(vectorizer, UnionVectorizer):
        return []
    for (name, _), part in zip(vectorizer.vectorizers, vectorizer.vectorizers_, strict=True):
        if not reads_characters(part) and name not in vectorizer.contrasted and part.use_idf:
            columns = np.argsort(part.idf_, kind="stable")[:_MOST_WORDS].tolist()
            return [term for (term,) in _column_terms(part, columns) if " " not in term]
    return []


def _most_telling(
    model: TextModel, weights_of: Callable[[slice], Any], width: int, n: int
) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """For each class, the ``n`` columns with the highest advantages, and those advantages."""
    classes = len(model.classes)
    best, step = [(np.zeros(0, np.intp), np.zeros(0))] * classes, _WEIGHTS_AT_ONCE // classes + 1
    for start in range(0, width, step):
        table = _row_for_each_class(weights_of(slice(start, start + step)), classes)
        for at, advantages in enumerate(table if model.rule.is_multilabel else _advantages(table)):
            columns, values = best[at]
            new = np.flatnonzero(advantages > (values[-1] if len(values) == n else 0))
            columns, values = np.append(columns, start + new), np.append(values, advantages[new])
            order = np.argsort(-values, kind="stable")[:n]
            best[at] = columns[order], values[order]
    return best


def _linear_part(model: TextModel) -> LinearModel:
    if model.linear is None:
        if sp.issparse(getattr(model.classifier, "coef_", None)):
            raise ValueError("The weights are sparse. Call classifier_.densify() to explain them.")
        raise ValueError(
            "Only Naive Bayes and linear models with a weight for each class and term, such as "
            f"LinearSVC or LogisticRegression, can be explained; not {model.classifier!r}."
        )
    return model.linear


def _row_for_each_class(weights: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """Add a row of zeros for the first class, if a two-class model has only the second's."""
    return np.vstack([np.zeros_like(weights), weights]) if len(weights) < classes else weights


def _column_terms(vectorizer: Any, columns: list[int], text: Any = None) -> list[list[Any]]:
    """Each column's one term or, if it is hashed, the terms of ``text`` that fall in it."""
    if isinstance(vectorizer, CountVectorizer):
        return [[term] for term in vocabulary_of(vectorizer).terms().names(columns)]
    if not isinstance(vectorizer, sklearn_text.HashingVectorizer):
        return [[term] for term in vectorizer.get_feature_names_out()[columns].tolist()]
    if text is None:
        raise ValueError("A HashingVectorizer keeps no terms, so its columns have no names.")
    terms = list(dict.fromkeys(vectorizer.build_analyzer()(text)))
    hasher = HashingVectorizer(analyzer="tokens", n_features=vectorizer.n_features)
    names: dict[int, list[str]] = {column: [] for column in columns}
    for term, column in zip(terms, hasher.transform([[], *zip(terms)]).indices, strict=True):
        names[column].append(term)
    return [names[column] for column in columns]


def _unknown_terms(vectorizer: Any, text: Any, known: list[str]) -> list[str]:
    if not isinstance(vectorizer, sklearn_text.CountVectorizer):
        return []
    terms = dict.fromkeys(vectorizer.build_analyzer()(text))
    lowest, missing = vectorizer.ngram_range[0], terms.keys() - known
    if vectorizer.analyzer in ("char", "char_wb"):
        return [term for term in terms if term in missing and len(term) <= lowest]
    is_only_order = vectorizer.ngram_range[1] == lowest or callable(vectorizer.analyzer)
    return [t for t in terms if t in missing and (is_only_order or t.count(" ") < lowest)]


def _advantages(weights: NDArray[np.float64]) -> Iterator[NDArray[np.float64]]:
    """Yield each class's weights, less the highest weight that another class gives each term."""
    best, second = np.full((2, weights.shape[1]), -np.inf)
    for row in weights:
        second = np.maximum(second, np.minimum(best, row))
        best = np.maximum(best, row)
    for row in weights:
        with np.errstate(invalid="ignore"):
            yield np.nan_to_num(row - np.where(row == best, second, best), posinf=np.inf)
