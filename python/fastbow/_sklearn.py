"""Every use of scikit-learn's private names, so that a change in them is mended here alone."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import _fit_context
from sklearn.feature_extraction import text
from sklearn.neighbors._base import _get_weights
from sklearn.utils._param_validation import Interval, StrOptions, validate_params
from sklearn.utils.multiclass import _check_partial_fit_first_call
from sklearn.utils.validation import _check_sample_weight

__all__ = ["Interval", "StrOptions"]

F = TypeVar("F")

check_sample_weight = _check_sample_weight
neighbor_weights = _get_weights
start_partial_fit = _check_partial_fit_first_call

N_JOBS = [
    None,
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
]


def checks_parameters(method: F) -> F:
    """Check the estimator's parameters first, as scikit-learn's ``fit`` methods do."""
    return _fit_context(prefer_skip_nested_validation=True)(method)


def accepts(parent: Any, **more: list[Any]) -> Callable[[F], F]:
    """Give a class its parent's parameter constraints, with ``more`` added to them."""

    def decorate(cls: Any) -> Any:
        inherited = parent._parameter_constraints
        added = {name: [*inherited.get(name, []), *rules] for name, rules in more.items()}
        cls._parameter_constraints = inherited | added
        return cls

    return decorate


def checks_arguments_like(original: Any) -> Callable[[F], F]:
    """Check a function's arguments as scikit-learn checks those of ``original``."""
    constraints = original._skl_parameter_constraints | {"n_jobs": N_JOBS}
    return validate_params(constraints, prefer_skip_nested_validation=True)


def store_parameters(arguments: dict[str, Any]) -> None:
    """A constructor only stores its arguments, so it may just pass its ``locals()`` here."""
    for name, value in arguments.items():
        if name != "self":
            setattr(arguments["self"], name, value)


def sparse_container() -> Any:
    is_array = get_config().get("sparse_interface") == "sparray"
    return sp.csr_array if is_array else sp.csr_matrix


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator's attributes back if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class Hooks:
    """Methods that users may override, in a subclass or on an instance."""

    def __init__(self, owner: type, *names: str) -> None:
        self._originals = [(name, getattr(owner, name)) for name in names]

    def overridden(self, estimator: object) -> str | None:
        """The first of them that ``estimator`` does not have as ``owner`` had it."""
        cls, own = type(estimator), vars(estimator)
        for name, original in self._originals:
            if name in own or getattr(cls, name, original) is not original:
                return name
        return None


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


def token_ngrams(vectorizer: Any) -> Callable[[list[Any]], list[Any]]:
    return partial(vectorizer._word_ngrams, stop_words=vectorizer.get_stop_words())


def adopt_fixed_vocabulary(vectorizer: Any) -> None:
    """Set ``fixed_vocabulary_``, and ``vocabulary_`` if the parameter gives one."""
    vectorizer._validate_vocabulary()


def warn_of_tfidf_dtype(vectorizer: Any) -> None:
    vectorizer._check_params()


def transformer_of(vectorizer: Any) -> Any:
    """The transformer that holds a ``TfidfVectorizer``'s fitted weighting, or None."""
    return getattr(vectorizer, "_tfidf", None)


def set_transformer(vectorizer: Any, transformer: Any) -> None:
    vectorizer._tfidf = transformer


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
