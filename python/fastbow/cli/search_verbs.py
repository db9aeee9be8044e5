"""The verbs that compare texts: search and dedupe."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import click

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import counted, main, shows_progress, tell
from fastbow.cli.options import Options


class _Records:
    """A whole corpus in memory, with its similarity index."""

    def __init__(self, given: Options) -> None:
        from fastbow.corpus import chunks, reading, writing

        self._output, self._corpus = given["output"], options.corpus_of(given, given["data"])
        writing.check_table_output(self._output, self._corpus)
        vectorizer = model_options.vectorizer_of(given)
        self._parts = list(reading.parts_of(self._corpus))
        self.texts = chunks.texts_of(self._parts)
        if not len(self.texts):
            raise ValueError(chunks.NO_RECORDS)
        self.index = fastbow.SimilarityIndex(vectorizer, progress=shows_progress()).fit(self.texts)

    def write(self, columns: dict[str, Any], rows: Sequence[int]) -> None:
        """Write ``columns``, followed by the number, any id and the text of each of ``rows``."""
        import numpy as np
        import pyarrow as pa

        from fastbow.corpus import writing

        places = pa.array(rows, pa.int64())
        numbers = np.flatnonzero(np.concatenate([part.is_kept for part in self._parts])) + 1
        columns = columns | {"record": numbers[places.to_numpy()]}
        if all(part.ids is not None for part in self._parts):
            name = writing.id_name(self._parts[0].source, [*columns, "text"])
            ids = [part.ids for part in self._parts]
            if len({column.type for column in ids}) > 1:
                ids = list(map(writing.as_strings, ids))
            columns[name] = pa.chunked_array(ids).take(places)
        table = pa.table(columns | {"text": self.texts.take(places)})
        slices = (table.slice(at, 4096) for at in range(0, max(len(table), 1), 4096))
        writing.write_tables(slices, self._output, self._corpus)


@main.command()
@options.data
@click.option("--query", metavar="TEXT", multiple=True, help="What to find. It may be repeated.")
@click.option("--queries", metavar="FILE", help="A file of them: one to a line, or a table.")
@options.count("--top", default=10, help="By default, 10.")
@options.number("--threshold", type=options.Number(0), help="The lowest score to show.")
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
    import numpy as np
    import pyarrow as pa

    if bool(query) == (queries is not None):
        raise click.UsageError("Give either --query or --queries.")
    if queries == "-" and "-" in given["data"]:
        raise click.UsageError("Standard input can be the data or the queries, not both.")
    texts = list(query) if queries is None else _queries(queries, given)
    records = _Records(given)
    indices, scores = records.index.search(texts, top, given["threshold"])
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
    try:
        corpus = options.corpus_of({"encoding": given["encoding"]}, path)
    except ValueError as error:
        try:
            if path == "-":
                raise
            corpus = options.corpus_of(given | {"id": None, "skip_bad": False}, path)
        except ValueError:
            # The error advises --text, but that flag would apply to the data too.
            cause, has_advice, _ = str(error).partition(" Choose one with --text")
            advice = " Name the column of the queries 'text'." if has_advice else ""
            raise ValueError(cause + advice) from error
    return list(corpus)


@main.command()
@options.data
@options.number(
    "--threshold",
    type=options.Number(0, 1, min_open=True),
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
    lengths = np.diff(records.index.vectorizer_.transform(records.texts).indptr)
    if count := int((lengths == 0).sum()):
        tell(
            f"Warning: {counted(count, 'record')} had no terms, and so matched nothing. "
            "For short texts or symbols, pass --analyzer char_wb."
        )
