"""A `SimilarityIndex` of a corpus. Users give ids and values as text, and count records from 1."""

import json
import re
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow.analysis.frames import listed_names
from fastbow.corpus.cells import MIXED, as_strings, plain_column
from fastbow.corpus.formats.source import CorpusError, columns_named
from fastbow.corpus.loaded import LoadedCorpus
from fastbow.corpus.reading import Corpus, reopened, sources_of
from fastbow.errors import Parameter, ParameterWarning
from fastbow.similarity.filters import Condition
from fastbow.similarity.index import SimilarityIndex
from fastbow.similarity.indexed_texts import IndexedTexts
from fastbow.similarity.records import Id, plain_value, unused_name
from fastbow.sklearn_compat.fitted_state import state_of, swap_state

_NUMBER = re.compile(r"-?[0-9]{1,99}(\.[0-9]*)?")


def remembered_columns(index: SimilarityIndex) -> dict[str, tuple[str, ...]]:
    """The columns that the index was built from, by the option that would name them."""
    columns = {"text": index.text_columns, "id": state_of(index).id_column}
    return {role: tuple(map(str, listed_names(names))) for role, names in columns.items()}


def _with_columns_of(index: SimilarityIndex, corpus: Corpus, keep: tuple[str, ...]) -> Corpus:
    """The corpus with the index's columns in place of any that were not named."""
    sources = sources_of(corpus)
    unnamed = {
        role: names
        for role, names in remembered_columns(index).items()
        if names and getattr(sources[0].options, role) is None
        if not all(source.has_fixed_columns for source in sources)
    }
    options = {role: names if len(names) > 1 else names[0] for role, names in unnamed.items()}
    corpus = reopened(corpus, keep=keep or False, **options) if keep or options else corpus
    for source in sources_of(corpus):
        # Taking a remembered number for a place would read a first record as the header.
        for name in (name for names in unnamed.values() for name in names):
            if not columns_named(name, source.names):
                advice = " If it has no header, pass ", Parameter("header", False), "."
                raise CorpusError(source.no_column(name, source.names), *advice)
    return corpus


def update_index(
    index: SimilarityIndex, corpus: Corpus | None, metadata: Sequence[str], remove: Sequence[str]
) -> None:
    """Take out the records that ``remove`` names, and then add those of the corpus."""
    state: IndexedTexts = state_of(index)
    if remove and state.has_ids:
        index.remove(_as_ids(state, remove))
    elif remove:
        positions = {str(position + 1): position for position in state.live_ids.tolist()}
        for number in (number for number in remove if number not in positions):
            raise ValueError(f"The index has no record {number}.")
        index.remove([positions[number] for number in remove])
    if corpus is None:
        return
    # Added records get the columns that the index has, without those being named again.
    names = dict.fromkeys(map(str, [*state.columns, *(_column(state, n) for n in metadata)]))
    records = LoadedCorpus(_with_columns_of(index, corpus, tuple(names)))
    ids = None if records.ids is None else _distinct_ids(records)
    ids = _as_ids(state, ids) if ids and state.segments else ids
    index.add(records.texts, ids=ids, metadata=_metadata(records, list(names)))
    source = sources_of(records.corpus)[0]
    if not state.segments and source.options.text is not None:
        index.set_params(text_columns=list(dict.fromkeys(records.text_names)))
    if not state.segments and source.options.id is not None:
        id_column = source.names[source.places("id")[0]].strip()
        swap_state(index, state_of(index).replace(id_column=id_column))
    if ids is None and records.corpus.skipped:
        advice = "the index numbers only the records that it has. To name them, pass "
        warnings.warn(ParameterWarning(advice, Parameter("id", ...), "."), stacklevel=2)


