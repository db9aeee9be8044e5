"""Why a linear model decides as it does."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

import numpy as np

from fastbow.analysis.characters import CHINESE_OR_JAPANESE, has_word, normalize
from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.analysis.unicode_words import SOUTHEAST_ASIAN
from fastbow.core import native
from fastbow.core.csr import CsrArrays, is_sparse_matrix, sp
from fastbow.core.linear import LinearModel, binarized
from fastbow.core.types import Array, Csr, Documents, Flags, Floats, Integers, Label
from fastbow.display import Displayed, Table, term_text
from fastbow.text_model.composite_features import EstimatorFeatures, Features, UnionFeatures
from fastbow.text_model.decision_rule import DecisionRule
from fastbow.text_model.features import FittedFeatures, Hashing
from fastbow.text_model.vocabulary import Placeholders

_MOST_TERMS = 20
_BAR_WIDTH = 20
_MOST_WORDS = 100_000
# Weights that are not held as one array are made this many at a time.
_WEIGHTS_AT_ONCE = 1 << 22
_UNSPACED = f"{CHINESE_OR_JAPANESE}{SOUTHEAST_ASIAN}\u3000-\u303f\uff00-\uffef"
_PIECE = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


@dataclass(frozen=True, repr=False)
class Explanation(Displayed):
    """How the terms of one text add up to the margin of ``label`` over ``runner_up``.

    ``sum(contributions.values()) + prior`` is ``margin``.

    >>> from fastbow import TextClassifier
    >>> reasons = TextClassifier().fit(["warm", "dull"], ["good", "bad"]).explain("so dull")
    >>> reasons.label, reasons.runner_up, list(reasons.contributions)
    ('bad', 'good', ['dull'])
    """

    label: Label
    #: The best other class, or None in a multilabel model, where the label's absence is the rival.
    runner_up: Label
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


class TopFeatures(Displayed, dict[Label, list[tuple[str, float]]]):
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


class Explainable(Protocol):
    """What an explanation reads of a `TextModel`."""

    @property
    def features(self) -> Features: ...
    @property
    def classes(self) -> Array: ...
    @property
    def rule(self) -> DecisionRule: ...
    @property
    def linear(self) -> LinearModel | None: ...
    @property
    def classifier(self) -> object: ...
    def scores(self, texts: Documents) -> Floats: ...
    def confidences(self, texts: Documents) -> Floats: ...
    def have_words(self, texts: Documents) -> Flags | None: ...


def explain(model: Explainable, text: object, label: Label, *, by_words: bool) -> Explanation:
    parts = _parts(model.features)
    if isinstance(text, list) and all(part.reader.reads_plain_text for part in parts):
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

    row = binarized(_row(model.features, text), linear.binarize)
    table = np.column_stack([linear.weights[:, row.indices], linear.intercepts])
    table = _row_for_each_class(table, len(classes))
    *weights, prior = (table[winner] - (0 if rival is None else table[rival])).tolist()
    by_column = zip(row.indices.tolist(), weights, row.data.tolist(), strict=True)
    shares = {column: weight * value if value else None for column, weight, value in by_column}
    named, unknown = _by_term(model.features, text, shares, by_words)
    return Explanation(
        label=classes[winner],
        runner_up=None if rival is None else classes[rival],
        margin=float(scores[winner] - (0 if rival is None else scores[rival])),
        prior=prior,
        contributions=dict(sorted(named.items(), key=lambda part: -part[1])),
        unknown=unknown,
        abstains=bool(abstains),
        threshold=rule.threshold,
    )


def _parts(features: Features) -> tuple[FittedFeatures, ...]:
    """The sets of terms that lie side by side. An unknown kind of vectorizer has none."""
    if isinstance(features, UnionFeatures):
        return features.parts
    terms = features.terms if isinstance(features, EstimatorFeatures) else features
    return (terms,) if isinstance(terms, FittedFeatures) else ()


def _with_columns(parts: tuple[FittedFeatures, ...]) -> Iterator[tuple[FittedFeatures, int, int]]:
    """Each part, with the start and the end of its columns."""
    ends = list(accumulate(part.width for part in parts))
    return zip(parts, [0, *ends], ends, strict=False)


def _row(features: Features, text: object) -> Csr:
    """The text's row. Only an estimator's features need SciPy for it."""
    if isinstance(features, EstimatorFeatures):
        return sp.csr_array(features.rows([text]))
    rows = [(p.rows([text], CsrArrays), start) for p, start, _ in _with_columns(_parts(features))]
    values = np.concatenate([row.data for row, _ in rows])
    columns = np.concatenate([row.indices + start for row, start in rows])
    width = sum(row.shape[1] for row, _ in rows)
    return CsrArrays(values, columns, np.array([0, len(values)]), (1, width))


def _by_term(
    features: Features, text: object, shares: dict[int, float | None], by_words: bool
) -> tuple[dict[str, float], list[str]]:
    """Name the shares, and list the unknown terms. A column whose value is zero has no share."""
    if not (parts := _parts(features)):
        listed = zip(_names(features, list(shares)), shares.values(), strict=True)
        return {name: share for name, share in listed if share is not None}, []
    named, unknown = defaultdict[str, float](float), None
    for part, start, end in _with_columns(parts):
        own = {at - start: share for at, share in shares.items() if start <= at < end}
        terms = _terms_in(part, text)
        by_column = _terms_by_column(part, terms, list(own))
        if unknown is None:
            known, lowest = set().union(*by_column), part.reader.settings.ngram_range[0]
            unknown = [t for t in terms if t not in known and _length(part, t) <= lowest]
        found = [(t, s) for t, s in zip(by_column, own.values(), strict=True) if s is not None]
        if by_words and _reads_characters(part):
            by_gram = {gram: share / len(grams) for grams, share in found for gram in grams}
            pairs = _shares_by_word(part.reader, text, by_gram).items()
        else:
            pairs = {t[0] if len(t) == 1 else " | ".join(t): share for t, share in found}.items()
        for name, share in pairs:
            named[name] += share
    is_union = isinstance(features, UnionFeatures)
    return named, [term for term in unknown or () if not (is_union and term in named)]


def _reads_characters(features: FittedFeatures) -> bool:
    return features.reader.settings.unit in ("char", "char_wb")


def _length(features: FittedFeatures, term: str) -> int:
    """The number of words or characters in a term."""
    lowest, highest = features.reader.settings.ngram_range
    if lowest == highest:
        return lowest
    return len(term) if _reads_characters(features) else term.count(" ") + 1


def _terms_in(features: FittedFeatures, text: object) -> list[str]:
    """The text's distinct terms: the shortest first, and then in the order of the text."""
    placeholders = Placeholders()
    (terms,) = features.reader.run(native.list_terms, [text], placeholders.add)
    return sorted(dict.fromkeys(placeholders.restore(terms)), key=lambda t: _length(features, t))


