"""Every use of scikit-learn's private names, so that a change in them is mended here alone."""

from collections.abc import Callable, Collection
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import _fit_context
from sklearn.feature_extraction import text
from sklearn.linear_model._base import LinearClassifierMixin
from sklearn.neighbors._base import _get_weights
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions, validate_params
from sklearn.utils.multiclass import _check_partial_fit_first_call
from sklearn.utils.validation import _check_pos_label_consistency, _check_sample_weight

from fastbow.estimators import Hooks
from fastbow.settling import Settled

__all__ = ["HasMethods", "Interval", "LinearClassifierMixin", "StrOptions"]

F = TypeVar("F")

check_sample_weight = _check_sample_weight
check_pos_label = _check_pos_label_consistency
neighbor_weights = _get_weights
start_partial_fit = _check_partial_fit_first_call

CONSTANT_PREDICTOR = "_ConstantPredictor"
# The private attributes that a model file holds, by their names there.
STORED_ATTRIBUTES = {
    "transformer": "_tfidf",
    "rows": "_fit_X",
    "class_numbers": "_y",
    "label_binarizer": "_label_binarizer",
    "output": "_sklearn_output_config",
}

N_JOBS = [
    None,
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
]


def checks_parameters(method: F) -> F:
    """Check the estimator's parameters first, as scikit-learn's ``fit`` methods do."""
    return _fit_context(prefer_skip_nested_validation=True)(method)


def check_parameters(*estimators: Any) -> None:
    for estimator in estimators:
        estimator._validate_params()


def accepts(parent: Any, **more: list[Any]) -> Callable[[F], F]:
    """Give a class the parameter constraints of ``parent``, if any, with ``more`` added to them."""

    def decorate(cls: Any) -> Any:
        inherited = {} if parent is None else parent._parameter_constraints
        added = {name: [*inherited.get(name, []), *rules] for name, rules in more.items()}
        cls._parameter_constraints = inherited | added
        return cls

    return decorate


def checks_arguments_like(original: Any) -> Callable[[F], F]:
    """Check a function's arguments as scikit-learn checks those of ``original``."""
    constraints = original._skl_parameter_constraints | {"n_jobs": N_JOBS}
    return validate_params(constraints, prefer_skip_nested_validation=True)


def check_metric_weights(weights: Any, samples: Any) -> Any:
    """Checked weights, which stay integers if they are."""
    checked = _check_sample_weight(weights, samples)
    given = np.asarray(weights)
    is_whole = given.dtype.kind in "iub" and given.shape == checked.shape
    return given.astype(np.int64) if is_whole else checked.astype(np.float64)


NGRAM_HOOKS = Hooks(
    text.CountVectorizer, "_word_ngrams", "_char_ngrams", "_char_wb_ngrams", "_white_spaces"
)
COUNTING_HOOKS = Hooks(text.CountVectorizer, "_count_vocab", "_sort_features", "_limit_features")
HASHING_HOOKS = Hooks(text.HashingVectorizer, "_get_hasher")


def naive_bayes_hooks(parent: type) -> Hooks:
    return Hooks(parent, "_check_X_y", "_init_counters", "_count", "_update_feature_log_prob")


def check_ngram_range(vectorizer: Any) -> None:
    vectorizer._validate_ngram_range()


def warn_of_unused_parameters(vectorizer: Any) -> None:
    vectorizer._warn_for_unused_params()


def check_stop_words(vectorizer: Any, stop_words: Collection[str] | None) -> None:
    """Warn, once for each list, of stop words that the analyzer would never produce."""
    if id(vectorizer.stop_words) != getattr(vectorizer, "_stop_words_id", None):
        preprocess, tokenize = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
        vectorizer._check_stop_words_consistency(stop_words, preprocess, tokenize)


def word_ngrams(vectorizer: Any) -> Callable[[list[Any]], list[Any]]:
    return vectorizer._word_ngrams


def adopt_fixed_vocabulary(vectorizer: Any) -> None:
    """Set ``fixed_vocabulary_``, and ``vocabulary_`` if the parameter gives one."""
    vectorizer._validate_vocabulary()


def warn_of_tfidf_dtype(vectorizer: Any) -> None:
    vectorizer._check_params()


def transformer_of(vectorizer: Any) -> Any:
    """The transformer that holds a ``TfidfVectorizer``'s fitted weighting, or None."""
    if isinstance(vectorizer, SettledTransformer) and "_tfidf" not in vars(vectorizer):
        # Here, and not within ``getattr``, batches that make no model can say why.
        cast(Any, vectorizer)._settle()
    return getattr(vectorizer, "_tfidf", None)


def set_transformer(vectorizer: Any, transformer: Any) -> None:
    vectorizer._tfidf = transformer


def forget_transformer(vectorizer: Any) -> None:
    vars(vectorizer).pop("_tfidf", None)


class SettledTransformer:
    """For a ``TfidfVectorizer`` that learns in batches."""

    _tfidf = Settled()


def checked_alpha(classifier: Any) -> Any:
    return classifier._check_alpha()


def update_prior(classifier: Any) -> None:
    classifier._update_class_log_prior(class_prior=classifier.class_prior)


def training_set(classifier: Any) -> tuple[Any, Any]:
    """A neighbours classifier's rows, and their labels as class numbers."""
    return classifier._fit_X, classifier._y


class NaiveBayesScoring:
    """Routes all of scikit-learn's ``predict`` methods through fastbow's checks and scores."""

    def _check_X(self: Any, X: Any) -> Any:
        return self._checked_rows(X)

    def _joint_log_likelihood(self: Any, X: Any) -> Any:
        return self._log_likelihoods(X)
