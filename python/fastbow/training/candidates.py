"""The models that `tune` may try, and that an audit blends."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.classifiers.blend import LinearBlend
from fastbow.classifiers.naive_bayes import ComplementNB, MultinomialNB
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.neighbors import KNeighborsClassifier
from fastbow.classifiers.svm import LinearSVC
from fastbow.classifiers.trials import BLEND, SETTINGS
from fastbow.core.types import (
    Attributes,
)
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer
from fastbow.vectorizers.union import UnionVectorizer

FEATURES: dict[str, Attributes] = {
    "words": {},
    "words 1-2": {"ngram_range": (1, 2)},
    "words and symbols 1-2": {"ngram_range": (1, 2), "token_pattern": WORDS_AND_SYMBOLS},
    "words and symbols 1-3": {"ngram_range": (1, 3), "token_pattern": WORDS_AND_SYMBOLS},
    "characters 4": {"analyzer": "char_wb", "ngram_range": (4, 4)},
    "characters 1-3": {"analyzer": "char_wb", "ngram_range": (1, 3)},
    "characters 1-5": {"analyzer": "char_wb", "ngram_range": (1, 5)},
    "characters 1-4 across words": {"analyzer": "char", "ngram_range": (1, 4)},
}
#: A term's presence times the size of its log-count ratio between two classes, in rows of length 1.
CONTRAST = "contrast"
#: A term's presence, in rows of length 1. Hashed rows have no idf, so this stands in for tf-idf.
PRESENCE = "presence"
#: Parameters of `TfidfVectorizer`.
WEIGHTINGS: dict[str, Attributes] = {
    "counts": {"use_idf": False, "norm": None},
    "binary": {"tf_scheme": "binary", "use_idf": False, "norm": None},
    "tfidf": {},
    "log-tfidf": {"sublinear_tf": True},
    "bm25": {"tf_scheme": "bm25", "idf_scheme": "bm25"},
    PRESENCE: {"tf_scheme": "binary", "use_idf": False},
}
#: Parameters of `KNeighborsClassifier`.
KNN: Attributes = {"metric": "cosine", "weights": "distance"}

# This is liblinear's default. scikit-learn's 1e-4 takes several times as long for the same labels.
_TOLERANCE = 0.1


@dataclass(frozen=True)
class Candidate:
    """One model to try. ``features`` is a key of `FEATURES`."""

    features: str
    weighting: str
    model: str
    value: float  # The value of the parameter that SETTINGS names for the model.
    min_df: float = 1
    max_df: float = 1.0

    @property
    def is_svm(self) -> bool:
        return self.model in ("LinearSVC", "NBSVM")

    @property
    def rows(self) -> tuple[str, str, float, float]:
        """What decides the rows that its model sees."""
        return self.features, self.weighting, self.min_df, self.max_df

    def vectorizer(self, options: Attributes) -> TfidfVectorizer | HashingVectorizer:
        """It hashes if the options have ``n_features``."""
        if "n_features" in options:
            norm = "l2" if self.weighting == PRESENCE else None
            is_binary, settings = self.weighting != "counts", FEATURES[self.features] | options
            return HashingVectorizer(binary=is_binary, norm=norm, alternate_sign=False, **settings)
        weighting = {"binary": True} if self.weighting == CONTRAST else WEIGHTINGS[self.weighting]
        parameters = FEATURES[self.features] | weighting | options
        return TfidfVectorizer(min_df=self.min_df, max_df=self.max_df, **parameters)

    def classifier(self, seed: int, n_jobs: int | None) -> BaseEstimator:
        if self.model == "LinearSVC":
            return LinearSVC(C=self.value, tol=_TOLERANCE, random_state=seed, n_jobs=n_jobs)
        if self.model == "NBSVM":
            return NBSVM(C=self.value, tol=_TOLERANCE, random_state=seed, n_jobs=n_jobs)
        if self.model == "kNN":
            return KNeighborsClassifier(int(self.value), **KNN, n_jobs=n_jobs)
        naive_bayes = MultinomialNB if self.model == "MultinomialNB" else ComplementNB
        return naive_bayes(alpha=self.value, n_jobs=n_jobs)

    def row(self, score: float, seconds: float) -> Attributes:
        described = {name: value for name, value in vars(self).items() if name != "value"}
        return {"score": score, **described, SETTINGS[self.model]: self.value, "seconds": seconds}


def blend_row(members: dict[Candidate, float], score: float, seconds: float) -> Attributes:
    def joined(column: str) -> str:
        return " + ".join(dict.fromkeys(getattr(member, column) for member in members))

    row = next(iter(members)).row(score, seconds)
    shared = {name: row[name] for name in ("score", *vars(next(iter(members)))) if name in row}
    described = {"features": joined("features"), "weighting": joined("weighting"), "model": BLEND}
    return shared | described | {SETTINGS[BLEND]: len(members), "seconds": seconds}


def estimators_of(
    members: dict[Candidate, float], seed: int, options: Attributes
) -> tuple[BaseEstimator, BaseEstimator]:
    """The vectorizer and the classifier of one candidate, or of a blend with these weights."""
    blocks, n_jobs = {member.rows: member for member in members}, options["n_jobs"]
    vectorizers, contrasted = dict[str, BaseEstimator](), []
    for member in blocks.values():
        name = member.features
        name += f" ({len(vectorizers) + 1})" if name in vectorizers else ""
        vectorizers[name] = member.vectorizer(options)
        contrasted += [name] if member.weighting == CONTRAST else []
    vectorizer = vectorizers[name]
    if len(vectorizers) > 1 or contrasted:
        vectorizer = UnionVectorizer(list(vectorizers.items()), contrasted)
    weighted = [
        (list(blocks).index(m.rows), m.classifier(seed, n_jobs), w) for m, w in members.items()
    ]
    return vectorizer, LinearBlend(weighted, n_jobs=n_jobs) if len(members) > 1 else weighted[0][1]