def _distinct_ids(records: LoadedCorpus) -> list[Id]:
    firsts: dict[Id, int] = {}
    for number, key in zip(records.numbers.tolist(), records.ids.to_pylist(), strict=True):
        if key in ("", None):
            raise ValueError(f"Record {number:,} has no id.")
        if isinstance(key, list | dict):
            raise ValueError(f"The id of record {number:,} is not one value, but {key!r:.60}.")
        if firsts.setdefault(key, number) != number:
            raise ValueError(f"Records {firsts[key]:,} and {number:,} have the same id, {key!r}.")
    return list(firsts)


def _as_ids(state: IndexedTexts, given: Sequence[Id]) -> list[Id]:
    """A CSV holds only text while an index may have numbers, and the other way round."""
    if state.live_ids.dtype != object:
        return [int(key) if re.fullmatch("0|-?[1-9][0-9]*", str(key)) else key for key in given]
    known = {str(key): key for key in state.live_ids.tolist()}
    return [known.get(str(key), str(key)) for key in given]


def _metadata(records: LoadedCorpus, names: Sequence[str]) -> dict[str, object]:
    return {name: _with_tags(records.columns[records.column_name(name)]) for name in names}


def _with_tags(column: pa.ChunkedArray) -> object:
    """The plain column, in which a JSON array of plain values is a list."""
    is_fine = pa.types.is_timestamp(column.type) and column.type.unit == "ns"
    if is_fine and (column.cast(pa.int64()).drop_null().to_numpy() % 1000).any():
        # Python's own times have no nanoseconds.
        return as_strings(column)
    if column.type != MIXED:
        return plain_column(column)
    is_json = pc.equal(pc.struct_field(column, "kind"), "json").fill_null(False)
    cells = plain_column(pc.if_else(is_json, None, column)).to_pylist()
    texts = as_strings(column).filter(is_json).to_pylist()
    for row, text in zip(np.flatnonzero(is_json).tolist(), texts, strict=True):
        tags = json.loads(text) if text.startswith("[") else None
        is_flat = tags is not None and not any(isinstance(tag, list | dict) for tag in tags)
        cells[row] = tags if is_flat else text
    return cells


def _column(state: IndexedTexts, wanted: str) -> Hashable:
    """The index's column that a user's name stands for, as in a file. Any other name stays."""
    places = columns_named(wanted, list(map(str, state.columns)))
    return state.columns[places[0]] if places else wanted


@dataclass(frozen=True)
class Search:
    """What to find, and what to show of each match."""

    queries: Sequence[str]
    query_ids: pa.ChunkedArray | None
    top: int
    threshold: float | None
    #: A column, an operator and a value. Those with "=" for one column are alternatives.
    where: Sequence[tuple[str, str, str]]
    #: The columns to show. None shows all.
    keep: Sequence[str] | None
    shows_unmatched: bool


def read_queries(
    corpus: Corpus, id: str | None, usual_id: str | None
) -> tuple[list[str], pa.ChunkedArray | None]:
    """The texts of a corpus that keeps all its columns, and its ids if it has any."""
    records = LoadedCorpus(corpus, may_be_empty=True)
    usual = (n for n in ("id", "query_id", usual_id) if n and columns_named(n, [*records.columns]))
    name = id or next(usual, None)
    return records.texts.to_pylist(), records.columns[records.column_name(name)] if name else None


