"""Classifying by a Kneser-Ney language model of each class."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastbow.analysis.containers import require_ordered
from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.core import native
from fastbow.core.csr import Rows, plain
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Documents, Floats, LabelsLike
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import snapshot
from fastbow.sklearn_compat.fitted_state import (
    FittedAttribute,
    State,
    StateOwner,
    state_of,
    swap_state,
)
from fastbow.sklearn_compat.labels import find_classes, read_targets, require_one_each
from fastbow.sklearn_compat.options import store_parameters
from fastbow.text_model.decision_rule import softmax
from fastbow.vectorizers.analysis import document_reader
from fastbow.vectorizers.count import CountVectorizer, vocabulary_of

HIGHEST_ORDER = 20
_ANALYSIS = ("analyzer", "lowercase", "strip_accents", "token_pattern", "missing", "n_jobs")
_NO_VALUES = np.empty(0)


def _sequences(vectorizer: CountVectorizer, texts: Documents) -> Rows:
    """Turn each word or character into its column. All unknown ones share one more column."""
    require_ordered(texts, "X", allows_set=True)
    reader, vocabulary = document_reader(vectorizer), vocabulary_of(vectorizer)
    index, placeholders = vocabulary.terms().index(reader.analyzer)
    offsets, columns = reader.run(native.sequences, texts, placeholders.find, index)
    return Rows(offsets, columns, _NO_VALUES, len(vocabulary) + 1)


class _NgramTable:
    """The n-grams of all the classes. ``state`` is the plain data that is pickled and saved."""

    def __init__(self, state: Attributes) -> None:
        self._state = state
        offsets, columns = plain(state["offsets"], np.int64), plain(state["columns"], np.int32)
        weights = Rows(offsets, columns, plain(state["values"], np.float64), state["classes"])
        keys = plain(state["keys"], np.uint64)
        self._native = native.LanguageModel(keys, weights, state["order"])

    def to_state(self) -> Attributes:
        return self._state

    def log_likelihoods(self, documents: Rows, n_jobs: int | None) -> Floats:
        flat = self._native.log_likelihoods(documents, thread_count(n_jobs))
        return flat.reshape(-1, self._state["classes"])


@dataclass(frozen=True)
class _ClassModels(State):
    vectorizer: CountVectorizer | None = None
    classes: Array | None = None
    log_prior: Floats | None = None
    model: _NgramTable | None = None

    KEYS = ("vectorizer_", "classes_", "class_log_prior_", "_model")


@internals.accepts(
    None,
    order=[internals.Interval(Integral, 1, HIGHEST_ORDER, closed="both")],
    analyzer=[internals.StrOptions({"word", "char", "tokens"})],
    discount=[internals.Interval(Real, 0, 1, closed="right")],
    fit_prior=["boolean"],
)
class LanguageModelClassifier(ClassifierMixin, StateOwner):
    """Give raw text the class whose n-gram model finds it likeliest.

    The models use interpolated Kneser-Ney smoothing over one shared vocabulary, with one more
    symbol for all unknown words.

    Parameters
    ----------
    order : int, default=3
        The length of the n-grams, up to 20.
    analyzer : {"word", "char", "tokens"}, default="word"
        What they are made of.
    discount : float, default=0.75
        Taken from each count, and given to the shorter n-grams.
    fit_prior : bool, default=True
        Whether the classes' shares of the training texts count too.
    lowercase, strip_accents, token_pattern, missing, n_jobs
        As in :class:`CountVectorizer`. The default pattern keeps one-letter words and symbols.

    Examples
    --------
    >>> model = LanguageModelClassifier(analyzer="char").fit(["the thin", "der die"], ["en", "de"])
    >>> model.predict(["then"]).tolist()
    ['en']
    >>> german, english = model.perplexity(["then"])[0]
    >>> bool(english < german)
    True
    """

    _empty_state = _ClassModels()
    vectorizer_ = FittedAttribute("vectorizer")
    classes_ = FittedAttribute("classes")
    class_log_prior_ = FittedAttribute("log_prior")

    def __init__(
        self,
        order: int = 3,
        *,
        analyzer: str = "word",
        discount: float = 0.75,
        fit_prior: bool = True,
        lowercase: bool = True,
        strip_accents: str | None = None,
        token_pattern: str = WORDS_AND_SYMBOLS,
        missing: str = "error",
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    @property
    def vocabulary_(self) -> dict[str, int]:
        """A copy of each word's or character's column. The unknown symbol has the next one."""
        return dict(self.vectorizer_.vocabulary_)

    @internals.checks_parameters
    def fit(self, X: Documents, y: LabelsLike) -> Self:
        """Learn a model of each class from texts and their labels."""
        require_ordered(X, "X", allows_set=True)
        targets = read_targets(y)
        if targets.is_multilabel:
            raise ValueError("LanguageModelClassifier takes one label for each text.")
        analysis = {name: getattr(self, name) for name in _ANALYSIS}
        if self.analyzer != "word":
            del analysis["token_pattern"]
        # The texts are read twice: for the vocabulary, and then for the n-grams.
        X = list(X) if isinstance(X, Iterator) else X
        classes, numbers = find_classes(targets.values)
        vectorizer = CountVectorizer(**analysis).fit(X)
        documents = _sequences(vectorizer, X)
        require_one_each(documents.height, len(numbers))
        counts = np.bincount(numbers) if self.fit_prior else np.ones(len(classes))
        counted = native.count_ngrams(
            documents, plain(numbers, np.int64), self.order, self.discount
        )
        keys, (values, columns, offsets) = counted
        arrays = {"keys": keys, "values": values, "columns": columns, "offsets": offsets}
        model = _NgramTable(arrays | {"order": int(self.order), "classes": len(classes)})
        swap_state(self, _ClassModels(vectorizer, classes, np.log(counts / counts.sum()), model))
        return self

    def predict_joint_log_proba(self, X: Documents) -> Floats:
        """The logarithm of each class's prior times its probability of each text."""
        documents = _sequences((state := self._class_models()).vectorizer, X)
        return state.model.log_likelihoods(documents, self.n_jobs) + state.log_prior

    def predict_proba(self, X: Documents) -> Floats:
        """The probability of each class."""
        return softmax(self.predict_joint_log_proba(X))

    def predict(self, X: Documents) -> Array:
        """The likeliest class of each text."""
        model = snapshot(self)
        winners = model.predict_joint_log_proba(X).argmax(axis=1)
        return model.classes_[winners]

    def perplexity(self, X: Documents) -> Floats:
        """Each class's perplexity for each text: lower is likelier. An empty text's is 1."""
        documents = _sequences((state := self._class_models()).vectorizer, X)
        lengths = np.diff(documents.offsets).clip(min=1)[:, np.newaxis]
        return np.exp(-state.model.log_likelihoods(documents, self.n_jobs) / lengths)

    def next_probabilities(self, context: str | list[str]) -> Floats:
        """Each class's probability of every symbol after a text that starts with ``context``.

        The columns are those of ``vocabulary_``, and then the unknown symbol.
        """
        start = _sequences((state := self._class_models()).vectorizer, [context])
        history, width = start.columns[-HIGHEST_ORDER:], start.width
        # The first sequence is the history alone. Each of the others adds one symbol to it.
        longer = np.column_stack([np.tile(history, (width, 1)), np.arange(width)])
        columns = np.append(history, longer).astype(np.int32)
        offsets = np.append(0, np.arange(len(history), len(columns) + 1, len(history) + 1))
        found = state.model.log_likelihoods(Rows(offsets, columns, _NO_VALUES, width), self.n_jobs)
        return np.exp(found[1:] - found[0]).T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return state_of(self).model is not None

    def _class_models(self) -> Any:
        check_is_fitted(self)
        return state_of(self)

    def _restore_state(self, stored: Attributes) -> State:
        vectorizer, classes, log_prior, model = map(stored.get, _ClassModels.KEYS)
        if model and classes is not None and model["classes"] != len(classes):
            raise ValueError("a language model does not fit its classes")
        return _ClassModels(vectorizer, classes, log_prior, model and _NgramTable(model))
