"""The table of what `tune` tried."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fastbow.core.types import (
    Attributes,
)
from fastbow.display import Displayed, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FACTS = {"scoring", "validation", "copies", "interval"}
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


class Trials(Displayed, list[Attributes]):
    """What :func:`tune` tried, best first: a dict for each, so ``pandas.DataFrame`` takes it.

    Attributes
    ----------
    scoring : str
        What each ``score`` is: "accuracy" or "f1_macro".
    validation : str
        What it was measured on, in words.
    copies : int
        The number of texts that repeat another, or nearly. Copies stay on one side of every split.
    interval : (float, float) or None
        A 95% interval for the winner's accuracy on new texts. It allows for the luck in the best
        score. It is None if only copies could be held out, the search saw only a sample of the
        texts, or an earlier release tuned the model.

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
    interval: tuple[float, float] | None = None

    def plot(self, setting: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the validation score against a column; by default, the best single model's."""
        from fastbow.metrics import plots

        setting = setting or next(SETTINGS[row["model"]] for row in self if row["model"] != BLEND)
        series: dict[str, dict[object, float]] = defaultdict(dict)
        for row in self:
            if setting in row:
                name = ", ".join(row[key] for key in ("model", "features") if key != setting)
                series[name].setdefault(row[setting], row["score"])
        if not series:
            raise ValueError(f"No trial has the setting {setting!r}.")
        return plots.validation_curve(series, setting, self.scoring, ax)

    def as_data(self) -> Attributes:
        """Plain data, which `from_data` reads."""
        return {"rows": list(self), **vars(self)}

    @classmethod
    def from_data(cls, data: Attributes) -> "Trials":
        trials = cls(data["rows"])
        vars(trials).update({name: value for name, value in data.items() if name in _FACTS})
        return trials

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
        if self.interval:
            low, high = self.interval
            yield f"On new texts, expect an accuracy of {low:.3f} to {high:.3f} (95% interval)."
