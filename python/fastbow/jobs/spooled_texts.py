"""Training on spooled texts, for a search or a blend, which reads them in more than one way."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone

from fastbow.classifiers.blend import LinearBlend, add_up
from fastbow.classifiers.conversion import frozen, view_of
from fastbow.classifiers.multilabel import holding, outline
from fastbow.classifiers.text import TextClassifier, adopt, recipe_of, text_model
from fastbow.classifiers.text_state import TextState
from fastbow.core.csr import document_frequencies
from fastbow.core.solvers import term_contrasts
from fastbow.core.types import Array, Floats, Label, LabelsLike, Texts
from fastbow.corpus.chunks import NO_RECORDS, filled_groups
from fastbow.jobs.counting import can_be_counted, counted
from fastbow.jobs.executor import Parts
from fastbow.jobs.fitting import Counts, fitted_on_counts
from fastbow.jobs.job import Job
from fastbow.jobs.spooled_examples import (
    SURVEYOR,
    LabelledRows,
    Needs,
    SpooledExamples,
    distinct_of,
    joined,
    listed,
    with_words,
)
from fastbow.jobs.streamed_evaluation import evaluated
from fastbow.jobs.streamed_models import Tally
from fastbow.metrics.evaluation import Evaluation
from fastbow.sklearn_compat import internals
from fastbow.text_model.composite_features import Features
from fastbow.text_model.model import TextModel
from fastbow.text_model.packed_rows import ReadyRows
from fastbow.training.examples import ListedExamples
from fastbow.training.search import suits_characters
from fastbow.training.split import Choice, Survey, distinct_rows
from fastbow.vectorizers.any_vectorizer import features_of
from fastbow.vectorizers.hashing import HashingVectorizer
from fastbow.vectorizers.tfidf import TfidfVectorizer
from fastbow.vectorizers.union import ONLY_TWO_CLASSES, UnionVectorizer, widths_of

# A search sees at most about this many texts and bytes.
_MOST_TEXTS = 30_000
_MOST_BYTES = 16_000_000
# On short texts it also tries character n-grams, which take far more memory.
_MOST_BYTES_OF_SHORT_TEXTS = 5_000_000
# It needs this many texts, so it sees only the start of very long ones.
_FEWEST_TEXTS = 1000
_LONGEST_TEXT = _MOST_BYTES // _FEWEST_TEXTS
# Each label gets a number of texts within these limits, so that all get a quarter of the sample.
_TEXTS_OF_LABEL = (2, 50)
# Low keys are held out, so the keys are multiplied by an odd number to put them in another order.
_SHUFFLE = np.uint64(0x9E3779B97F4A7C15)

_Counted = Generator[tuple[BaseEstimator, Counts], None, None]
_Fits = Iterable[tuple[int, BaseEstimator, float]]


def has_parts(template: TextClassifier) -> bool:
    """Whether it is a union or a blend whose vectorizers can each be fitted from counts."""
    recipe = recipe_of(template)
    if type(union := recipe.vectorizer) is not UnionVectorizer:
        return type(recipe.classifier) is LinearBlend and can_be_counted(union)
    return all(
        type(part) is TfidfVectorizer and (part.binary or name not in union.contrasted)
        for name, part in union.vectorizers
    )


@contextmanager
def spooled_texts(job: Job, *, needs_ids: bool) -> Iterator[tuple[Job, Survey]]:
    """A job over the `LabelledRows` of the one reading, and their survey."""
    needs = Needs(signatures=True, texts=True, ids=needs_ids)
    with job.spooled("Reading", _surveyed, needs, SURVEYOR.merge) as (records, survey):
        if survey is None:
            raise ValueError(NO_RECORDS)
        yield records, survey


def _surveyed(needs: Needs, parts: Parts) -> Iterator[tuple[LabelledRows, Survey]]:
    for records in map(needs.describe, filled_groups(parts)):
        # Unlike the size of the buffers, this does not depend on how the texts are partitioned.
        size = pc.sum(pc.binary_length(records.texts)).as_py()
        yield records, replace(SURVEYOR.survey([records]), text_size=size)


def is_small(survey: Survey) -> bool:
    return survey.texts <= _MOST_TEXTS and survey.text_size <= _most_bytes(survey)


def _most_bytes(survey: Survey) -> int:
    return _MOST_BYTES_OF_SHORT_TEXTS if suits_characters(survey) else _MOST_BYTES


@dataclass(frozen=True)
class SpooledTexts:
    """The records of `spooled_texts`. A fit counts them for one vectorizer at a time."""

    job: Job
    #: The survey of the whole corpus.
    survey: Survey
    max_terms: int
    matrix_megabytes: float | None

    def chosen(self, choice: Choice) -> Self:
        return replace(self, job=self.job.through(partial(_chosen, choice)))

    def sample(self) -> ListedExamples:
        """Distinct texts, drawn by their keys, so their order and their places do not matter."""
        fitting = _most_bytes(self.survey) * self.survey.texts // max(self.survey.text_size, 1)
        count = min(max(fitting, _FEWEST_TEXTS), _MOST_TEXTS)
        records = self.job.total("Sampling", _samples, count, partial(_drawn, count))
        assert records is not None
        # With one text for each class, only copies can be held out.
        return listed([records] * (2 if len(records) <= len(self.survey.labels) else 1))

    def fitted(self, template: TextClassifier, *, is_balanced: bool) -> TextClassifier:
        """Each member of a blend is fitted by itself, on the counts of its own vectorizer."""
        internals.check_parameters(template)
        recipe, is_multilabel = recipe_of(template), None in self.survey.labels
        vectorizer, classifier = clone(recipe.vectorizer), clone(recipe.classifier)
        is_union, parts = type(vectorizer) is UnionVectorizer, list[BaseEstimator]()
        blend = template if type(classifier) is LinearBlend else None

        def fit(member: BaseEstimator, part: BaseEstimator, counts: Counts) -> BaseEstimator:
            one = clone(template).set_params(vectorizer=clone(part), classifier=member)
            return fitted_on_counts(one, part, counts, is_balanced, self.matrix_megabytes, blend)

        if blend is not None:
            with closing(self._parts(vectorizer, parts)) as found:
                fits: _Fits = (
                    (number, fit(member, part, counts).classifier_, weight)
                    for number, (part, counts) in enumerate(found)
                    for block, member, weight in recipe.classifier.members
                    if block == number or not is_union
                )
                if is_multilabel:
                    fits = list(fits)
                else:
                    add_up(classifier, fits)
            vectorizer, rule = _made_of(vectorizer, parts), recipe.rule
            classifier.widths = widths_of(vectorizer) if is_union else classifier.widths
            if is_multilabel:
                classifier, classes = _blends_of_labels(classifier, fits, self.job)
                rule = replace(rule, is_multilabel=True, gives_lists=True)
            else:
                classes = classifier.classes_
        else:
            with closing(self._whole(vectorizer, parts)) as found:
                (model,) = (fit(classifier, *each) for each in found)
            if not is_union:
                return with_words(model, self._texts(), self.survey)
            classifier, classes = model.classifier_, model.classes_
            vectorizer, rule = _made_of(vectorizer, parts), text_model(model).rule
        whole = frozen(view_of(vectorizer, classifier, classes, rule))
        adopt(model := clone(template), TextState(whole))
        return with_words(model, self._texts(), self.survey)

    def _parts(self, whole: BaseEstimator, fitted: list[BaseEstimator]) -> _Counted:
        """Fit each vectorizer and add it to ``fitted``. Its counts last until the next is begun."""
        is_union = type(whole) is UnionVectorizer
        for name, part in whole.vectorizers if is_union else [("", whole)]:
            with counted(self.job, _alone, _labels, part, self.max_terms, SURVEYOR) as corpus:
                examples = SpooledExamples(corpus, self.matrix_megabytes)
                vectorizer, columns = corpus.fitted()
                if is_union and name in whole.contrasted:
                    vectorizer.idf_ = _contrasts(examples.counts(vectorizer, columns))
                fitted.append(vectorizer)
                yield vectorizer, examples.counts(vectorizer, columns)

    def _whole(self, whole: BaseEstimator, fitted: list[BaseEstimator]) -> _Counted:
        """Like `_parts`, but this yields once, with all the vectorizers' rows side by side."""
        if type(whole) is not UnionVectorizer or len(whole.vectorizers) == 1:
            yield from self._parts(whole, fitted)
            return
        sizes = [(counts.cells, counts.labels) for _, counts in self._parts(whole, fitted)]
        union, cells = _made_of(whole, fitted), sum(cells for cells, _ in sizes)
        with self.job.spooled("Weighting", _rows, features_of(union), lambda _: None) as (rows, _):
            # The rows are ready, so any vectorizer of their width can stand in for the union.
            stand_in = HashingVectorizer(n_features=sum(widths_of(union)), alternate_sign=False)
            yield stand_in, Counts(rows, rows, cells, sizes[0][1])

    def distinct(self, model: TextModel | None) -> tuple[Texts, LabelsLike]:
        return distinct_of(self._texts())

    def evaluation(self, model: TextModel) -> Evaluation:
        report = evaluated(self._texts(), model)
        assert report is not None
        return report

    def _texts(self) -> Job:
        return self.job.through(_with_documents)


