"""What a vectorizer's parameters mean for counting, weighting and hashing.

The vectorizer may be scikit-learn's. ``accelerate`` needs only these functions, and so does not pay
for defining fastbow's own classes.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import DTypeLike
from sklearn.feature_extraction import text

from fastbow.analysis.reader import DocumentReader
from fastbow.core.csr import is_float
from fastbow.core.types import Csr, Documents
from fastbow.errors import Parameter, ParameterWarning
from fastbow.sklearn_compat import internals
from fastbow.sklearn_compat.conventions import sparse_container
from fastbow.sklearn_compat.internals import Interval, StrOptions
from fastbow.sklearn_compat.options import Option, declare, option
from fastbow.text_model.features import FittedFeatures, Hashing
from fastbow.text_model.term_statistics import Pruning, TermStatistics
from fastbow.text_model.vocabulary import Terms, Vocabulary
from fastbow.text_model.weighting import Weighting, check_dtype, inverse_frequencies
from fastbow.vectorizers.analysis import (
    HASHING_HOOKS,
    AnalysisMixin,
    check_analysis,
    document_reader,
)
from fastbow.vectorizers.plan import OPTIONS

#: The options that the transformer adds.
SCHEMES = declare(
    {
        "tf_scheme": Option(None, [StrOptions({"raw", "binary", "log", "log1p", "bm25"}), None]),
        "idf_scheme": Option(None, [StrOptions({"none", "textbook", "smooth", "bm25"}), None]),
        "log_base": Option(None, [Interval(Real, 1, None, closed="neither"), None]),
        "k1": Option(1.2, [Interval(Real, 0, None, closed="left")]),
        "b": Option(0.75, [Interval(Real, 0, 1, closed="both")]),
        "n_jobs": OPTIONS["n_jobs"],
    }
)
#: The ``dtype``, ``binary`` and ``weighting`` of a vectorizer's `FittedFeatures`.
RowValues = tuple[np.dtype[np.generic], bool, Weighting | None]

_UPPER_CASE = (
    "Upper case characters found in vocabulary while 'lowercase' is True. "
    "These entries will not be matched with any documents"
)

WEIGHTING = ("norm", "use_idf", "smooth_idf", "sublinear_tf")


def check_counting(vectorizer: text.CountVectorizer) -> None:
    check_analysis(vectorizer)
    check_dtype(vectorizer.dtype)


def pruning_of(v: text.CountVectorizer) -> Pruning:
    return Pruning(v.min_df, v.max_df, v.max_features, v.binary, v.dtype)


def given_terms(vectorizer: text.CountVectorizer, reader: DocumentReader) -> Vocabulary | None:
    """The vocabulary that a fit was given, if any, after warning of terms that cannot match."""
    if given := given_vocabulary(vectorizer):
        _warn_of_unmatchable_terms(vectorizer, given, reader)
    return given


def _warn_of_unmatchable_terms(
    vectorizer: text.CountVectorizer, given: Vocabulary, reader: DocumentReader
) -> None:
    terms = [term for term in given.terms().strings if isinstance(term, str)]
    is_lowered = vectorizer.lowercase and vectorizer.analyzer != "tokens"
    has_capitals = is_lowered and any(map(str.isupper, set("".join(terms))))
    if has_capitals and not option(vectorizer, "negation"):
        warnings.warn(_UPPER_CASE, stacklevel=2)
    if not isinstance(vectorizer, AnalysisMixin) or (longest := reader.most_words) is None:
        return
    if phrases := [term for term in terms if len(term.split(" ")) > longest]:
        needed = max(len(phrase.split(" ")) for phrase in phrases)
        fault = f"The vocabulary has phrases such as {phrases[0]!r}, whose columns will stay empty."
        orders = Parameter("ngram_range", (reader.settings.ngram_range[0], needed))
        warnings.warn(ParameterWarning(f"{fault} Pass ", orders, " to count them."), stacklevel=2)


def given_vocabulary(vectorizer: text.CountVectorizer) -> Vocabulary | None:
    if vectorizer.vocabulary is None:
        return None
    # scikit-learn's own vectorizer checks the parameter, and numbers its terms.
    checker = text.CountVectorizer(vocabulary=vectorizer.vocabulary)
    checker.transform([])
    return Vocabulary(Terms.of(checker.vocabulary_))


def counted_values(vectorizer: text.CountVectorizer) -> RowValues:
    dtype = np.intc if vectorizer.dtype is None else vectorizer.dtype
    return np.dtype(dtype), bool(vectorizer.binary), None


def stock_transformer(vectorizer: text.TfidfVectorizer) -> text.TfidfTransformer:
    return text.TfidfTransformer(**{name: getattr(vectorizer, name) for name in WEIGHTING})


def require_documents(documents: int) -> None:
    if not documents:
        raise ValueError("Found 0 documents, while a minimum of 1 is required by TfidfVectorizer.")


def learn_idf(
    transformer: text.TfidfTransformer, statistics: TermStatistics, dtype: DTypeLike
) -> None:
    """``transformer`` may be scikit-learn's."""
    frequencies, documents = statistics.frequencies, statistics.documents
    transformer.n_features_in_ = len(frequencies)
    if option(transformer, "tf_scheme") == "bm25":
        transformer.mean_length_ = statistics.occurrences / documents
    if option(transformer, "idf_scheme") == "none":
        vars(transformer).pop("idf_", None)
    elif scheme := idf_scheme_of(transformer):
        base, dtype = option(transformer, "log_base"), dtype if is_float(dtype) else np.float64
        transformer.idf_ = inverse_frequencies(frequencies, documents, scheme, base, dtype)


