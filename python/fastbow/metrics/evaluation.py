"""One report on a classifier, made from its answers. Reports add up."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbow import migrations
from fastbow.analysis.containers import label_list, one_column, python_objects, require_ordered
from fastbow.core.types import Attributes, Documents, Floats, Integers, Label, LabelsLike
from fastbow.display import Displayed, Table, printable
from fastbow.metrics.curves import (
    ScoreGroups,
    at_thresholds,
    by_confidence,
    precision_recall_curve,
    reliability,
)
from fastbow.metrics.outcomes import count_outcomes, distinct_pairs, one_vs_rest
from fastbow.metrics.scores import scores_of
from fastbow.sklearn_compat.labels import (
    check_kinds,
    flat_positions,
    header_of,
    label_flags,
    read_answers,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_PRINTED_MATRIX = 12
_LARGEST_LISTED_MATRIX = 3000
# With more labels than the first number, only the commonest are printed.
_MOST_PRINTED_LABELS, _COMMONEST_LABELS = 1000, 50
SCORES = ("precision", "recall", "f1")


class Mistake(NamedTuple):
    """One wrong prediction. ``row`` counts the texts from 0.

    >>> from fastbow.metrics import evaluate
    >>> evaluate(["a", "b"], ["a", "a"], ["red kite", "red fox"], [0.9, 0.6]).mistakes
    [Mistake(confidence=0.6, row=1, true='b', predicted='a', text='red fox')]
    """

    confidence: float
    row: int
    true: Label
    predicted: Label
    text: Any


class Confusion(NamedTuple):
    """One kind of mistake, and the number of texts on which it was made.

    >>> from fastbow.metrics import evaluate
    >>> evaluate(["a", "b", "b"], ["a", "a", "a"]).most_confused()
    [Confusion(true='b', predicted='a', documents=2)]
    """

    true: Label
    predicted: Label
    documents: int


def members(label: Label) -> tuple[Label, ...]:
    """Return a text's labels. Several are stored as a tuple, and an abstention as None."""
    return label if isinstance(label, tuple) else () if label is None else (label,)


