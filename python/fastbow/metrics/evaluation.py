"""One report on a classifier, which can be added to others."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastbow.display import Displayed, Table, printable
from fastbow.metrics.curves import precision_recall_curve
from fastbow.metrics.scores import scores_of
from fastbow.metrics.tally import Outcomes
from fastbow.targets import check_kinds

_LARGEST_PRINTED_MATRIX = 12


class Mistake(NamedTuple):
    confidence: float
    row: int
    true: Any
    predicted: Any
    text: Any


class Confusion(NamedTuple):
    true: Any
    predicted: Any
    documents: int


def members(label: Any) -> tuple[Any, ...]:
    """A multilabel text's labels are a tuple, and an abstention is None."""
    return label if isinstance(label, tuple) else () if label is None else (label,)


def named(label: Any) -> str:
    return ", ".join(map(str, members(label))) if members(label) else "(none)"


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Displayed):
    """What :func:`evaluate` returns. ``a + b`` is the report on both sets of texts, in turn.

    >>> from fastbow.metrics import evaluate
    >>> report = evaluate(["a", "b"], ["a", "a"]) + evaluate(["b", "b"], ["b", "b"])
    >>> report.accuracy, report.per_class["a"]["precision"], report.pairs["b", "a"]
    (0.75, 0.5, 1)
    """

    #: The number of texts with each (truth, prediction).
    pairs: Counter[tuple[Any, Any]]
    #: The most confident mistakes, if scores were given.
    mistakes: list[Mistake] = field(default_factory=list)
    _most_mistakes: int = 0
    _declared: frozenset[Any] = frozenset()
    # By label, for groups of texts: whether they have it, their score for it, and their number.
    _scores: dict[Any, tuple[NDArray[Any], ...]] = field(default_factory=dict)

    def __add__(self, other: "Evaluation") -> "Evaluation":
        if not isinstance(other, Evaluation):
            return NotImplemented
        if self.is_multilabel != other.is_multilabel:
            raise ValueError("A multilabel report cannot be added to a single-label one.")
        check_kinds([*self.labels, *other.labels])
        most = max(self._most_mistakes, other._most_mistakes)
        later = [mistake._replace(row=mistake.row + self.documents) for mistake in other.mistakes]
        mistakes = sorted(self.mistakes + later, key=lambda mistake: -mistake.confidence)[:most]
        scores = {
            label: tuple(map(np.append, groups, more))
            for label, groups in self._scores.items()
            if (more := other._scores.get(label))
        }
        declared = self._declared | other._declared
        return Evaluation(self.pairs + other.pairs, mistakes, most, declared, scores)

    def __radd__(self, zero: Any) -> Any:
        return self if zero == 0 else NotImplemented

    def __getstate__(self) -> dict[str, Any]:
        # With the cached counts, a pickle would name a class that users do not hold.
        return {name: value for name, value in vars(self).items() if name != "_counts"}

    @cached_property
    def labels(self) -> list[Any]:
        """In sorted order, which is that of every matrix."""
        seen = {member for pair in self.pairs for label in pair for member in members(label)}
        return sorted(seen | self._declared)

    @property
    def is_multilabel(self) -> bool:
        """Whether each text has a set of labels, which is then given as a sorted tuple."""
        return isinstance(next(iter(self.pairs))[0], tuple)

    @property
    def documents(self) -> int:
        return self.pairs.total()

    @property
    def abstained(self) -> int:
        """The texts with no prediction, which count as wrong."""
        return sum(count for (_, predicted), count in self.pairs.items() if predicted is None)

    @property
    def accuracy(self) -> float:
        """The share of texts that are wholly right."""
        return sum(count for (a, b), count in self.pairs.items() if a == b) / self.documents

    @property
    def baseline(self) -> float:
        """The accuracy of always giving the commonest true label."""
        truths: Counter[Any] = Counter()
        for (true, _), count in self.pairs.items():
            truths[true] += count
        return max(truths.values()) / self.documents

    @property
    def confusion_matrix(self) -> NDArray[np.int64]:
        """Rows are the truth. Abstentions are in no column."""
        if self.is_multilabel:
            raise ValueError("Multilabel targets have no one confusion matrix: see one_vs_rest.")
        places = {label: place for place, label in enumerate(self.labels)}
        matrix = np.zeros((len(places), len(places)), np.int64)
        for (true, predicted), count in self.pairs.items():
            if predicted is not None:
                matrix[places[true], places[predicted]] = count
        return matrix

    @property
    def one_vs_rest(self) -> NDArray[np.int64]:
        """``[[tn, fp], [fn, tp]]`` for each label."""
        return self._counts.matrices()

    @property
    def per_class(self) -> dict[Any, dict[str, float]]:
        """Each label's precision, recall, f1 and support. An undefined score is 0."""
        columns = (part.tolist() for part in (*scores_of(self._counts), self._counts.true))
        names = ("precision", "recall", "f1", "support")
        rows = zip(self.labels, *columns, strict=True)
        return {label: dict(zip(names, values, strict=True)) for label, *values in rows}

    @property
    def micro(self) -> dict[str, float]:
        """Precision, recall and f1 of the pooled counts."""
        return self._averaged("micro")

    @property
    def macro(self) -> dict[str, float]:
        """The means of the labels' precision, recall and f1."""
        return self._averaged("macro")

    def most_confused(self, n: int = 10) -> list[Confusion]:
        """The commonest kinds of mistake."""
        wrong = [
            Confusion(a, b, count) for (a, b), count in self.pairs.items() if b not in (a, None)
        ]
        return sorted(wrong, key=lambda pair: (-pair.documents, pair))[:n]

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values, ready for JSON."""
        names = (
            "documents",
            "accuracy",
            "baseline",
            "abstained",
            "labels",
            "micro",
            "macro",
            "per_class",
        )
        return {name: getattr(self, name) for name in names} | {
            "confusion_matrix": None if self.is_multilabel else self.confusion_matrix.tolist(),
            "one_vs_rest": self.one_vs_rest.tolist(),
            "most_confused": [pair._asdict() for pair in self.most_confused()],
            "mistakes": [mistake._asdict() for mistake in self.mistakes],
        }

    def plot_confusion_matrix(self, ax: Any = None) -> Any:
        """Draw the confusion matrix, and return the Matplotlib axes."""
        from fastbow import plots

        return plots.confusion_matrix(self.confusion_matrix, self.labels, ax)

    def plot_precision_recall(self, ax: Any = None) -> Any:
        """Draw each label's precision-recall curve, and return the Matplotlib axes."""
        from fastbow import plots

        if not (curves := curves_of(self)):
            raise ValueError("Curves need a score for each class: pass them to evaluate as scores.")
        return plots.precision_recall(curves, ax)

    @cached_property
    def _counts(self) -> Outcomes:
        right, predicted, true = tallies = [dict.fromkeys(self.labels, 0) for _ in range(3)]
        for (truth, prediction), count in self.pairs.items():
            for label in members(truth):
                true[label] += count
                right[label] += count * (label in members(prediction))
            for label in members(prediction):
                predicted[label] += count
        a, b, c = (np.array(list(tally.values()), np.int64) for tally in tallies)
        return Outcomes(a, b, c, self.documents)

    def _averaged(self, average: str) -> dict[str, float]:
        return dict(
            zip(("precision", "recall", "f1"), scores_of(self._counts, average), strict=True)
        )

    def _blocks(self) -> Iterator[str | Table]:
        abstained = f"; abstained on {self.abstained:,}" if self.abstained else ""
        yield (
            f"Accuracy {self.accuracy:.4f} on {self.documents:,} texts "
            f"(majority baseline {self.baseline:.4f}{abstained})"
        )
        support = {"support": int(self._counts.true.sum())}
        rows = [
            *self.per_class.items(),
            ("(micro)", self.micro | support),
            ("(macro)", self.macro | support),
        ]
        cells = [
            (label, *(f"{row[name]:.4f}" for name in self.micro), f"{row['support']:,}")
            for label, row in rows
        ]
        yield Table(("label", "precision", "recall", "f1", "support"), cells, "lrrrr")
        if not self.is_multilabel and len(self.labels) <= _LARGEST_PRINTED_MATRIX:
            counts = zip(self.labels, *self.confusion_matrix.T.tolist(), strict=True)
            short = [printable(label, 12) for label in self.labels]
            header = (
                "true \\ predicted",
                *(short if len(set(short)) == len(short) else self.labels),
            )
            yield Table(header, list(counts), "l" + "r" * len(self.labels))
        if (self.is_multilabel or len(self.labels) > 2) and (confused := self.most_confused(5)):
            yield Table(
                ("true", "mistaken for", "texts"),
                [(named(a), named(b), n) for a, b, n in confused],
                "llr",
            )
        if self.mistakes:
            worst = [
                (
                    f"{m.confidence:.3f}",
                    m.row,
                    named(m.true),
                    named(m.predicted),
                    printable(m.text or "", 50),
                )
                for m in self.mistakes[:5]
            ]
            yield Table(("confidence", "row", "true", "predicted", "text"), worst, "rrlll")


def curves_of(report: Evaluation) -> dict[Any, tuple[NDArray[Any], NDArray[Any], float]]:
    """Precision, recall and average precision, for each scored label that some text has."""
    curves = {}
    for label, (truth, values, sizes) in report._scores.items():
        if truth.any():
            precision, recall, _ = precision_recall_curve(truth, values, sample_weight=sizes)
            curves[label] = precision, recall, float(-np.diff(recall) @ precision[:-1])
    return curves