def _blends_of_labels(template: LinearBlend, fits: _Fits, job: Job) -> tuple[BaseEstimator, Array]:
    """A blend for each label, and the labels. Each of the ``fits`` has a model for every label."""

    def blend_of(label: int) -> LinearBlend:
        own = ((block, member.estimators_[label], weight) for block, member, weight in fits)
        add_up(blend := clone(template), own)
        return blend

    tally = Tally.of(job, is_multilabel=True)
    width = sum({block: member.n_features_in_ for block, member, _ in fits}.values())
    return holding(template, outline(tally.sizes, tally.height, width), blend_of), tally.classes


def _made_of(whole: BaseEstimator, parts: list[BaseEstimator]) -> BaseEstimator:
    if type(whole) is not UnionVectorizer:
        return parts[0]
    whole.vectorizers_ = tuple(parts)
    return whole


def _rows(features: Features, parts: Parts) -> Iterator[tuple[LabelledRows, None]]:
    for part in parts:
        yield replace(_labels([part]), documents=ReadyRows(features.rows(part.texts))), None


def _contrasts(counts: Counts) -> Floats:
    if len(counts.labels) != 2 or None in counts.labels:
        raise ValueError(ONLY_TWO_CLASSES)
    sums = counts.rows.total(
        "Counting terms", _presences, counts.labels[0], partial(np.sum, axis=0)
    )
    return term_contrasts(sp.csr_array(sums), np.arange(2), 1)