def named(label: Label) -> str:
    return ", ".join(map(str, members(label))) if members(label) else "(none)"


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Displayed):
    """What :func:`evaluate` returns. ``a + b`` is the report on a's texts followed by b's.

    >>> from fastbow.metrics import evaluate
    >>> report = evaluate(["a", "b"], ["a", "a"]) + evaluate(["b", "b"], ["b", "b"])
    >>> report.accuracy, report.per_class["a"]["precision"], report.pairs["b", "a"]
    (0.75, 0.5, 1)
    """

    #: The number of texts with each (truth, prediction).
    pairs: Counter[tuple[Label, Label]]
    #: The most confident mistakes, if scores were given.
    mistakes: list[Mistake] = field(default_factory=list)
    _most_mistakes: int = 0
    _declared: frozenset[Label] = frozenset()
    _scores: dict[Label, ScoreGroups] = field(default_factory=dict)
    _by_confidence: Floats | None = None
    #: The id of each mistake, by its row, if the texts came from a corpus that has ids.
    mistake_ids: dict[int, str] = field(default_factory=dict)

    def __setstate__(self, state: Attributes) -> None:
        self.__dict__.update(migrations.evaluation(state))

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
            label: tuple(map(np.concatenate, zip(groups, more, strict=True)))
            for label, groups in self._scores.items()
            if (more := other._scores.get(label))
        }
        declared = self._declared | other._declared
        ours, theirs = self._by_confidence, other._by_confidence
        table = None if ours is None or theirs is None else ours + theirs
        ids = self.mistake_ids | {row + self.documents: v for row, v in other.mistake_ids.items()}
        ids = {mistake.row: ids[mistake.row] for mistake in mistakes if mistake.row in ids}
        return Evaluation(self.pairs + other.pairs, mistakes, most, declared, scores, table, ids)

    def __radd__(self, zero: Literal[0]) -> "Evaluation":
        return self if zero == 0 else NotImplemented

    @cached_property
    def labels(self) -> list[Label]:
        """The labels, sorted. Every matrix has them in this order."""
        answers = set(chain.from_iterable(self.pairs))
        seen: frozenset[Any] = self._declared.union(*map(members, answers))
        return sorted(seen)

    @property
    def is_multilabel(self) -> bool:
        """Whether each text has a set of labels, which is then given as a sorted tuple."""
        return isinstance(next(iter(self.pairs))[0], tuple)

    @cached_property
    def documents(self) -> int:
        return self.pairs.total()

    @property
    def abstained(self) -> int:
        """The number of texts with no prediction. They count as wrong."""
        return sum(count for (_, predicted), count in self.pairs.items() if predicted is None)

    @property
    def accuracy(self) -> float:
        """The share of texts that are wholly right."""
        return sum(count for (a, b), count in self.pairs.items() if a == b) / self.documents

    @property
    def coverage(self) -> float:
        """The share of texts that got an answer."""
        return 1 - self.abstained / self.documents

    @property
    def answered_accuracy(self) -> float | None:
        """The accuracy on the texts that got an answer, or None if none did."""
        right = sum(count for (a, b), count in self.pairs.items() if a == b)
        return right / answered if (answered := self.documents - self.abstained) else None

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between confidence and accuracy, over ten equal bins of confidence.

        It is None without scores from 0 to 1, and for multilabel targets.
        """
        if self._by_confidence is None:
            return None
        bins = reliability(self._by_confidence)
        return float(np.abs(bins.confidence - bins.accuracy) @ bins.share)

    @property
    def baseline(self) -> float:
        """The accuracy of always giving the commonest true label."""
        truths: Counter[Label] = Counter()
        for (true, _), count in self.pairs.items():
            truths[true] += count
        return max(truths.values()) / self.documents

    @property
    def confusion_matrix(self) -> Integers:
        """The counts by true label (row) and predicted label. Abstentions are in no column."""
        if self.is_multilabel:
            raise ValueError("Multilabel targets have no one confusion matrix: see one_vs_rest.")
        places = {label: place for place, label in enumerate(self.labels)}
        matrix = np.zeros((len(places), len(places)), np.int64)
        for (true, predicted), count in self.pairs.items():
            if predicted is not None:
                matrix[places[true], places[predicted]] = count
        return matrix

    @property
    def one_vs_rest(self) -> Integers:
        """``[[tn, fp], [fn, tp]]`` for each label."""
        return one_vs_rest(self._outcomes, self.documents)

    @property
    def per_class(self) -> dict[Label, dict[str, float]]:
        """Each label's precision, recall, f1 and support. An undefined score is 0."""
        columns = (part.tolist() for part in (*scores_of(self._outcomes), self._outcomes[2]))
        rows = zip(self.labels, *columns, strict=True)
        return {label: dict(zip((*SCORES, "support"), row, strict=True)) for label, *row in rows}

    @property
    def micro(self) -> dict[str, float]:
        """Precision, recall and f1 of the pooled counts."""
        return dict(zip(SCORES, scores_of(self._outcomes, "micro"), strict=True))

    @property
    def macro(self) -> dict[str, float]:
        """The means of the labels' precision, recall and f1."""
        return dict(zip(SCORES, scores_of(self._outcomes, "macro"), strict=True))

    def most_confused(self, n: int = 10) -> list[Confusion]:
        """The commonest kinds of mistake."""
        wrong = [Confusion(a, b, k) for (a, b), k in self.pairs.items() if b not in (a, None)]
        return sorted(wrong, key=lambda pair: (-pair.documents, pair))[:n]

    def to_dict(self) -> Attributes:
        """Everything as plain values, ready for JSON. Over 3,000 labels get no confusion matrix."""
        totals = ("documents", "accuracy", "baseline", "abstained")
        trust = ("coverage", "answered_accuracy", "calibration_error")
        has_matrix = not self.is_multilabel and len(self.labels) <= _LARGEST_LISTED_MATRIX
        by_label, ids = ("labels", "micro", "macro", "per_class"), self.mistake_ids
        return {name: getattr(self, name) for name in (*totals, *trust, *by_label)} | {
            "confusion_matrix": self.confusion_matrix.tolist() if has_matrix else None,
            "one_vs_rest": self.one_vs_rest.tolist(),
            "most_confused": [pair._asdict() for pair in self.most_confused()],
            "mistakes": [
                m._asdict() | ({"id": ids[m.row]} if m.row in ids else {}) for m in self.mistakes
            ],
        }

    def plot_confusion_matrix(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the confusion matrix, and return the Matplotlib axes."""
        from fastbow.metrics import plots

        return plots.confusion_matrix(self.confusion_matrix, self.labels, ax)

    def plot_precision_recall(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each label's precision-recall curve, and return the Matplotlib axes."""
        from fastbow.metrics import plots

        if not (curves := curves_of(self)):
            raise ValueError("Curves need a score for each class: pass them to evaluate as scores.")
        return plots.precision_recall(curves, ax)

    @cached_property
    def _outcomes(self) -> Integers:
        sides = zip(*self.pairs, strict=True)
        truth, prediction = (flat_positions(map(members, side), self.labels) for side in sides)
        texts = np.array(list(self.pairs.values()))
        return count_outcomes(truth, prediction, len(self.labels), texts).astype(np.int64)

    def _blocks(self) -> Iterator[str | Table]:
        abstained = f"; abstained on {self.abstained:,}" if self.abstained else ""
        yield (
            f"Accuracy {self.accuracy:.4f} on {self.documents:,} texts "
            f"(majority baseline {self.baseline:.4f}{abstained})"
        )
        if self.abstained and (accuracy := self.answered_accuracy) is not None:
            yield f"Coverage {self.coverage:.4f}, with accuracy {accuracy:.4f} on answered texts"
        rows = [(label, row, row["support"]) for label, row in self.per_class.items()]
        if len(rows) > _MOST_PRINTED_LABELS:
            yield f"The {_COMMONEST_LABELS} commonest of {len(rows):,} labels:"
            rows = sorted(rows, key=lambda row: -row[2])[:_COMMONEST_LABELS]
        total = int(self._outcomes[2].sum())
        rows += [("(micro)", self.micro, total), ("(macro)", self.macro, total)]
        cells = [(name, *(f"{row[s]:.4f}" for s in SCORES), f"{n:,}") for name, row, n in rows]
        yield Table(("label", *SCORES, "support"), cells, "lrrrr")
        if not self.is_multilabel and len(self.labels) <= _LARGEST_PRINTED_MATRIX:
            counts = zip(self.labels, *self.confusion_matrix.T.tolist(), strict=True)
            short = [printable(label, 12) for label in self.labels]
            names = short if len(set(short)) == len(short) else self.labels
            yield Table(("true \\ predicted", *names), list(counts), "l" + "r" * len(names))
        if (self.is_multilabel or len(self.labels) > 2) and (confused := self.most_confused(5)):
            pairs = [(named(a), named(b), n) for a, b, n in confused]
            yield Table(("true", "mistaken for", "texts"), pairs, "llr")
        ids = self.mistake_ids
        worst = [
            (f"{sure:.3f}", ids.get(row, row), named(true), named(given), printable(text or "", 50))
            for sure, row, true, given, text in self.mistakes[:5]
        ]
        header = ("confidence", "id" if ids else "row", "true", "predicted", "text")
        if worst:
            yield Table(header, worst, "rrlll")


def bounded_sum(reports: Sequence[Evaluation]) -> Evaluation:
    """Add reports, and round the scores in their curves, so that a stream's sum stays small."""
    total = sum(reports[1:], reports[0])
    return replace(total, _scores={c: at_thresholds(*own) for c, own in total._scores.items()})


def confidence_table(report: Evaluation) -> Floats | None:
    return report._by_confidence


def curves_of(report: Evaluation) -> dict[Label, tuple[Floats, Floats, float]]:
    """Give precision, recall and average precision for each scored label that some text has."""
    curves = {}
    for label, (truth, values, sizes) in report._scores.items():
        if truth.any():
            precision, recall, _ = precision_recall_curve(truth, values, sample_weight=sizes)
            curves[label] = precision, recall, float(-np.diff(recall) @ precision[:-1])
    return curves


def evaluate(
    y_true: LabelsLike,
    y_pred: LabelsLike,
    texts: Documents | None = None,
    scores: ArrayLike | None = None,
    *,
    classes: LabelsLike | None = None,
    abstain_label: Label = None,
    n_mistakes: int = 20,
) -> Evaluation:
    """Compare predictions with the truth.

    Parameters
    ----------
    y_true, y_pred : labels
        One for each text or, if multilabel, a list of them or a 0/1 row. A prediction of
        ``None`` is an abstention.
    texts : sequence, default=None
        They are shown beside the mistakes.
    scores : array, default=None
        A column for each class, such as ``TextClassifier.confidences`` gives, or only the
        confidence in each prediction. It ranks the mistakes. Curves need a column for each class.
    classes : labels, default=None
        The labels of the columns of ``scores`` and of 0/1 rows. By default, all labels, sorted.
        A table whose columns are named for the labels may have them in any order.
    abstain_label : default=None
        Another prediction that means an abstention.
    n_mistakes : int, default=20
        How many of the most confident mistakes to keep.

    Examples
    --------
    >>> report = evaluate(["a", "b", "b"], ["a", "b", "a"])
    >>> report.confusion_matrix.tolist(), report.most_confused()
    ([[1, 0], [1, 1]], [Confusion(true='b', predicted='a', documents=1)])
    >>> (report + report).documents
    6
    """
    if classes is not None:
        classes = list(classes) if isinstance(classes, Mapping | Set) else label_list(classes)
    read = read_answers(y_true, y_pred, classes, abstain_label)
    true, given, matrix_columns = read.true, read.given, read.columns
    shown = None if texts is None else _read_texts(texts)
    table = None if scores is None else np.asarray(scores, np.float64)
    for name, values in (("texts", shown), ("scores", table)):
        if values is not None and len(values) != len(true):
            raise ValueError(f"y_true has {len(true):,} rows, but {name} has {len(values):,}.")
    if n_mistakes < 0:
        raise ValueError(f"n_mistakes must be 0 or more, not {n_mistakes}.")

    answers = list(map(_plain, read.distinct))
    counted = np.column_stack(distinct_pairs(true, given, len(answers))).tolist()
    pairs = Counter({(answers[a], answers[b]): count for a, b, count in counted})
    declared = frozenset(matrix_columns or ())
    report = Evaluation(pairs, _declared=declared)
    if table is None:
        return report

    is_answered = np.array([answer is not None for answer in answers])[given]
    wrong = np.flatnonzero(is_answered & (true != given))
    curves: dict[Label, ScoreGroups] = {}
    if table.ndim == 1:
        errors, bins = table[wrong], by_confidence(table[is_answered], (true == given)[is_answered])
    else:
        columns = _columns(table, header_of(scores), matrix_columns or classes, report)
        flags = label_flags(list(map(members, answers)), columns)
        is_true, ones = flags[true], np.ones(len(true), np.uint8)
        curves = {c: (is_true[:, at], table[:, at].copy(), ones) for at, c in enumerate(columns)}
        if report.is_multilabel:
            # A mistake is as confident as the surest label that was wrongly given or left out.
            is_given = flags[given[wrong]]
            sureness = np.where(is_given, table[wrong], 1 - table[wrong])
            errors = sureness.max(axis=1, where=is_given != is_true[wrong], initial=-np.inf)
            errors, bins = np.where(errors == -np.inf, 0, errors), None
        else:
            # A text that got no answer counts with its likeliest class.
            guesses = np.where(is_answered, flags.argmax(axis=1)[given], table.argmax(axis=1))
            cells = np.arange(len(guesses)), guesses
            errors, bins = table[cells][wrong], by_confidence(table[cells], is_true[cells])
    worst = np.argsort(-errors, kind="stable")[:n_mistakes]
    mistakes = [
        Mistake(error, row, answers[true[row]], answers[given[row]], shown and shown[row])
        for error, row in zip(errors[worst].tolist(), wrong[worst].tolist(), strict=True)
    ]
    # A set of labels has no one confidence to calibrate.
    bins = None if report.is_multilabel else bins
    return Evaluation(pairs, mistakes, n_mistakes, declared, curves, bins)


def _read_texts(texts: Documents) -> list[object]:
    require_ordered(texts, "texts", allows_set=True)
    first = np.asarray(texts[:1] if isinstance(texts, list | np.ndarray) else [])
    if first.size and first.dtype.kind == "f" and not np.isnan(first).any():
        raise ValueError("texts holds numbers. If they are scores, pass them as scores=.")
    return list(python_objects(one_column(texts, rows_may_be_documents=True)))


def _plain(label: Label) -> Label:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _columns(
    scores: Floats, header: list[Label] | None, classes: list[Label] | None, report: Evaluation
) -> list[Label]:
    """Return the label of each column of ``scores``."""
    classes = report.labels if classes is None else classes
    if scores.shape[1:] != (len(classes),):
        raise ValueError(
            f"scores has shape {scores.shape}, but there are {len(classes)} classes. "
            "Pass the labels of its columns, as in classes=model.classes_."
        )
    if unknown := {c for _, given in report.pairs for c in members(given)}.difference(classes):
        raise ValueError(f"{min(unknown, key=str)!r} was predicted, but is not among classes.")
    return header if header is not None and set(header) == set(classes) else classes
