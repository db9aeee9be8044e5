"""The verbs that compare texts: search and dedupe."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import click

import fastbow
from fastbow.cli import estimators, options
from fastbow.cli.options import Options
from fastbow.cli.terminal import counted, shows_progress, tell

_COSINE = click.FloatRange(0, 1, min_open=True)


class _Records:
    """A whole corpus in memory, indexed."""

    def __init__(self, given: Options) -> None:
        import numpy as np

        from fastbow.corpus import batches, reading, writing

        self._output, self._corpus = given["output"], options.corpus_of(given, given["data"])
        writing.check_table_output(self._output, self._corpus)
        vectorizer = estimators.vectorizer_of(given)
        self._parts = list(reading.parts_of(self._corpus))
        self._texts = batches.texts_of(self._parts)
        if not len(self._texts):
            raise ValueError(batches.NO_RECORDS)
        self._numbers = np.flatnonzero(np.concatenate([p.is_kept for p in self._parts])) + 1
        self.index = fastbow.SimilarityIndex(vectorizer, progress=shows_progress()).fit(self._texts)

    def count_without_terms(self) -> int:
        offsets = self.index.vectorizer_.transform(self._texts).indptr
        return int((offsets[1:] == offsets[:-1]).sum())

    def write(self, columns: dict[str, Any], rows: Sequence[int]) -> None:
        """The columns, and then which record each of ``rows`` is."""
        import pyarrow as pa

        from fastbow.corpus import writing

        places = pa.array(rows, pa.int64())
        columns = columns | {"record": self._numbers[places.to_numpy()]}
        if all(part.ids is not None for part in self._parts):
            name = writing.id_name(self._parts[0].source, [*columns, "text"])
            ids = [part.ids for part in self._parts]
            is_uniform = len({column.type for column in ids}) == 1
            ids = ids if is_uniform else [column.cast(pa.string()) for column in ids]
            columns[name] = pa.chunked_array(ids).take(places)
        table = pa.table(columns | {"text": self._texts.take(places)})
        slices = (table.slice(at, 4096) for at in range(0, max(len(table), 1), 4096))
        writing.write_tables(slices, self._output, self._corpus)


@click.command()
@options.data
@click.option(
    "--query", metavar="TEXT", multiple=True, help="What to look for. It may be repeated."
)
@click.option("--queries", metavar="FILE", help="A file of them: one to a line, or a table.")
@click.option("--top", metavar="N", type=options.POSITIVE, default=10, help="By default, 10.")
@click.option(
    "--threshold", metavar="X", type=click.FloatRange(0), help="The lowest score to show."
)
@options.output
@options.id_column
@options.reading
@options.analysis
def search(query: tuple[str, ...], queries: str | None, top: int, **given: Any) -> None:
    """Find the records that are most like each query.

    Scores are cosines of tf-idf rows, or with --weighting bm25 those of a search engine.

    \b
    Example:
      fastbow search reviews.csv --query 'handle cracked' --top 3
      fastbow search firms.csv --text name --queries names.txt --analyzer char_wb --top 1
    """
    if bool(query) == (queries is not None):
        raise click.UsageError("Give either --query or --queries.")
    if queries == "-" and "-" in given["data"]:
        raise click.UsageError("Standard input can be the data or the queries, not both.")
    texts = list(query) if queries is None else _queries(queries, given)
    records = _Records(given)
    indices, scores = records.index.search(texts, top, given["threshold"])

    import numpy as np
    import pyarrow as pa

    counts = [len(found) for found in indices]
    columns = {
        "query": pa.array(texts, pa.large_string()).take(np.arange(len(texts)).repeat(counts)),
        "rank": np.fromiter(chain.from_iterable(range(1, n + 1) for n in counts), int),
        "score": np.concatenate([np.zeros(0), *scores]),
    }
    records.write(columns, list(chain.from_iterable(indices)))
    if 0 in counts:
        tell(f"Nothing was found for {counts.count(0):,} of {len(texts):,} queries.")


def _queries(path: str, given: Options) -> list[str]:
    """The options for reading the data apply only if the file cannot be read without them."""
    from fastbow.corpus.writing import check_output

    try:
        corpus = fastbow.corpus.read(path, label=False, encoding=given["encoding"])
    except ValueError as error:
        try:
            if path == "-":
                raise
            corpus = options.corpus_of(given | {"id": None, "skip_bad": False}, path)
        except ValueError:
            # Its advice is about flags, which would apply to the data too.
            cause, has_advice, _ = str(error).partition(" Choose one with --text")
            advice = " Name the column of the queries 'text'." if has_advice else ""
            raise ValueError(cause + advice) from error
    check_output(given["output"], corpus)
    return list(corpus)


@click.command()
@options.data
@click.option(
    "--threshold",
    metavar="X",
    type=_COSINE,
    default=0.9,
    help="The cosine from which two texts are duplicates. By default, 0.9.",
)
@options.output
@options.id_column
@options.reading
@options.analysis
def dedupe(threshold: float, **given: Any) -> None:
    """List the groups of records that are near-duplicates.

    \b
    Example:
      fastbow dedupe reviews.csv --threshold 0.95
    """
    import numpy as np

    if given["weighting"] == "bm25":
        raise click.UsageError("--weighting bm25 ranks queries, and cannot find duplicates.")
    records = _Records(given)
    groups = records.index.duplicates(threshold)
    rows = list(chain.from_iterable(groups))
    numbers = np.arange(1, len(groups) + 1).repeat([len(group) for group in groups])
    records.write({"group": numbers}, rows)
    tell(f"Found {counted(len(rows), 'record')} in {counted(len(groups), 'group')} of duplicates.")
    if count := records.count_without_terms():
        tell(
            f"Warning: {counted(count, 'record')} had no terms, and so matched nothing. "
            "For short texts or symbols, pass --analyzer char_wb."
        )


VERBS = (search, dedupe)
