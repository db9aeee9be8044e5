"""Classifying by a language model of each class."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fastbow import _sklearn
from fastbow.classifiers.labels import find_classes, require_one_each
from fastbow.engine import language
from fastbow.engine.matrices import Rows
from fastbow.engine.scoring import softmax
from fastbow.engine.threads import thread_count
from fastbow.estimators import all_or_nothing, store_parameters
from fastbow.targets import read_targets
from fastbow.vectorizers.count import CountVectorizer
from fastbow.vectorizers.phrases import WORDS_AND_SYMBOLS

Floats = NDArray[np.float64]

HIGHEST_ORDER = 20
_ANALYSIS = ("analyzer", "lowercase", "strip_accents", "token_pattern", "missing", "n_jobs")


@_sklearn.accepts(
    None,
    order=[_sklearn.Interval(Integral, 1, HIGHEST_ORDER, closed="both")],
    analyzer=[_sklearn.StrOptions({"word", "char", "tokens"})],
    discount=[_sklearn.Interval(Real, 0, 1, closed="right")],
    fit_prior=["boolean"],
)
class LanguageModelClassifier(ClassifierMixin, BaseEstimator):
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

    @_sklearn.checks_parameters
    def fit(self, X: Any, y: Any) -> Self:
        """Learn a model of each class from texts and their labels."""
        targets = read_targets(y)
        if targets.is_multilabel:
            raise ValueError("LanguageModelClassifier takes one label for each text.")
        analysis = {name: getattr(self, name) for name in _ANALYSIS}
        if self.analyzer != "word":
            del analysis["token_pattern"]
        # The texts are read twice: for the vocabulary, and then for the n-grams.
        X = list(X) if isinstance(X, Iterator) else X
        with all_or_nothing(self):
            self.classes_, numbers = find_classes(targets.values)
            self.vectorizer_ = CountVectorizer(**analysis).fit(X)
            documents = self._sequences(X)
            require_one_each(documents.height, len(numbers))
            counts = np.bincount(numbers) if self.fit_prior else np.ones(len(self.classes_))
            self.class_log_prior_ = np.log(counts / counts.sum())
            state = language.count_ngrams(documents, numbers, int(self.order), self.discount)
            self._model: Any = language.LanguageModel(state)
        return self

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """The logarithm of each class's prior times its probability of each text."""
        return self._log_likelihoods(self._sequences(X)) + self.class_log_prior_

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return softmax(self.predict_joint_log_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each text."""
        winners = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def perplexity(self, X: Any) -> Floats:
        """Each class's perplexity for each text: lower is likelier. An empty text's is 1."""
        documents = self._sequences(X)
        lengths = np.diff(documents.offsets).clip(min=1)[:, np.newaxis]
        return np.exp(-self._log_likelihoods(documents) / lengths)

    def next_probabilities(self, context: Any) -> Floats:
        """Each class's probability of every symbol after a text that starts with ``context``.

        The columns are those of ``vocabulary_``, and then the unknown symbol.
        """
        start = self._sequences([context])
        history = start.columns[-HIGHEST_ORDER:]
        table = np.column_stack([np.tile(history, (start.width, 1)), np.arange(start.width)])
        before = self._log_likelihoods(language.equal_sequences(history[np.newaxis], start.width))
        return np.exp(
            self._log_likelihoods(language.equal_sequences(table, start.width)) - before
        ).T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _sequences(self, X: Any) -> Rows:
        check_is_fitted(self)
        vectorizer = self.vectorizer_
        return language.sequences(vectorizer._reading_plan(), X, vectorizer._ready_vocabulary())

    def _log_likelihoods(self, documents: Rows) -> Floats:
        if isinstance(self._model, dict):
            self._model = language.LanguageModel(self._model)
        return self._model.log_likelihoods(documents, thread_count(self.n_jobs))
