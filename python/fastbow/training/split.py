"""Choosing the texts to hold out: a share of every class, with near-copies on one side.

Texts are known by their keys, so the choice does not depend on their order or on where they are.
docs/formulas.md says which texts are near-copies.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastbow.analysis.containers import numbered
from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.core import native
from fastbow.core.threads import thread_count
from fastbow.core.types import Documents, Flags, Integers, Label
from fastbow.text_model.decision_rule import wilson_bound

#: A row for each text. Column 0 is the text's key, whose high 40 bits hash its lowercased letters
#: and whose low 24 bits hash the exact text. The other columns are sketches of its letters.
Signatures = NDArray[np.uint64]

_LOWERCASED = AnalysisSettings("char", lowercase=True)
Keys = NDArray[np.uint64]
#: Tells which texts to take, from their keys.
Choice = Callable[[Keys], Flags]

# Past the first number of texts a survey keeps only their keys, and past the second only a sample.
_MOST_SIGNATURES = 1 << 20
_MOST_KEYS = 1 << 22
# The bits of a key above these are shared by texts with the same letters.
_EXACT_BITS = 24
# A group that is this many times the mean size would swamp a score, so it is never held out.
_SWAMPING = 10
# Calibrating needs this many texts, or as many as fit in this many bytes.
_SAMPLE_TEXTS = 20_000
_SAMPLE_BYTES = 32 << 20
_FEWEST_SAMPLE_TEXTS = 500
# The standard errors on either side of a 95% interval.
_INTERVAL = 1.96
_FILTER_SIZE = 1 << 20


def signatures(texts: Documents, n_jobs: int | None = None) -> Signatures:
    """What `copy_groups` needs to know of each text. It is the same in every process."""
    reader = DocumentReader(_LOWERCASED, allows_missing=True, n_jobs=n_jobs)
    return reader.run(native.signatures, texts, bytes)


def copy_groups(signatures: Signatures, n_jobs: int | None = None) -> NDArray[np.uint64]:
    """For each text, the lowest key among its near-copies, theirs, and so on.

    The order of the rows does not matter. Given only column 0, this joins just the texts that have
    the same letters.
    """
    rows = signatures[:, np.newaxis] if signatures.ndim == 1 else signatures
    return native.copy_groups(np.require(rows, requirements=["C", "A"]), thread_count(n_jobs))


@dataclass(frozen=True)
class Survey:
    """The signatures and the labels of some texts. Those of separate batches merge into one."""

    signatures: Signatures
    #: For each signature, the place of its text's label among ``labels``.
    numbers: Integers
    #: The distinct labels. Any list of labels counts as None.
    labels: Sequence[Label]
    texts: int
    text_size: int
    #: A text is in the survey only if this many bits of its key are zeros.
    skipped_bits: int = 0

    @property
    def size(self) -> int:
        return len(self.signatures)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        labels, places = numbered([label for part in parts for label in part.labels])
        starts = np.cumsum([0, *(len(part.labels) for part in parts)])
        numbers = np.concatenate(
            [places[at + p.numbers] for at, p in zip(starts, parts, strict=False)]
        )
        texts, bits = sum(part.texts for part in parts), max(part.skipped_bits for part in parts)
        width = None if texts <= _MOST_SIGNATURES else 1
        signatures = np.concatenate([part.signatures[:, :width] for part in parts])
        letters = signatures[:, 0] >> np.uint64(_EXACT_BITS)
        while (is_kept := letters % np.uint64(1 << bits) == 0).sum() > _MOST_KEYS and bits < 24:
            bits += 1
        sizes = texts, sum(part.text_size for part in parts)
        return cls(signatures[is_kept], numbers[is_kept].astype(np.int32), labels, *sizes, bits)


@dataclass(frozen=True)
class Groups:
    """The surveyed texts, each in one group with its copies and near-copies."""

    #: The lowest key in each group, in rising order.
    keys: Keys
    #: A number for each group's class, and the group's number of texts.
    classes: Integers
    sizes: Integers
    #: Each text's group.
    places: Integers

    @classmethod
    def of(cls, survey: Survey, keys: Keys | None = None) -> Self:
        """Texts with the same one of ``keys`` are a group. By default, copies are."""
        keys = copy_groups(survey.signatures) if keys is None else keys
        keys, places, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        # A group with several labels counts under the one that sorts first.
        ranks = np.argsort(
            np.argsort([repr(label)[:100] for label in survey.labels], kind="stable")
        )
        classes = np.full(len(keys), len(ranks))
        np.minimum.at(classes, places, ranks[survey.numbers])
        return cls(keys, classes, sizes, places)

    @property
    def copies(self) -> int:
        return len(self.places) - len(self.keys)

    @property
    def is_swamping(self) -> Flags:
        return self.sizes > _SWAMPING * self.sizes.mean()

    def can_spare(self, share: float) -> bool:
        """Whether some class still has two groups once ``share`` of them is held out."""
        is_left = ~(self.held_out(share)[0] | self.is_swamping)
        return bool(np.bincount(self.classes[is_left]).max(initial=0) > 1)

    def held_out(self, share: float, folds: int | None = None, seed: int = 0) -> list[Flags]:
        """For each fold, the groups that it holds out. Without ``folds``, one holds out ``share``.

        The groups are lined up class by class, and dealt out in turn. So small classes are held out
        as often as large ones, and a class of one text may be missing from training, as a new
        text's class may be. There is no fold unless some class has two groups.
        """
        dealt = np.flatnonzero(~self.is_swamping)
        classes, counts = self.classes[dealt], np.bincount(self.classes[dealt])
        if counts.max() < 2:
            return []
        ranks = np.random.default_rng(seed).permutation(len(dealt)) if seed else dealt
        order = np.lexsort((ranks, classes, counts[classes]))
        dealt, classes, turns = dealt[order], classes[order], np.arange(len(dealt))
        fold_of = np.full(len(self.keys), -1)
        if folds is not None:
            fold_of[dealt] = turns % folds
        else:
            is_kept = np.floor((turns + 1) * share + 1e-9) == np.floor(turns * share + 1e-9)
            # `Split` holds out low keys, and lists the exceptions. So each class gives its lowest.
            is_last = np.diff(classes, append=-1) != 0
            is_kept = is_kept[np.lexsort((is_kept, is_last.cumsum() - is_last))]
            fold_of[dealt[~(is_kept | is_last & (counts[classes] > 1))]] = 0
        return [is_held for fold in range(folds or 1) if (is_held := fold_of == fold).any()]


@dataclass(frozen=True)
class Split:
    """The texts that a trial is fitted on, and those that it is scored on.

    A text is held out if its key is below a limit, apart from the exceptions that a survey finds.
    That rule also serves the texts that a survey of a very large corpus has skipped.
    """

    is_training: Choice
    is_held_out: Choice
    #: One text from each held-out group, or from as many groups as calibrating needs.
    is_sampled: Choice
    independent_texts: float

    @classmethod
    def of(cls, survey: Survey, groups: Groups, share: float) -> Self | None:
        """None if there are too few distinct texts to hold any out."""
        if not (folds := groups.held_out(share)):
            return None
        keys, limit, is_held = survey.signatures[:, 0], np.uint64(share * 2**64), folds[0]
        exceptions = np.unique(keys[is_held[groups.places] != (keys < limit)])
        side = partial(_are_on_side, limit, exceptions)
        fitting = _SAMPLE_BYTES * survey.texts // max(survey.text_size, 1)
        sample = groups.keys[is_held][: min(max(fitting, _FEWEST_SAMPLE_TEXTS), _SAMPLE_TEXTS)]
        independent = independent_texts(groups.sizes[is_held]) * 2**survey.skipped_bits
        return cls(
            partial(side, False), partial(side, True), partial(_are_among, sample), independent
        )


def independent_texts(sizes: Integers) -> float:
    """The number of unrelated texts whose score is as certain as that of groups of these sizes."""
    return float(sizes.sum() ** 2 / np.square(sizes, dtype=np.float64).sum())


def interval_of(share: float, texts: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of so many independent texts."""
    low, high = (float(wilson_bound(share, texts, side * _INTERVAL)) for side in (-1, 1))
    return max(low, 0), min(high, 1)


def _are_on_side(limit: np.uint64, exceptions: Keys, is_held: bool, keys: Keys) -> Flags:
    return ((keys < limit) != _are_among(exceptions, keys)) == is_held


def _are_among(sorted_keys: Keys, keys: Keys) -> Flags:
    # A binary search is slow, so a table of the keys' low bits first rules out most of them.
    is_seen = np.zeros(_FILTER_SIZE, bool)
    is_seen[sorted_keys.view(np.int64) & (_FILTER_SIZE - 1)] = True
    are_among = is_seen[keys.view(np.int64) & (_FILTER_SIZE - 1)]
    keys = keys[are_among]
    are_among[are_among.copy()] = (
        sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys
    )
    return are_among


def distinct_rows(keys: Keys, labels: Sequence[object]) -> list[int]:
    """The first row with each key and label, in an order that does not depend on the rows' own."""
    pairs = list(zip(keys.tolist(), map(repr, labels), strict=True))
    firsts = {pair: row for row, pair in reversed(list(enumerate(pairs)))}
    return [firsts[pair] for pair in sorted(firsts)]
