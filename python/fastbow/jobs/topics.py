"""Grouping unlabelled texts into topics, and finding the words that set each apart."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from numbers import Integral
from os import PathLike

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fastbow.analysis.characters import CHINESE_OR_JAPANESE
from fastbow.analysis.containers import python_objects
from fastbow.analysis.frames import as_frame
from fastbow.analysis.reader import AnalysisSettings, DocumentReader
from fastbow.analysis.unicode_words import SOUTHEAST_ASIAN
from fastbow.core import native
from fastbow.core.csr import as_rows
from fastbow.core.threads import progress_bar, thread_count
from fastbow.core.types import Csr, Documents, Floats, Integers
from fastbow.corpus.chunks import texts_of
from fastbow.corpus.reading import Corpus, sources_of
from fastbow.corpus.writing import TableWriter, joined_tables, record_rows
from fastbow.display import Displayed, Table, counted, printable
from fastbow.errors import Parameter, ParameterError
from fastbow.jobs.job import Job
from fastbow.storage.locations import StrPath, located
from fastbow.text_model.term_statistics import TermCounter

MOST_TOPICS = 500
_WORDS = AnalysisSettings("unicode", lowercase=True)
# In these scripts a token is a pair of letters, so even one word may be a long phrase.
_UNSPACED = re.compile(f"[{CHINESE_OR_JAPANESE}{SOUTHEAST_ASIAN}]")
_TERMS, _EXAMPLES = 10, 3
# A word that sets a topic apart is this many times as common there as in the other texts.
_LEAST_LIFT = 3
# Phrases are made of a topic's best words, and sought in the starts of a sample of its texts.
_CANDIDATES, _SAMPLE_LENGTH, _START_LENGTH = 100, 50_000, 1000
_composed = partial(unicodedata.normalize, "NFC")
# The tokenizer splits a word at an apostrophe.
_BEFORE, _AFTER = re.compile(r"\w+['\u2019]\Z"), re.compile(r"['\u2019]\w+")
# No phrase runs over the end of a clause, or into brackets or markup.
_BREAK = re.compile(r"\. |[][(){}<>,:;!?=/\\\"#&|*\u3001\u3002\uff01\uff0c\uff1f]")


@dataclass(frozen=True)
class Topic:
    """One group of texts.

    >>> from fastbow import corpus
    >>> texts = ["late parcel", "lost parcel", "parcel lost", "wrong invoice", "late invoice"]
    >>> topic = corpus.topics([*texts, "invoice is wrong again"], 2).topics[0]
    >>> topic.number, topic.size
    (1, 3)
    """

    #: From 1, for the largest.
    number: int
    size: int
    #: The words and phrases that set it apart, the most telling first.
    terms: list[str]
    #: Its most typical texts.
    examples: list[str]


@dataclass(frozen=True, repr=False)
class Topics(Displayed):
    """What `corpus.topics` found. Printing it shows each topic.

    >>> from fastbow import corpus
    >>> found = corpus.topics(corpus.read("examples/reviews.csv"), 4)
    >>> len(found.topics), found.table.column_names, len(found.table)
    (4, ['topic'], 120)
    """

    topics: list[Topic]
    #: A row for each record, with any kept columns and its ``topic``.
    table: pa.Table
    #: Sentences on the number of topics, and on the texts that could not be compared.
    summary: str

    def _blocks(self) -> Iterator[str | Table]:
        yield self.summary
        for topic in self.topics:
            title = f"Topic {topic.number}, {counted(topic.size, 'text')}: {', '.join(topic.terms)}"
            examples = (printable(" ".join(text[:999].split()), 100) for text in topic.examples)
            yield Table([title], [[f"  {example}"] for example in examples], "l")


def topics(
    data: Corpus | Documents,
    topics: int | None = None,
    output: StrPath | None = None,
    *,
    progress: bool = False,
    formula_guard: bool = True,
) -> Topics:
    """Group texts into that many ``topics``, up to 500. By default the number is chosen.

    ``data`` is what :func:`read` returns, a list or column of texts, or a table with a column
    "text". It is held in memory. The result's ``table`` has a row for each record, in order, whose
    ``topic`` is null for a text with no words. It is also written to any ``output``, as in
    :func:`predict`.

    >>> texts = ["late parcel", "wrong invoice", "?", "parcel is late", "invoice was wrong"]
    >>> topics(texts, 2).table["topic"].to_pylist()
    [1, 2, None, 1, 2]
    """
    if topics is not None and not (isinstance(topics, Integral) and 2 <= topics <= MOST_TOPICS):
        allowed = f" must be an integer from 2 to {MOST_TOPICS}, not {topics!r}."
        raise ParameterError(Parameter("topics"), allowed)
    corpus, writer = data if isinstance(data, Corpus) else Corpus([]), None
    if output is not None:
        copies = any(source.options.keep for source in sources_of(corpus))
        writer = TableWriter(output, corpus, guards_formulas=formula_guard, copies_cells=copies)
    job = Job(corpus, None, None, progress, lambda source: source.with_options(label=False))
    parts = list(job.parts("Reading")) if data is corpus else []
    if data is corpus:
        texts = texts_of(parts)
    elif isinstance(data, str | PathLike):
        raise ValueError(f"To group a file's texts, pass corpus.read({located(data)!r}).")
    else:
        frame = as_frame(data, "The data")
        texts = frame.texts(None if len(frame.names) == 1 else "text")

    found = _found(texts, None if topics is None else int(topics), progress)
    numbers, ends = found.table["topic"].combine_chunks(), accumulate(map(len, parts))
    tables = [
        record_rows(part, {"topic": numbers[end - len(part) : end]})
        for part, end in zip(parts, ends, strict=True)
    ] or [found.table]
    if writer is not None:
        writer.write_all(iter(tables))
    return replace(found, table=joined_tables(tables))


def _found(texts: pa.Array, wanted: int | None, progress: bool) -> Topics:
    # Older releases of Arrow do not compose characters.
    threads, composed = thread_count(None), map(_composed, python_objects(texts))
    vocabulary, counts = _counted(composed, DocumentReader(_WORDS, progress=progress))
    profiles = native.Profiles(as_rows(counts), vocabulary, threads)
    if (most := profiles.most_topics()) < (wanted or 2):
        fault = (
            f"There are too few texts for {wanted or 2} topics. Each needs two texts that share a "
            "word with another, and that no other topic has."
        )
        advice = (" Pass ", Parameter("topics", most), " or fewer.") if most > 1 else ()
        raise ParameterError(fault, *advice)
    with progress_bar(progress, profiles.STEPS, "step") as report:
        groups, typicality = profiles.topics(wanted, threads, report)

    profile_of, has_words = profiles.of_records(), np.diff(counts.indptr) > 0
    is_compared = profile_of >= 0
    firsts = np.unique(profile_of, return_index=True)[1][-len(groups) :]
    copies = np.bincount(profile_of[is_compared])
    of_records = np.where(is_compared, groups[profile_of], np.bincount(groups, copies).argmax())
    sizes = np.bincount(of_records[has_words])
    order = np.lexsort((np.unique(of_records[has_words], return_index=True)[1], -sizes))
    numbers, of_records = (order.argsort()[each] + 1 for each in (groups, of_records))

    # As in the core, a text counts by the square root of its copies.
    weights, found = np.sqrt(copies, dtype=np.float32), []
    members = sp.csr_array((weights, (numbers - 1, firsts)), (len(order), len(texts)))
    counts.data[:] = 1
    frequencies = members @ counts
    totals = frequencies.sum(axis=0)
    for number, size in enumerate(sizes[order].tolist(), 1):
        own = np.flatnonzero(numbers == number)
        row = slice(*frequencies.indptr[number - 1 : number + 1])
        columns, inside = frequencies.indices[row], frequencies.data[row]
        ours, outside = weights[own].sum(), np.maximum(totals[columns] - inside, 0)
        best = _telling(inside, outside, ours, weights.sum() - ours)
        words = vocabulary.terms(columns[best].tolist())
        terms = _terms(words, list(_sample(texts, firsts[own])))
        typical = own[np.lexsort((-copies[own], -typicality[own]))[:_EXAMPLES]]
        examples = [texts[row].as_py() for row in firsts[typical].tolist()]
        found.append(Topic(number, size, terms, examples))

    summary = f"Grouped {counted(has_words.sum(), 'text')} into {len(found)} topics."
    if wanted is None:
        summary += " No number was given, so that one was chosen."
    if empty := (~has_words).sum():
        summary += f" {counted(empty, 'text')} had no words, and got no topic."
    if alone := (has_words & ~is_compared).sum():
        summary += f" {counted(alone, 'text')} shared no word with another, and went to topic 1."
    return Topics(found, pa.table({"topic": pa.array(of_records, mask=~has_words)}), summary)


def _sample(texts: pa.Array, rows: Integers) -> Iterator[str]:
    length = 0
    for row in rows:
        yield (start := _composed(texts[row].as_py()[:_START_LENGTH]).lower())
        if (length := length + len(start)) >= _SAMPLE_LENGTH:
            return


def _counted(texts: Documents, reader: DocumentReader) -> tuple[native.Vocabulary, Csr]:
    found = TermCounter(reader, {}).count(texts, None, True)
    assert found.statistics.terms is not None
    return found.statistics.terms, found.counts.take(sp.csr_array, np.float32, False, None)


def _telling(inside: Floats, outside: Floats, ours: float, others: float) -> Integers:
    """Rank words by how many of a topic's texts have them, and how few of the other texts do."""
    share, rarity = inside.astype(float) / ours, (others + 1) / (outside.astype(float) + 0.5)
    lift = np.where((inside > 1) | (inside == inside.max()), share * rarity, 0)
    places = np.flatnonzero(lift >= min(lift.max(), _LEAST_LIFT))
    scores = share[places] * np.log(lift[places]) * np.log(rarity[places])
    return places[np.argsort(-scores, kind="stable")[:_CANDIDATES]]


