"""The table of what `tune` tried."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fastbow.display import Displayed, Table

BLEND = "blend"
#: The main parameter of each model.
SETTINGS = {
    "MultinomialNB": "alpha",
    "ComplementNB": "alpha",
    "LinearSVC": "C",
    "NBSVM": "C",
    "kNN": "k",
    BLEND: "members",
}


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
        from fastbow.metrics import plots

        setting = setting or next(SETTINGS[row["model"]] for row in self if row["model"] != BLEND)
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
                f"{SETTINGS[row['model']]}={row[SETTINGS[row['model']]]:g}",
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