def idf_scheme_of(estimator: text.TfidfTransformer | text.TfidfVectorizer) -> str | None:
    """The scheme that a vectorizer's or a transformer's parameters come to. None means no idf."""
    if scheme := option(estimator, "idf_scheme"):
        return None if scheme == "none" else scheme
    return None if not estimator.use_idf else "smooth" if estimator.smooth_idf else "unsmoothed"


def weighting_of(transformer: text.TfidfTransformer) -> Weighting:
    """``transformer`` may be scikit-learn's, which has no schemes."""
    scheme = option(transformer, "tf_scheme")
    scheme = scheme or ("sublinear" if transformer.sublinear_tf else "raw")
    idf, base = getattr(transformer, "idf_", None), option(transformer, "log_base")
    if scheme != "bm25":
        return Weighting(transformer.norm, idf, scheme, base)
    bm25 = option(transformer, "k1"), option(transformer, "b"), transformer.mean_length_ or 1.0
    return Weighting(transformer.norm, idf, scheme, base, bm25)


def weighted_values(
    vectorizer: text.TfidfVectorizer, transformer: text.TfidfTransformer
) -> tuple[np.dtype[np.generic], bool, Weighting]:
    """The ``dtype``, ``binary`` and ``weighting`` of a tf-idf vectorizer's `FittedFeatures`."""
    dtype, weighting = np.dtype(vectorizer.dtype), weighting_of(transformer)
    is_binary = bool(vectorizer.binary) or dtype.kind == "b"
    return dtype if is_float(dtype) else np.dtype(np.float64), is_binary, weighting


def hashed_features(vectorizer: text.HashingVectorizer) -> FittedFeatures | None:
    """None if only scikit-learn's ``transform`` can follow its parameters."""
    width, norm = vectorizer.n_features, vectorizer.norm
    if HASHING_HOOKS.overridden(vectorizer) or norm not in ("l1", "l2", None):
        return None
    internals.method(vectorizer, "_validate_ngram_range")()
    check_dtype(dtype := np.dtype(vectorizer.dtype))
    if not 1 <= width < 2**31:
        raise ValueError(f"n_features must be from 1 to 2**31 - 1, not {width}.")
    reader = document_reader(vectorizer)
    columns = Hashing(int(width), bool(vectorizer.alternate_sign))
    if callable(vectorizer.analyzer) and reader.reads_tokens:
        analyze = vectorizer.decode if reader.iterates_anything else vectorizer.build_analyzer()
        reader = replace(reader, prepare=_refusing_strings(analyze), reads_objects=True)
    return FittedFeatures(reader, columns, dtype, bool(vectorizer.binary), norm and Weighting(norm))


def _refusing_strings(analyze: Callable[[object], object]) -> Callable[[object], object]:
    def terms_of(document: object) -> object:
        if isinstance(terms := analyze(document), str):
            raise ValueError("Samples can not be a single string: analyzer must return terms.")
        return terms

    return terms_of


def hashed_rows(features: FittedFeatures, documents: Documents) -> Csr:
    if not (matrix := features.rows(documents, sparse_container())).shape[0]:
        raise ValueError("Cannot vectorize empty sequence: there are no documents.")
    return matrix
