"""Several tf-idf vectorizers side by side, which is what a blended model reads texts with."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastbow.core.linear import spans
from fastbow.core.solvers import term_contrasts
from fastbow.core.threads import thread_count
from fastbow.core.types import Array, Attributes, Csr, Documents, Floats, MatrixLike
from fastbow.text_model.composite_features import rereadable
from fastbow.text_model.weighting import Weighting
from fastbow.vectorizers.analysis import AnalysisPath
from fastbow.vectorizers.count import terms_by_row, vocabulary_of
from fastbow.vectorizers.tfidf import TfidfVectorizer

ONLY_TWO_CLASSES = "This model was tuned for two classes. Call tune again for other labels."
_SHARED_PARAMETERS = frozenset(TfidfVectorizer().get_params())


class _ReadOnlyDict(dict[str, int]):
    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("This vocabulary_ is a summary. Edit those in vectorizers_ instead.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)


class UnionVectorizer(BaseEstimator):
    """The ``vectorizer_`` of a blended model: the columns of several vectorizers, side by side.

    A parameter of :class:`TfidfVectorizer`, such as ``missing``, is read from the first vectorizer,
    and ``set_params`` sets it on all of them.

    Parameters
    ----------
    vectorizers : list of (name, TfidfVectorizer)
    contrasted : list of str, default=()
        The names of those whose ``idf_`` is replaced by the size of each term's Naive Bayes
        log-count ratio. That needs labels of two classes.

    Attributes
    ----------
    vectorizers_ : tuple
        The fitted copies.
    vocabulary_, idf_
        Those of all the vectorizers together. They cannot be edited. A term of any vectorizer but
        the first starts with that one's name and ``__``.

    Examples
    --------
    >>> letters = TfidfVectorizer(analyzer="char")
    >>> union = UnionVectorizer([("words", TfidfVectorizer()), ("letters", letters)])
    >>> union.fit(["ab"]).vocabulary_
    {'ab': 0, 'letters__a': 1, 'letters__b': 2}
    """

    def __init__(
        self, vectorizers: Sequence[tuple[str, TfidfVectorizer]], contrasted: Sequence[str] = ()
    ) -> None:
        self.vectorizers, self.contrasted = vectorizers, contrasted

    def __getattr__(self, name: str) -> Any:
        if name not in _SHARED_PARAMETERS or "vectorizers" not in vars(self):
            return object.__getattribute__(self, name)
        return getattr(self.vectorizers[0][1], name)

    def set_params(self, **params: object) -> Self:
        shared = {name: params.pop(name) for name in _SHARED_PARAMETERS & params.keys()}
        super().set_params(**params)
        for part in (*(v for _, v in self.vectorizers), *vars(self).get("vectorizers_", ())):
            part.set_params(**shared)
        return self

    def fit(self, raw_documents: Documents, y: Array | None = None) -> Self:
        """Fit a copy of each vectorizer."""
        self.fit_transform(raw_documents, y)
        return self

    def fit_transform(self, raw_documents: Documents, y: Array | None = None) -> Csr:
        """Fit a copy of each vectorizer, and return the documents' rows."""
        documents, fitted, blocks = rereadable(raw_documents), [], []
        for name, template in self.vectorizers:
            fitted.append(vectorizer := clone(template))
            if name in self.contrasted and y is not None:
                blocks.append(_fit_contrasts(vectorizer, documents, y))
            else:
                blocks.append(vectorizer.fit_transform(documents))
        self.__dict__ = self.__getstate__() | {"vectorizers_": tuple(fitted)}
        return sp.hstack(blocks, format="csr")

    def transform(self, raw_documents: Documents) -> Csr:
        """Weight the known terms of each document."""
        documents = rereadable(raw_documents)
        return sp.hstack([part.transform(documents) for part in self._fitted()], format="csr")

    def inverse_transform(self, X: MatrixLike) -> list[Array]:
        """Return the terms that each row holds."""
        return terms_by_row(self.get_feature_names_out(), X)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the terms in column order."""
        parts = zip(self._prefixes(), self._fitted(), strict=True)
        return np.concatenate([prefix + part.get_feature_names_out() for prefix, part in parts])

    def build_analyzer(self) -> Callable[[str], list[str]]:
        """Return a function from a document to its terms."""
        analyzers = [part.build_analyzer() for _, part in self.vectorizers]
        pairs = list(zip(self._prefixes(), analyzers, strict=True))
        return lambda text: [prefix + term for prefix, analyze in pairs for term in analyze(text)]

    def analysis_path(self) -> AnalysisPath:
        """The first vectorizer's, or that of one whose analysis is not all native."""
        paths = [part.analysis_path() for _, part in self.vectorizers]
        return next((path for path in paths if not path.native), paths[0])

    @property
    def vocabulary_(self) -> dict[str, int]:
        terms = [vocabulary_of(part).terms() for part in self._fitted()]
        if vars(self).get("_summary", [None])[0] != terms:
            names = self.get_feature_names_out().tolist()
            self._summary = terms, _ReadOnlyDict(zip(names, range(len(names)), strict=True))
        return self._summary[1]

    @property
    def idf_(self) -> Floats:
        parts = zip(self._fitted(), spans(widths_of(self)), strict=True)
        idf = np.concatenate([getattr(v, "idf_", np.ones(s.stop - s.start)) for v, s in parts])
        idf.flags.writeable = False
        return idf

    def _fitted(self) -> tuple[TfidfVectorizer, ...]:
        check_is_fitted(self, "vectorizers_")
        return self.vectorizers_

    def _prefixes(self) -> list[str]:
        return ["", *(f"{name}__" for name, _ in self.vectorizers[1:])]

    def __sklearn_tags__(self) -> Tags:
        return self.vectorizers[0][1].__sklearn_tags__()

    def __getstate__(self) -> Attributes:
        return {name: value for name, value in vars(self).items() if name != "_summary"}


def widths_of(union: UnionVectorizer) -> tuple[int, ...]:
    return tuple(len(vocabulary_of(part)) for part in union.vectorizers_)


def parts_of(vectorizer: BaseEstimator) -> tuple[BaseEstimator, ...]:
    """The fitted vectorizers of a union, or else the one that is given."""
    return vectorizer.vectorizers_ if isinstance(vectorizer, UnionVectorizer) else (vectorizer,)


def _fit_contrasts(vectorizer: TfidfVectorizer, documents: Documents, labels: Array) -> Csr:
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) != 2 or np.ndim(labels) != 1:
        raise ValueError(ONLY_TWO_CLASSES)
    rows, threads = vectorizer.fit_transform(documents), thread_count(vectorizer.n_jobs)
    rows.data.fill(1)
    vectorizer.idf_ = term_contrasts(rows, numbers, threads)
    return Weighting(vectorizer.norm, vectorizer.idf_).apply(rows, threads)