def _chosen(choice: Choice, parts: Parts) -> Parts:
    return filter(len, (part.select(np.flatnonzero(choice(part.keys))) for part in parts))


def _with_documents(parts: Parts) -> Parts:
    return (replace(part, documents=part.texts) for part in parts)


def _alone(parts: Parts) -> Iterator[list[Any]]:
    return ([part] for part in parts)


def _labels(group: list[Any]) -> LabelledRows:
    return replace(group[0], signatures=None, texts=None, ids=None)


def _presences(first: Label, parts: Parts) -> Iterator[Floats]:
    """For each of two classes and each term, the number of texts that have it."""
    for part in parts:
        is_first = np.asarray(pc.equal(part.labels, first))
        rows = part.documents.matrix
        yield np.array([document_frequencies(rows[side]) for side in (is_first, ~is_first)], float)


def _samples(count: int, parts: Parts) -> Iterator[LabelledRows]:
    for part in parts:
        drawn = _drawn(count, [replace(part, ids=None)])
        yield replace(drawn, texts=pc.utf8_slice_codeunits(drawn.texts, 0, _LONGEST_TEXT))


def _drawn(count: int, parts: Sequence[LabelledRows]) -> LabelledRows:
    """The first ``count`` distinct texts in a shuffled order, and each label's first few.

    Drawing from the draws of some parts gives what drawing from all of them at once would.
    """
    records = joined(parts)
    ranks = np.unique(records.keys * _SHUFFLE, return_inverse=True)[1]
    labels, owners = records.labels, ranks
    if pa.types.is_list(labels.type):
        labels, owners = labels.flatten(), ranks[np.asarray(pc.list_parent_indices(labels))]
    encoded = labels.dictionary_encode()
    pairs = np.unique(np.asarray(encoded.indices, np.int64) * len(ranks) + owners)
    numbers, owners = np.divmod(pairs, len(ranks))
    few = np.clip(count // 4 // max(len(encoded.dictionary), 1), *_TEXTS_OF_LABEL)
    firsts = owners[np.arange(len(pairs)) - numbers.searchsorted(numbers) < few]
    rows = np.flatnonzero((ranks < count) | np.isin(ranks, firsts))
    labels = records.labels.take(rows).to_pylist()
    return records.select(rows[distinct_rows(records.keys[rows], labels)])
