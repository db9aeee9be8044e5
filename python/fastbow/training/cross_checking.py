"""Judging every label by a blend of models that saw neither its text nor that text's copies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator

from fastbow.analysis.unicode_words import as_written, whole_word_pattern
from fastbow.core.csr import document_frequencies
from fastbow.core.linear import LinearModel, SparseWeights, class_sums
from fastbow.core.threads import progress_bar, thread_count
from fastbow.core.types import Array, Csr, Flags, Floats, Integers
from fastbow.display import counted
from fastbow.text_model.calibration import sample_for_fitting
from fastbow.text_model.naive_bayes import SparseCounts
from fastbow.text_model.term_statistics import NoTermsError, PruningError
from fastbow.text_model.vocabulary import Terms
from fastbow.training.blending import Blender
from fastbow.training.candidates import Candidate
from fastbow.training.label_noise import WrongShare, doubts, shift_to_mean, wrong_share
from fastbow.training.search import suits_characters
from fastbow.training.split import Groups, Survey
from fastbow.training.validation import Fold, held_out_scores, stacked
from fastbow.vectorizers.count import vocabulary_of

#: A class needs this many texts that are not copies of each other.
FEWEST_IN_CLASS = 3
_FEWEST_TEXTS = 20
_FOLDS = 10
_WORDS, _CHARACTERS = "words and symbols 1-2", "characters 4"
_ALPHA = 0.05
_C = 0.5
# An SVM's time grows with the number of classes, and what it adds to Naive Bayes shrinks.
_MOST_CLASSES_FOR_SVM = 8
_MOST_WORDS = 5
# A word is shown only if it weighs this share of the text's weightiest.
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class _Folds:
    """The texts that are judged, fold after fold."""

    #: The number of each text's class, among those that are large enough.
    targets: Integers
    classes: int
    #: A text's weight in training, which it shares with those that repeat it.
    weights: Floats
    spans: list[slice]

    def training_weights(self, span: slice) -> Floats:
        weights = self.weights.copy()
        weights[span] = 0
        return weights

    def table(self, by_fold: list[Floats]) -> Array:
        masks = [self.training_weights(span) == 0 for span in self.spans]
        return stacked([table.astype(np.float32) for table in by_fold], self.targets, masks)

    def naive_bayes(self, matrix: Csr, span: slice) -> tuple[SparseWeights, Floats]:
        """The weights of a model that is fitted without ``span``, and its classes' log sizes."""
        weights, threads = self.training_weights(span), thread_count(None)
        counts = class_sums(matrix, self.targets, self.classes, weights, threads, is_sparse=True)
        documents = np.bincount(self.targets, weights, self.classes).astype(np.float64)
        model = SparseCounts("multinomial", counts, documents, _ALPHA)
        return model.weights[0], np.log(np.maximum(documents, 1))

    def naive_bayes_table(self, matrix: Csr) -> tuple[Array, Flags]:
        """The held-out scores, and whether each text has a term that its model knows."""
        tables, are_known = [], []
        for span in self.spans:
            (weights, prior), rows = self.naive_bayes(matrix, span), matrix[span]
            # Smoothing alone would give a term that no class has to the smallest class.
            is_known = np.zeros(matrix.shape[1], bool)
            is_known[weights.cells.indices[weights.cells.data > 0]] = True
            rows.data = rows.data * is_known[rows.indices]
            tables.append(LinearModel(weights, prior).scores(rows, thread_count(None)))
            are_known.append(rows @ np.ones(rows.shape[1], rows.dtype) > 0)
        return self.table(tables), np.concatenate(are_known)

    def svm_table(self, matrix: Csr, svm: BaseEstimator) -> Array:
        """Two folds are held out at a time, which halves the work."""
        edges = [*(span.start for span in self.spans[::2]), len(self.targets)]
        halved = replace(self, spans=[slice(*ends) for ends in pairwise(edges)])
        folds = [Fold(matrix[span], self.training_weights(span)) for span in halved.spans]
        return halved.table(held_out_scores([svm], matrix, self.targets, self.classes, folds)[0])