def _terms(words: list[str], sample: list[str]) -> list[str]:
    """Show each word within the longest phrase that half of the texts with the word have.

    A phrase starts and ends with one of ``words``. It is spelled as in a text that has it.
    """
    has_pieces = any(map(_UNSPACED.match, words[:_TERMS]))
    settings = replace(_WORDS, ngram_range=(1, 16 if has_pieces else 4))
    vocabulary, counts = _counted(sample, DocumentReader(settings))
    rows, ends = counts.tocsc(), set(words)
    columns = np.flatnonzero(np.diff(rows.indptr) > 1).tolist()
    holders = {
        phrase: rows.indices[rows.indptr[column] : rows.indptr[column + 1]]
        for column, term in zip(columns, vocabulary.terms(columns), strict=True)
        for phrase in [tuple(term.split(" "))]
        if all(end in ends or _UNSPACED.match(end) for end in (phrase[0], phrase[-1]))
    }
    phrases = sorted(holders, key=lambda phrase: (-len(phrase), -len(holders[phrase])))
    terms, stems = list[str](), list[str]()
    for word in words:
        if len(terms) == _TERMS:
            break
        # One form of a word is enough.
        if any(word.startswith(stem) or stem.startswith(word) for stem in stems):
            continue
        least = max(len(holders.get((word,), ())) / 2, 3)
        common = (p for p in phrases if word in p and (len(p) == 1 or len(holders[p]) >= least))
        written = (
            (p, min((_as_written(p, sample[row]) for row in holders[p][:3]), key=len))
            for p in common
        )
        phrase, term = next(((p, t) for p, t in written if not _BREAK.search(t)), ((word,), word))
        stems += (part[:5] if len(part) > 2 else f"{part} " for part in phrase)
        terms.append(term)
    return list(dict.fromkeys(terms))


def _as_written(phrase: tuple[str, ...], text: str) -> str:
    """The phrase with what stands between its words, and with the rest of a word like "can't"."""
    spans = _WORDS.analyzer().word_spans(text)
    for at, (start, end) in enumerate(spans):
        run = spans[at : at + len(phrase)] if text[start:end] == phrase[0] else []
        if phrase == tuple(text[a:b] for a, b in run):
            end = run[-1][1]
            before, after = _BEFORE.search(text, max(start - 20, 0), start), _AFTER.match(text, end)
            start, end = before.start() if before else start, after.end() if after else end
            return " ".join(text[start:end].split())
    return " ".join(phrase)
