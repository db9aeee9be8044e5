"""The candidates of a search, and the table of how they did."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.classifiers.naive_bayes import ComplementNB, MultinomialNB
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.neighbors import KNeighborsClassifier
from fastbow.classifiers.presets import KNN, WEIGHTINGS
from fastbow.classifiers.svm import LinearSVC
from fastbow.display.tables import Displayed, Table
from fastbow.vectorizers.tfidf import TfidfVectorizer

FEATURES: dict[str, dict[str, Any]] = {
    "words": {},
    "words 1-2": {"ngram_range": (1, 2)},
    "words and symbols 1-2": {"ngram_range": (1, 2), "token_pattern": WORDS_AND_SYMBOLS},
    "words and symbols 1-3": {"ngram_range": (1, 3), "token_pattern": WORDS_AND_SYMBOLS},
    "characters 1-3": {"analyzer": "char_wb", "ngram_range": (1, 3)},
    "characters 1-5": {"analyzer": "char_wb", "ngram_range": (1, 5)},
    "characters 1-4 across words": {"analyzer": "char", "ngram_range": (1, 4)},
}
#: A term's presence times the size of its log-count ratio between two classes, in rows of length 1.
CONTRAST = "contrast"
_BLEND = "blend"
_SETTINGS = {
    "MultinomialNB": "alpha",
    "ComplementNB": "alpha",
    "LinearSVC": "C",
    "NBSVM": "C",
    "kNN": "k",
    _BLEND: "members",
}

# This is liblinear's default. scikit-learn's 1e-4 takes several times as long for the same labels.
_TOLERANCE = 0.1


class Candidate(NamedTuple):
    """One model to try. ``features`` is a key of `FEATURES`."""

    features: str
    weighting: str
    model: str
    value: float  # The value of the parameter that _SETTINGS names for the model.
    min_df: int = 1
    max_df: float = 1.0

    @property
    def is_svm(self) -> bool:
        return self.model in ("LinearSVC", "NBSVM")

    @property
    def rows(self) -> tuple[str, str, int, float]:
        """What decides the rows that its model sees."""
        return self.features, self.weighting, self.min_df, self.max_df

    def vectorizer(self, options: dict[str, Any]) -> TfidfVectorizer:
        weighting = {"binary": True} if self.weighting == CONTRAST else WEIGHTINGS[self.weighting]
        parameters = FEATURES[self.features] | weighting | options
        return TfidfVectorizer(min_df=self.min_df, max_df=self.max_df, **parameters)

    def classifier(self, seed: int, n_jobs: int | None) -> Any:
        if self.model == "LinearSVC":
            return LinearSVC(C=self.value, tol=_TOLERANCE, random_state=seed, n_jobs=n_jobs)
        if self.model == "NBSVM":
            return NBSVM(C=self.value, tol=_TOLERANCE, random_state=seed, n_jobs=n_jobs)
        if self.model == "kNN":
            return KNeighborsClassifier(int(self.value), **KNN, n_jobs=n_jobs)
        naive_bayes = MultinomialNB if self.model == "MultinomialNB" else ComplementNB
        return naive_bayes(alpha=self.value, n_jobs=n_jobs)

    def row(self, score: float, seconds: float) -> dict[str, Any]:
        described = {name: value for name, value in self._asdict().items() if name != "value"}
        return {"score": score, **described, _SETTINGS[self.model]: self.value, "seconds": seconds}


def blend_row(members: dict[Candidate, float], score: float, seconds: float) -> dict[str, Any]:
    def joined(column: str) -> str:
        return " + ".join(dict.fromkeys(getattr(member, column) for member in members))

    row = next(iter(members)).row(score, seconds)
    shared = {name: row[name] for name in ("score", *Candidate._fields) if name in row}
    described = {"features": joined("features"), "weighting": joined("weighting"), "model": _BLEND}
    return shared | described | {_SETTINGS[_BLEND]: len(members), "seconds": seconds}


class Trials(Displayed, list[dict[str, Any]]):
    """What :func:`tune` tried, best first: a dict for each, so ``pandas.DataFrame`` takes it.

    Attributes
    ----------
    scoring : str
        What each ``score`` is: "accuracy" or "f1_macro".
    validation : str
        What it was measured on, in words.
    copies : int
        The number of texts that repeat an earlier one. Copies stay on one side of every split.

    Examples
    --------
    >>> from fastbow import tune
    >>> trials = tune(["good", "good good", "bad", "bad bad"] * 2, list("++--") * 2, cv=2).tuning_
    >>> trials.scoring, trials.validation, trials.copies
    ('accuracy', '2 folds', 4)
    >>> [trials[0][column] for column in ("score", "features", "weighting", "model", "alpha")]
    [1.0, 'words', 'log-tfidf', 'MultinomialNB', 0.003]
    """

    scoring = "accuracy"
    validation = ""
    copies = 0

    def plot(self, setting: str | None = None, ax: Any = None) -> Any:
        """Draw the validation score against a column; by default, the best single model's."""
        from fastbow.display import plots

        setting = setting or next(_SETTINGS[row["model"]] for row in self if row["model"] != _BLEND)
        series: dict[str, dict[Any, float]] = defaultdict(dict)
        for row in self:
            if setting in row:
                name = ", ".join(row[key] for key in ("model", "features") if key != setting)
                series[name].setdefault(row[setting], row["score"])
        if not series:
            raise ValueError(f"No trial has the setting {setting!r}.")
        return plots.validation_curve(series, setting, self.scoring, ax)

    def _blocks(self) -> Iterator[str | Table]:
        copies = f". Copies, kept with their originals: {self.copies:,}" if self.copies else ""
        yield f"{len(self)} candidates, by {self.scoring} on {self.validation}{copies}"
        columns = ("features", "min_df", "max_df", "weighting", "model")
        rows = [
            (
                f"{row['score']:.4f}",
                *(row[name] for name in columns),
                f"{_SETTINGS[row['model']]}={row[_SETTINGS[row['model']]]:g}",
                f"{row['seconds']:.2f}" if "seconds" in row else "",
            )
            for row in self
        ]
        yield Table(("score", *columns, "setting", "seconds"), rows, "rlrrlllr")


def trials_state(trials: Trials) -> dict[str, Any]:
    facts = {name: getattr(trials, name) for name in ("scoring", "validation", "copies")}
    return {"rows": list(trials), **facts}


def trials_from_state(state: dict[str, Any]) -> Trials:
    # Some model files of format version 1 say "tf-idf" where they mean "log-tfidf".
    trials = Trials(
        row | {"weighting": "log-tfidf"} if row["weighting"] == "tf-idf" else row
        for row in state["rows"]
    )
    trials.scoring, trials.validation = state["scoring"], state["validation"]
    trials.copies = state.get("copies", 0)
    return trials