@dataclass(frozen=True)
class CrossCheck:
    """What held-out models make of each text's label. Classes are places in the survey's labels."""

    #: For each text, the log-odds that its label is wrong, or NaN if it cannot be judged.
    doubts: Floats
    #: For each text, the likeliest class, and the likeliest but for the given one. Both may be -1.
    best: Integers
    rivals: Integers
    wrong: WrongShare
    #: For each class, whether it has too few texts.
    is_small: Flags
    _folds: _Folds
    #: Each text's place in the folds, and each class's.
    _places: Integers
    _codes: Integers
    #: The rows of words and pairs, and those terms, or None if no two texts share one.
    _words: tuple[Csr, Terms] | None

    def words_for_rivals(self, texts: Integers) -> pa.Array:
        """For each of those texts, the words that weigh most for its rival over its own class."""
        if self._words is None:
            return pa.repeat("", len(texts))
        (matrix, terms), places = self._words, self._places[texts]
        # The models are fitted again, on only the single words that these texts have.
        used = np.flatnonzero(document_frequencies(matrix[places[places >= 0]]))
        names = pa.array(as_written(terms.names(used.tolist())), pa.string())
        is_word = ~np.asarray(pc.match_substring(names, " ").fill_null(True))
        matrix, names = matrix[:, used[is_word]], names.filter(is_word)
        owners, columns, shares = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros(0)]
        for span in self._folds.spans:
            chosen = np.flatnonzero((span.start <= places) & (places < span.stop))
            if not (cells := matrix[places[chosen]].tocoo()).nnz:
                continue
            (weights, sizes), owner = self._folds.naive_bayes(matrix, span), chosen[cells.row]
            rival, own = self._codes[self.rivals[texts[owner]]], self._folds.targets[places[owner]]
            for_rival, for_own = _values_at(weights.cells, np.array([rival, own]), cells.col)
            leads = (for_rival - sizes[rival]) - (for_own - sizes[own])
            speaks = (for_rival > 0) & (leads > 0)
            owners.append(owner[speaks])
            columns.append(cells.col[speaks])
            shares.append((leads * cells.data)[speaks])
        return _weightiest(len(texts), names, *map(np.concatenate, (owners, columns, shares)))


def _values_at(matrix: Csr, rows: Integers, columns: Integers) -> Floats:
    """SciPy's own indexing would scan a whole row for each value."""
    (height, width), matrix = matrix.shape, matrix.sorted_indices()
    keys = np.arange(height).repeat(np.diff(matrix.indptr)) * width + matrix.indices
    places = keys.searchsorted(wanted := rows * width + columns)
    return np.append(matrix.data, 0)[places] * (np.append(keys, -1)[places] == wanted)


def _weightiest(
    texts: int, names: pa.Array, owners: Integers, columns: Integers, shares: Floats
) -> pa.Array:
    order = np.lexsort((columns, -shares, owners))
    owners, columns, shares = owners[order], columns[order], shares[order]
    firsts = owners.searchsorted(owners)
    is_shown = np.arange(len(owners)) - firsts < _MOST_WORDS
    is_shown &= shares >= _LEAST_SHARE * shares[firsts]
    offsets = owners[is_shown].searchsorted(np.arange(texts + 1))
    return pc.binary_join(pa.ListArray.from_arrays(offsets, names.take(columns[is_shown])), ", ")


