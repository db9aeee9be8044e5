"""Choosing features and a model on validation data."""

from collections.abc import Iterator, Sequence

from fastbow.analysis.containers import one_column, python_objects, require_ordered
from fastbow.analysis.text_columns import texts_of_table
from fastbow.classifiers.text import TextClassifier
from fastbow.core.types import Documents, Label, LabelsLike
from fastbow.sklearn_compat.labels import read_targets, require_one_each
from fastbow.training.copies import signatures
from fastbow.training.examples import ListedExamples
from fastbow.training.path import Plan, train
from fastbow.training.search import Search


def tune(
    texts: Documents,
    labels: LabelsLike,
    *,
    cv: int | None = None,
    validation_size: float | None = None,
    scoring: str = "accuracy",
    random_state: int = 0,
    min_df: float | None = None,
    missing: str = "error",
    n_jobs: int | None = None,
    progress: bool | None = None,
    text_columns: Label | Sequence[Label] = None,
) -> TextClassifier:
    """Choose features, weighting and a classifier, and return them fitted on all the texts.

    The classifier may be a blend of a few linear ones. Its probabilities are calibrated.

    Parameters
    ----------
    texts, labels
        As for :meth:`TextClassifier.fit`.
    cv : int, default=None
        The number of stratified folds to cross-validate on, at most one for each text.
    validation_size : float, default=None
        The share of each class to hold out in one split. If neither is given, it is 0.2,
        or there are five folds for under 2,000 texts, or under 20,000 multilabel ones.
    scoring : {"accuracy", "f1_macro"}, default="accuracy"
        The score on held-out texts by which candidates are compared.
    random_state : int, default=0
        Seeds the splits and the solvers.
    min_df : int or float, default=None
        As in :class:`CountVectorizer`. ``None`` keeps no term that only one text has if there are
        1,000 texts or more, so that a text's names and codes are not in the model.
    missing, n_jobs
        As in :class:`CountVectorizer`.
    progress : bool, default=None
        Whether to show a progress bar. ``None`` shows one in a terminal or a notebook.
    text_columns : column name, or list of them, default=None
        The columns to read if ``texts`` is a table, as in :class:`TextClassifier`.

    Returns
    -------
    TextClassifier
        Its ``tuning_`` is the table of what was tried, best first.

    Examples
    --------
    >>> model = tune(["good film", "good plot", "bad film", "bad plot"] * 3, list("++--" * 3))
    >>> model.predict(["a bad cast"]).tolist(), model.tuning_[0]["score"]
    (['-'], 1.0)
    """
    search = Search(cv, validation_size, scoring, random_state, min_df, missing, n_jobs, progress)
    require_ordered(texts := texts_of_table(texts, text_columns), "texts", allows_set=True)
    texts = list(python_objects(one_column(texts, rows_may_be_documents=False)))
    labels = list(labels) if isinstance(labels, Iterator) else labels
    targets = read_targets(labels)
    require_one_each(len(texts), len(targets.values))
    strata = [None] * len(texts) if targets.is_multilabel else targets.values.tolist()
    examples = ListedExamples.of(texts, labels, strata, signatures(texts, n_jobs))
    template = TextClassifier(text_columns=text_columns)
    return train(examples, Plan(template, search=search, drops_single_terms=min_df is None)).model
