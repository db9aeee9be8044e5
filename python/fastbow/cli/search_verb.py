"""The verb that searches data or a saved index."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import click

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import main, outputs, renaming, shows_progress, tell
from fastbow.cli.index_verb import indexed_texts, metadata_name, saved_index
from fastbow.cli.options import Options


@main.command()
@options.data
@click.option("--query", metavar="TEXT", multiple=True, help="What to find. It may be repeated.")
@click.option("--queries", metavar="FILE", help="A file of them: one to a line, or a table.")
@options.columns("--query-text", help="Their column, if it is not named text.")
@click.option("--query-sheet", metavar="NAME", help="Their sheet, if they are in a workbook.")
@click.option("--query-id", metavar="COL", help="Their column of ids, if it is not named id.")
@click.option("--unmatched", is_flag=True, help="Give a query that finds nothing an empty row.")
@click.option("--where", metavar="COL=VALUE", multiple=True, help="Search only such records.")
@options.count("--top", default=10, help="By default, 10.")
@options.number("--threshold", type=options.Number(0), help="The lowest score to show.")
@options.output
@options.id_column
@options.reading
@options.analysis
def search(query: tuple[str, ...], queries: str | None, top: int, **given: Any) -> None:
    """Find the records that are most like each query.

    DATA may also be a saved index. Scores are cosines of tf-idf rows, or with --weighting bm25
    those of a search engine.

    \b
    Example:
      fastbow search reviews.csv --query 'handle cracked' --top 3
      fastbow search articles.fastbow --queries questions.csv --where shelf=3
    """
    import numpy as np
    import pyarrow as pa

    if bool(query) == (queries is not None):
        raise click.UsageError("Give either --query or --queries.")
    if queries == "-" and "-" in given["data"]:
        raise click.UsageError("Standard input can be the data or the queries, not both.")
    if queries is None:
        model_options.refuse(given, ["query_id", "query_text", "query_sheet"], "--query")
    wanted = _filters(given["where"])
    texts, query_ids = (list(query), None) if queries is None else _queries(queries, given)
    searched = _SavedIndex(given) if _is_saved(given["data"]) else _IndexedData(given, list(wanted))
    where: dict[Any, list[Any]] = {}
    for typed, values in wanted.items():
        name = metadata_name(searched.index, typed)
        where.setdefault(name, []).extend(_as_values(searched.index, name, values))
    found, scores = searched.index.search(texts, top, given["threshold"], where=where or None)

    counts = np.array([len(each) for each in found], int)
    heights = np.maximum(counts, int(given["unmatched"]))
    owners = np.arange(len(texts)).repeat(heights)
    is_match = counts[owners] > 0
    places = pa.array(is_match.cumsum() - 1, mask=~is_match)
    ranks = np.concatenate([np.zeros(0, int), *(np.arange(n) + 1 for n in counts)])
    before = {
        "query": pa.array(texts, pa.large_string()).take(owners),
        "rank": pa.array(ranks).take(places),
        "score": pa.array(np.concatenate([np.zeros(0), *scores])).take(places),
    }
    after = {} if query_ids is None else {"query_id": query_ids.take(owners)}
    ids = [each for ids in found for each in ids.tolist()]
    searched.writer.write(pa.table(searched.columns(ids, places, before, after)))
    if missed := int((counts == 0).sum()):
        tell(f"Nothing was found for {missed:,} of {len(texts):,} queries.")


def _is_saved(paths: Sequence[str]) -> bool:
    from fastbow.storage.container import is_model_file

    return len(paths) == 1 and is_model_file(paths[0])


class _IndexedData:
    """Files that are indexed for one run. A match shows its number, any id, and its text."""

    def __init__(self, given: Options, filtered: list[str]) -> None:
        from fastbow.corpus.cells import plain_column
        from fastbow.corpus.loaded import LoadedCorpus

        wanted = given["keep"] if given["keep_all"] else (*given["keep"], *filtered)
        corpus = options.corpus_of(given | {"keep": wanted}, given["data"])
        self.writer = options.writer_of(given, corpus)
        vectorizer = model_options.vectorizer_of(given)
        self._records = records = LoadedCorpus(corpus)
        self._kept = (
            records.columns if given["keep_all"] else map(records.column_name, given["keep"])
        )
        metadata = {n: plain_column(records.columns[records.column_name(n)]) for n in filtered}
        self.index = fastbow.SimilarityIndex(vectorizer, progress=shows_progress())
        self.index.fit(records.texts, metadata=metadata)

    def columns(self, ids: list[Any], places: Any, before: Options, after: Options) -> Options:
        import pyarrow as pa

        rows = pa.array(ids, pa.int64()).take(places)
        return self._records.described(rows, before, after, self._kept)


class _SavedIndex:
    """A match shows its id or its number, and its metadata."""

    def __init__(self, given: Options) -> None:
        from fastbow.storage.atomic import refuse_overwriting

        (path,) = given["data"]
        model_options.refuse(given, (*model_options.ANALYSIS, "id"), "a saved index")
        for output in outputs():
            refuse_overwriting(output, [path], "the index")
        self.writer = options.writer_of(given, fastbow.corpus.Corpus([]))
        self.index = saved_index(path).set_params(progress=shows_progress())
        kept = dict.fromkeys(metadata_name(self.index, name) for name in given["keep"])
        indexed_texts(self.index).require_columns(kept)
        self._kept = kept or indexed_texts(self.index).columns

    def columns(self, ids: list[Any], places: Any, before: Options, after: Options) -> Options:
        from fastbow.corpus.cells import as_column

        state = indexed_texts(self.index)
        records, has_ids = state.segments[0].batch.records, state.next_position is None
        rows = [records.rows[each] for each in ids] if has_ids or state.columns else []
        own = {"id": ids} if has_ids else {"record": [position + 1 for position in ids]}
        for name in self._kept:
            column, shown = records.column(name), str(name)
            while shown in (*before, *after, *own):
                shown = f"{shown}_metadata"
            own[shown] = [column.values[code] for code in column.codes[rows].tolist()]
        return before | {name: as_column(cells).take(places) for name, cells in own.items()} | after


def _filters(flags: Sequence[str]) -> dict[str, list[str]]:
    """Several values for one column are alternatives."""
    wanted: dict[str, list[str]] = {}
    for flag in flags:
        name, has_value, value = flag.partition("=")
        if not has_value:
            raise click.UsageError(f"--where takes COL=VALUE, not {flag!r}.")
        wanted.setdefault(name, []).append(value)
    return wanted


def _as_values(index: Any, name: str, texts: list[str]) -> list[Any]:
    """The values of a column of metadata that are written as one of ``texts``."""
    indexed_texts(index).require_columns({name: None})
    values, found = indexed_texts(index).segments[0].batch.records.column(name).values, []
    for text in texts:
        if not (same := [value for value in values if _is_written_as(value, text)]):
            tell(f"Warning: no record has {text!r} in {name!r}.")
        found += same
    return found


def _is_written_as(value: Any, text: str) -> bool:
    if value is None or isinstance(value, bool):
        return text.lower() == ("" if value is None else str(value).lower())
    if isinstance(value, int | float):
        is_number = re.fullmatch(r"-?[0-9]{1,99}(\.[0-9]*)?", text)
        return text == str(value) or bool(is_number and Decimal(text) == Decimal(str(value)))
    is_time = re.match(r"[0-9]{4}-[0-9-]{5} ", text)
    return value == text or bool(
        is_time and value == text.replace(" ", "T").removesuffix("T00:00:00")
    )


def _queries(path: str, given: Options) -> tuple[list[str], Any]:
    """Their texts and any ids. The data's options apply only if the file cannot be read without."""
    from fastbow.corpus.formats.source import columns_named
    from fastbow.corpus.loaded import LoadedCorpus

    own = {"text": given["query_text"], "sheet": given["query_sheet"], "keep_all": True}
    with renaming(text="query_text", sheet="query_sheet"):
        try:
            corpus = options.corpus_of({"encoding": given["encoding"]} | own, path)
        except ValueError as error:
            if path == "-":
                raise
            own |= {"text": own["text"] or given["text"], "id": None, "skip_bad": False, "keep": ()}
            try:
                corpus = options.corpus_of(given | own, path)
            except ValueError:
                raise error from None
    records, name = LoadedCorpus(corpus, may_be_empty=True), given["query_id"]
    if name is None:
        usual = (each for each in ("id", "query_id", given["id"]) if each)
        name = next((each for each in usual if columns_named(each, list(records.columns))), None)
    return records.texts.to_pylist(), records.columns[records.column_name(name)] if name else None