def _terms_by_column(
    features: FittedFeatures, terms: list[str], columns: list[int]
) -> list[list[str]]:
    """Each column's one term or, if it is hashed, those of ``terms`` that fall in it."""
    if not isinstance(features.columns, Hashing):
        # Looking the text's terms up in a user's dict avoids reading all of it.
        mapping = features.columns.handed_over or {}
        names = {mapping[term]: term for term in terms if term in mapping}
        if not names.keys() >= set(columns):
            names = dict(zip(columns, features.columns.terms().names(columns), strict=True))
        return [[names[column]] for column in columns]
    hasher = FittedFeatures(DocumentReader(AnalysisSettings()), features.columns, np.dtype(int))
    found = defaultdict[int, list[str]](list)
    rows = hasher.rows([[term] for term in terms], CsrArrays)
    for term, column in zip(terms, rows.indices, strict=True):
        found[column].append(term)
    return [found[column] for column in columns]


def words_in(text: str) -> list[tuple[int, int]]:
    """The spans between spaces or, in a script without spaces, of each letter with its marks."""
    spans: list[tuple[int, int]] = []
    for start, end in (piece.span() for piece in _PIECE.finditer(text)):
        if spans and spans[-1][1] == start and unicodedata.category(text[start])[0] == "M":
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def bare(word: str) -> str:
    """The word without punctuation at its ends, unless that is all of it."""
    return word.strip("".join(c for c in word if unicodedata.category(c)[0] == "P")) or word