def cross_check(texts: pa.Array, survey: Survey, groups: Groups, progress: bool) -> CrossCheck:
    pairs = np.unique(groups.places * len(survey.labels) + survey.numbers)
    is_small = np.bincount(pairs % len(survey.labels)) < FEWEST_IN_CLASS
    _require_enough(survey, groups, is_small)
    codes = np.cumsum(~is_small) - 1
    order, folds = _dealt(survey, groups, np.where(is_small, -1, codes)[survey.numbers])

    tables, is_known, words = [], np.zeros(len(order), bool), None
    names = [_WORDS, *[_CHARACTERS] * suits_characters(survey)]
    with progress_bar(progress, len(names) + 1, " steps") as report:
        for name, vectorizer, matrix in _matrices(texts.take(order), names):
            table, has_terms = folds.naive_bayes_table(matrix)
            tables.append(table)
            is_known |= has_terms
            if name == _WORDS:
                words = matrix, vocabulary_of(vectorizer).terms()
            if name == _WORDS and folds.classes <= _MOST_CLASSES_FOR_SVM:
                svm = Candidate(name, "log-tfidf", "LinearSVC", _C).classifier(0, None)
                tables.append(folds.svm_table(matrix, svm))
            if report:
                report(1)
        # One text stands for each group. The groups come in the order of their hashes.
        known = np.flatnonzero(is_known)
        sample = known[np.unique(groups.places[order[known]], return_index=True)[1]]
        if len(sample) < _FEWEST_TEXTS // 2:
            raise ValueError(
                "Too few texts share a word with another, so no label can be checked. "
                "Is this the column of texts?"
            )
        sample = sample[: len(sample_for_fitting(sample, folds.classes))]
        log_odds = doubts(tables, folds.targets, sample)
        scores = _blended(tables, sample, folds.targets)
        wrong = wrong_share(scores[sample], folds.targets[sample])
        best = scores.argmax(axis=1)
        scores[np.arange(len(order)), folds.targets] = -np.inf
        log_odds += np.log(wrong.by_class)[rivals := scores.argmax(axis=1)]
        log_odds += shift_to_mean(log_odds[sample], wrong.rate)
        if report:
            report(1)

    def by_text(values: Array, missing: float) -> Array:
        whole = np.full(survey.texts, missing, values.dtype)
        whole[order[known]] = values[known]
        return whole

    classes = np.flatnonzero(~is_small)
    choices = by_text(classes[best], -1), by_text(classes[rivals], -1)
    places = by_text(np.arange(len(order)), -1)
    return CrossCheck(
        by_text(log_odds, np.nan), *choices, wrong, is_small, folds, places, codes, words
    )


def _require_enough(survey: Survey, groups: Groups, is_small: Flags) -> None:
    if len(survey.labels) < 2:
        raise ValueError(f"Every label is {survey.labels[0]!r}. An audit needs two classes.")
    if len(groups.keys) < _FEWEST_TEXTS:
        raise ValueError(
            f"There are too few texts to audit: {len(groups.keys)}, apart from copies. "
            f"It takes at least {_FEWEST_TEXTS}."
        )
    distinct = len(np.unique(groups.places[~is_small[survey.numbers]]))
    if (large := int((~is_small).sum())) < 2 or distinct < _FEWEST_TEXTS:
        raise ValueError(
            f"There are too few texts in each class: {large:,} of "
            f"{counted(len(is_small), 'class')} had {FEWEST_IN_CLASS} or more, apart from copies. "
            f"An audit needs two such classes, with {_FEWEST_TEXTS} texts in all. "
            "Is this the column of labels?"
        )


def _dealt(survey: Survey, groups: Groups, targets: Integers) -> tuple[Integers, _Folds]:
    """The texts whose target is not -1, in an order that is not their own, and their folds."""
    # No group is too large to be held out, as every text needs a score.
    masks = replace(groups, sizes=np.ones_like(groups.sizes)).held_out(0, _FOLDS)
    fold_of, keys = np.argmax(masks, axis=0)[groups.places], survey.signatures[:, 0]
    order = np.lexsort((targets, keys, fold_of))
    order = order[targets[order] >= 0]
    _, repeated, repeats = np.unique(keys[order], return_inverse=True, return_counts=True)
    edges = np.unique(fold_of[order].searchsorted(np.arange(len(masks) + 1))).tolist()
    spans = [slice(*ends) for ends in pairwise(edges)]
    return order, _Folds(targets[order], int(targets.max()) + 1, 1 / repeats[repeated], spans)


def _matrices(texts: pa.Array, names: list[str]) -> Iterator[tuple[str, BaseEstimator, Csr]]:
    """The folds share each matrix, since its idf owes nothing to the labels."""
    for name in names:
        # A term that one text has can tell nothing of another.
        candidate = Candidate(name, "log-tfidf", "MultinomialNB", _ALPHA, min_df=2)
        pattern = {"token_pattern": whole_word_pattern()} if name == _WORDS else {}
        vectorizer = candidate.vectorizer({"dtype": np.float32, **pattern})
        try:
            yield name, vectorizer, vectorizer.fit_transform(texts)
        except (NoTermsError, PruningError):
            continue


def _blended(tables: list[Array], sample: Integers, targets: Integers) -> Array:
    """The weighted sum of the tables, which are overwritten."""
    blender = Blender([table[sample] for table in tables], targets[sample])
    weights = blender.fit(list(range(len(tables))))[0]
    for table, weight in zip(tables, weights if weights.any() else weights + 1, strict=True):
        table *= weight
    for table in tables[1:]:
        tables[0] += table
    return tables[0]
