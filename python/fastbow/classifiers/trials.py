"""The candidates of a search, and the table of how they did."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastbow.analysis.patterns import WORDS_AND_SYMBOLS
from fastbow.classifiers.naive_bayes import ComplementNB, MultinomialNB
from fastbow.classifiers.nbsvm import NBSVM
from fastbow.classifiers.neighbors import KNeighborsClassifier
from fastbow.classifiers.presets import KNN
from fastbow.classifiers.svm import LinearSVC
from fastbow.display.tables import Displayed, Table

FEATURES: dict[str, dict[str, Any]] = {
    "words": {},
    "words 1-2": {"ngram_range": (1, 2)},
    "words and symbols 1-2": {"ngram_range": (1, 2), "token_pattern": WORDS_AND_SYMBOLS},
    "characters 1-4": {"analyzer": "char_wb", "ngram_range": (1, 4)},
    "characters 2-5": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}
SETTINGS = {
    "MultinomialNB": "alpha",
    "ComplementNB": "alpha",
    "LinearSVC": "C",
    "NBSVM": "C",
    "kNN": "k",
}

# This is liblinear's default. scikit-learn's 1e-4 takes several times as long for the same labels.
_TOLERANCE = 0.1


class Candidate(NamedTuple):
    features: str
    weighting: str
    model: str
    value: float  # The value of the parameter that SETTINGS names for the model.
    min_df: int = 1
    max_df: float = 1.0

    @property
    def is_svm(self) -> bool:
        return self.model in ("LinearSVC", "NBSVM")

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
        return {"score": score, **described, SETTINGS[self.model]: self.value, "seconds": seconds}


class Trials(Displayed, list[dict[str, Any]]):
    """What :func:`tune` tried, best first: a dict for each, so ``pandas.DataFrame`` takes it.

    Attributes
    ----------
    scoring : str
        What each ``score`` is: "accuracy" or "f1_macro".
    validation : str
        What it was measured on, in words.

    Examples
    --------
    >>> from fastbow import tune
    >>> trials = tune(["good film", "bad film"] * 4, ["+", "-"] * 4, cv=2).tuning_
    >>> trials.scoring, trials.validation
    ('accuracy', '2 folds')
    >>> [trials[0][column] for column in ("score", "features", "weighting", "model", "alpha")]
    [1.0, 'words', 'counts', 'MultinomialNB', 0.1]
    """

    scoring = "accuracy"
    validation = ""

    def plot(self, setting: str | None = None, ax: Any = None) -> Any:
        """Draw the validation score against a column; by default, the best model's setting."""
        from fastbow.display import plots

        setting = setting or SETTINGS[self[0]["model"]]
        series: dict[str, dict[Any, float]] = defaultdict(dict)
        for row in self:
            if setting in row:
                name = ", ".join(row[key] for key in ("model", "features") if key != setting)
                series[name].setdefault(row[setting], row["score"])
        if not series:
            raise ValueError(f"No trial has the setting {setting!r}.")
        return plots.validation_curve(series, setting, self.scoring, ax)

    def _blocks(self) -> Iterator[str | Table]:
        yield f"{len(self)} candidates, by {self.scoring} on {self.validation}"
        columns = ("features", "min_df", "max_df", "weighting", "model")
        rows = [
            (
                f"{row['score']:.4f}",
                *(row[name] for name in columns),
                f"{SETTINGS[row['model']]}={row[SETTINGS[row['model']]]:g}",
                f"{row['seconds']:.2f}" if "seconds" in row else "",
            )
            for row in self
        ]
        yield Table(("score", *columns, "setting", "seconds"), rows, "rlrrlllr")


def trials_state(trials: Trials) -> dict[str, Any]:
    return {"rows": list(trials), "scoring": trials.scoring, "validation": trials.validation}


def trials_from_state(state: dict[str, Any]) -> Trials:
    # Some model files of format version 1 say "tf-idf" where they mean "log-tfidf".
    trials = Trials(
        row | {"weighting": "log-tfidf"} if row["weighting"] == "tf-idf" else row
        for row in state["rows"]
    )
    trials.scoring, trials.validation = state["scoring"], state["validation"]
    return trials
