"""Turning acceleration on and off."""

from typing import Self

from fastbow.acceleration import imports
from fastbow.acceleration.report import Report


class Acceleration(Report):
    """What :func:`accelerate` returns: a report of the calls made under it, and a way to end it.

    Attributes
    ----------
    calls : list of dicts
        For each method and way of running it: ``name``, ``native``, ``reason``, the number of
        ``calls``, and their ``seconds``.

    Examples
    --------
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> acceleration = accelerate()
    >>> model = MultinomialNB().fit([[1, 0], [0, 1]], ["a", "b"])
    >>> acceleration.undo()
    >>> [(call["name"], call["reason"]) for call in acceleration.calls]
    [('MultinomialNB.fit', 'X is not a sparse matrix')]
    """

    def undo(self) -> None:
        """Stop recording. Once every acceleration is undone, the libraries are as they were."""
        self._close()
        imports.release(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate() -> Acceleration:
    """Make scikit-learn's and NLTK's own classes and functions use fastbow, in the whole process.

    Objects stay scikit-learn's, with its parameters and state. A call that fastbow cannot do goes
    to the original method. As a context manager, it undoes itself at the end of the block.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> with accelerate() as report:
    ...     rows = TfidfVectorizer().fit_transform(["red kite", "red fox"])
    >>> [(call["name"], call["native"]) for call in report.calls]
    [('TfidfVectorizer.fit_transform', True)]
    """
    imports.hold(acceleration := Acceleration())
    return acceleration