def _shares_by_word(
    reader: DocumentReader, document: object, shares: Mapping[str, float]
) -> dict[str, float]:
    """Split each n-gram's share equally among its occurrences, and then among their words."""
    settings, prepared = reader.settings, reader.prepare(document) if reader.prepare else document
    text = normalize(reader.text_of(prepared, 0), settings.lowercase, settings.strip_accents)
    occurrences = Counter(_grams(settings, text))
    totals, by_word = Counter[str](), defaultdict[str, float](float)
    for (gram, _), count in occurrences.items():
        totals[gram] += count
    for (gram, words), count in occurrences.items():
        for word in words if gram in shares and gram.strip() else ():
            by_word[word] += shares[gram] * count / (totals[gram] * len(words))
    # The share of n-grams of spaces goes to the known words, so that no unknown word looks known.
    of_spaces = sum(share for gram, share in shares.items() if gram.isspace())
    for word in by_word:
        by_word[word] += of_spaces / len(by_word)
    return by_word or dict(shares)


def _grams(settings: AnalysisSettings, text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each n-gram, and the words that it touches. One of spaces alone goes with a neighbour."""
    is_within_words, (lowest, highest) = settings.unit == "char_wb", settings.ngram_range
    runs = (
        [f" {run} " for run in text.split()] if is_within_words else [re.sub(r"\s\s+", " ", text)]
    )
    for run in runs:
        spans = words_in(run) or [(0, len(run))]
        names, owners = [bare(run[start:end]) for start, end in spans], [0] * len(run)
        for number, (start, _) in enumerate(spans):
            end = spans[number + 1][0] if number + 1 < len(spans) else len(run)
            owners[start:end] = [number] * (end - start)
        shortest = min(lowest, len(run)) if is_within_words else lowest
        for length in range(shortest, min(highest, len(run)) + 1):
            for start in range(len(run) - length + 1):
                gram = run[start : start + length]
                first = start + (gram[0].isspace() and length > 1)
                yield gram, tuple(names[owners[first] : owners[start + length - 1] + 1])


def _names(features: Features, columns: list[int]) -> list[str]:
    """The names of columns, as the vectorizer's ``get_feature_names_out`` gives them."""
    if not (parts := _parts(features)):
        assert isinstance(features, EstimatorFeatures)
        if (all_names := getattr(features.vectorizer, "get_feature_names_out", None)) is None:
            raise ValueError(f"{features.vectorizer!r} does not name its columns.")
        return all_names()[columns].tolist()
    names: dict[int, str] = {}
    for at, (part, start, end) in enumerate(_with_columns(parts)):
        if isinstance(part.columns, Hashing):
            raise ValueError("A HashingVectorizer keeps no terms, so its columns have no names.")
        own = [column for column in columns if start <= column < end]
        terms = part.columns.terms().names([column - start for column in own])
        if at and isinstance(features, UnionFeatures):
            terms = f"{features.names[at]}__" + terms
        names |= dict(zip(own, terms, strict=True))
    return [names[column] for column in columns]


def top_features(model: Explainable, n: int, words: Sequence[str] | None) -> TopFeatures:
    """``words`` are those to choose from, if the model's own terms are not whole words."""
    weights = _linear_part(model).weights
    if words := list(words or _commonest_words(model.features)):
        best = _most_telling(model, lambda span: _as_texts(model, words[span]), len(words), n)
        names = [[words[at] for at in places] for places, _ in best]
    else:
        best = _most_telling(model, lambda span: weights[:, span], weights.shape[1], n)
        names = [_names(model.features, places.tolist()) for places, _ in best]
    return TopFeatures(
        (label, list(zip(terms, values.tolist(), strict=True)))
        for label, terms, (_, values) in zip(model.classes.tolist(), names, best, strict=True)
    )


def _as_texts(model: Explainable, words: list[str]) -> Floats:
    """A word's weight is spread over several terms, so it is scored as a text of its own."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(model.scores(words) - model.scores([""])).T


def best_classes(model: Explainable, words: list[str]) -> tuple[Integers, Floats]:
    """The class that each word speaks for most, and the weight that `top_features` gives it."""
    classes, leads, step = [], [], _WEIGHTS_AT_ONCE // len(model.classes) + 1
    for start in range(0, len(words), step):
        table = _as_texts(model, words[start : start + step]).T
        classes.append(table.argmax(axis=1))
        rivals = 0 if model.rule.is_multilabel else np.partition(table, -2, axis=1)[:, -2]
        with np.errstate(over="ignore"):
            leads.append(table.max(axis=1) - rivals)
    return np.concatenate(classes), np.concatenate(leads)


def _commonest_words(features: Features) -> list[str]:
    """For a blend that noted no words, those of any part that weights words by their idf."""
    if not isinstance(features, UnionFeatures):
        return []
    for name, part in zip(features.names, features.parts, strict=True):
        idf = part.weighting.idf if part.weighting else None
        if not _reads_characters(part) and name not in features.contrasted and idf is not None:
            columns = np.argsort(idf, kind="stable")[:_MOST_WORDS].tolist()
            return [term for term in _names(part, columns) if " " not in term]
    return []


def _most_telling(
    model: Explainable, weights_of: Callable[[slice], Floats], width: int, n: int
) -> Sequence[tuple[Integers, Floats]]:
    """For each class, the ``n`` columns with the highest advantages, and those advantages."""
    classes = len(model.classes)
    best, step = [(np.zeros(0, np.intp), np.zeros(0))] * classes, _WEIGHTS_AT_ONCE // classes + 1
    for start in range(0, width, step):
        table = _row_for_each_class(weights_of(slice(start, start + step)), classes)
        for at, advantages in enumerate(table if model.rule.is_multilabel else _advantages(table)):
            columns, values = best[at]
            new = np.flatnonzero(advantages > (values[-1] if len(values) == n else 0))
            if len(new) > n:
                new = new[advantages[new] >= np.partition(advantages[new], -n)[-n]]
            columns, values = np.append(columns, start + new), np.append(values, advantages[new])
            order = np.argsort(-values, kind="stable")[:n]
            best[at] = columns[order], values[order]
    return best


def _linear_part(model: Explainable) -> LinearModel:
    if model.linear is None:
        if is_sparse_matrix(getattr(model.classifier, "coef_", None)):
            raise ValueError("The weights are sparse. Call classifier_.densify() to explain them.")
        raise ValueError(
            "Only Naive Bayes and linear models with a weight for each class and term, such as "
            f"LinearSVC or LogisticRegression, can be explained; not {model.classifier!r}."
        )
    return model.linear


def _row_for_each_class(weights: Floats, classes: int) -> Floats:
    """Add a row of zeros for the first class, if a two-class model has only the second's."""
    return np.vstack([np.zeros_like(weights), weights]) if len(weights) < classes else weights


def _advantages(weights: Floats) -> Iterator[Floats]:
    """Yield each class's weights, less the highest weight that another class gives each term."""
    best, second = np.full((2, weights.shape[1]), -np.inf)
    for row in weights:
        second = np.maximum(second, np.minimum(best, row))
        best = np.maximum(best, row)
    for row in weights:
        with np.errstate(invalid="ignore"):
            yield np.nan_to_num(row - np.where(row == best, second, best), posinf=np.inf)