def search(index: SimilarityIndex, corpus: Corpus | None, wanted: Search) -> tuple[pa.Table, str]:
    """The matches of each query, and a sentence about the queries that have none.

    The index is first fitted on any corpus, and a match then shows its number, id and text.
    Otherwise a match shows its id or its number, and its metadata.
    """
    conditions = wanted.where
    if corpus is not None:
        filtered = [name for name, _, _ in conditions]
        keep = wanted.keep is None or (*wanted.keep, *filtered)
        records = LoadedCorpus(reopened(corpus, keep=keep) if filtered else corpus)
        conditions = [(records.column_name(name), sign, text) for name, sign, text in conditions]
        names = list(dict.fromkeys(name for name, _, _ in conditions))
        index.fit(records.texts, metadata=_metadata(records, names))
    state: IndexedTexts = state_of(index)

    def record_name(key: Any) -> str:
        if state.has_ids:
            return f"the record with the id {key!r}"
        return f"record {key + 1 if corpus is None else records.numbers[key]:,}"

    where = _filters(state, conditions, record_name) or None
    hits = index.search_table(wanted.queries, wanted.top, wanted.threshold, where=where)

    # Each match gets a row. A query with none may get a row of nulls.
    counts = np.bincount(hits["query"].to_numpy(), minlength=len(wanted.queries))
    owners = np.arange(len(counts)).repeat(np.maximum(counts, int(wanted.shows_unmatched)))
    is_match = counts[owners] > 0
    hits = hits.take(pa.array(is_match.cumsum() - 1, mask=~is_match))
    queries = pa.array(wanted.queries, pa.large_string()).take(owners)
    before = {"query": queries, "rank": hits["rank"], "score": hits["score"].cast(pa.float64())}
    after = {} if wanted.query_ids is None else {"query_id": wanted.query_ids.take(owners)}
    if corpus is None:
        own = {"id": hits["id"]} if state.has_ids else {"record": pc.add(hits["id"], 1)}
        columns, metadata = before | own, dict(zip(state.columns, hits.columns[4:], strict=True))
        state.require_columns(shown := dict.fromkeys(_column(state, n) for n in wanted.keep or ()))
        for name in shown or metadata:
            columns[unused_name(name, [*columns, *after])] = metadata[name]
        columns |= after
    else:
        kept = records.columns if wanted.keep is None else records.column_names(wanted.keep)
        columns = records.described(hits["id"].combine_chunks(), before, after, kept)
    missed = (counts == 0).sum()
    summary = f"Nothing was found for {missed:,} of {len(counts):,} queries."
    return pa.table(columns), summary if missed else ""


def _filters(
    state: IndexedTexts, typed: Sequence[tuple[str, str, str]], record_name: Callable[[Id], str]
) -> dict[Hashable, Condition]:
    """For each column, its bounds, and its values that are written as one of the given texts."""
    values: dict[Hashable, list[Hashable]] = {}
    bounds: dict[Hashable, list[tuple[str, str]]] = {}
    for column, sign, text in typed:
        state.require_columns([name := _column(state, column)])
        if sign != "=":
            bounds.setdefault(name, []).append((sign, text.strip()))
            continue
        items = (item for s in state.segments for item in s.batch.records.column(name).items[0])
        known = list(map(plain_value, items))
        found = [value for value in known if _is_written_as(value, text)]
        if not (found := found or [value for value in known if _is_same_number(value, text)]):
            warnings.warn(f"no record has {text!r} in {name!r}.", stacklevel=3)
        values.setdefault(name, []).extend(found)
    names = dict.fromkeys([*values, *bounds])
    return {name: Condition(values.get(name), bounds.get(name, ()), record_name) for name in names}


def _is_written_as(value: object, text: str) -> bool:
    if value is None or isinstance(value, bool):
        return text.lower() == ("" if value is None else str(value).lower())
    if isinstance(value, int | float):
        is_number = _NUMBER.fullmatch(text)
        return text == str(value) or bool(is_number and Decimal(text) == Decimal(str(value)))
    if re.match(r"[0-9]{4}-[0-9-]{5} ", text):
        return value in (text, text.replace(" ", "T").removesuffix("T00:00:00"))
    return value == text


def _is_same_number(cell: object, text: str) -> bool:
    """A CSV may have 9.0 or 9.00 for 9. Digits after a leading zero are a code, not a number."""
    pair = str(cell), text
    are_numbers = all(_NUMBER.fullmatch(each) and not re.match("-?0[0-9]", each) for each in pair)
    return are_numbers and Decimal(pair[0]) == Decimal(text)
