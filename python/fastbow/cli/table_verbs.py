"""The verbs that link and clean tables: match and dedupe."""

import os
from typing import Any

import click

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import counted, main, shows_progress, tell


@main.command()
@click.argument("left")
@click.argument("right")
@click.option("--right-text", metavar="COL", help="RIGHT's column, if it is not named as LEFT's.")
@click.option("--by", metavar="COL", multiple=True, help="A column that must agree exactly.")
@options.count("--top", default=1, help="The most matches for a record. By default, 1.")
@options.number("--threshold", default=0.5, help="The lowest score to keep. By default, 0.5.")
@options.output
@options.reading
def match(left: str, right: str, by: tuple[str, ...], top: int, **given: Any) -> None:
    """Join two tables by the likeness of their names.

    Each record of LEFT gets the columns of its best match in RIGHT, and a score.

    \b
    Example:
      fastbow match orders.csv firms.csv --text customer --right-text name --by country
    """
    import pyarrow as pa

    from fastbow.corpus import writing
    from fastbow.corpus.tables import LoadedCorpus

    if left == right == "-":
        raise click.UsageError("Standard input can be LEFT or RIGHT, not both.")
    right_options = given | {"text": given["right_text"] or given["text"]}
    corpora = options.corpus_of(given, left), options.corpus_of(right_options, right)
    for corpus in corpora:
        writing.check_table_output(given["output"], corpus)
    tables, names, keys = [], [], list[str]()
    for records, text in zip(
        map(LoadedCorpus, corpora), (given["text"], right_options["text"]), strict=True
    ):
        own = [records.column_name(name) for name in by]
        keys = keys or own
        # Two files may spell a column's name differently, and hold its numbers as text.
        renamed = dict(zip(own, keys, strict=True))
        columns = {
            renamed.get(n, n): writing.as_strings(c) if n in own else c
            for n, c in records.columns.items()
        }
        tables.append(pa.table(columns))
        names.append(
            next(iter(columns)) if len(columns) == 1 else records.column_name(text or "text")
        )
    joined = fastbow.match(
        tables[0], tables[1], names[0], top, given["threshold"], right_on=names[1], by=keys
    )
    writing.write_table(joined, given["output"], corpora[0])
    if missed := joined.columns[-1].null_count:
        tell(f"Nothing was found for {missed:,} of {counted(len(tables[0]), 'record')}.")


@main.command()
@options.data
@options.number(
    "--threshold",
    type=options.Number(0, 1, min_open=True),
    default=0.9,
    help="The score from which two texts are duplicates. By default, 0.9.",
)
@options.choice("--method", ["cosine", "jaccard"], "By default, the cosine of tf-idf rows.")
@options.count("--shingle", help="For jaccard, the words in a shingle. By default, 3.")
@click.option("--chains", is_flag=True, help="Group records that any chain of duplicates joins.")
@click.option("--scores", is_flag=True, help="Add the record to keep, and the score with that.")
@click.option("--against", metavar="DATA", help="Find only the records that repeat one of these.")
@click.option("--unique", metavar="FILE", help="Also copy the input here, without its duplicates.")
@options.output
@options.id_column
@options.reading
@options.analysis
def dedupe(threshold: float, against: str | None, unique: str | None, **given: Any) -> None:
    """List the groups of records that are near-duplicates.

    \b
    Example:
      fastbow dedupe reviews.csv --threshold 0.95 --unique clean.csv
      fastbow dedupe test.jsonl --against train.jsonl --method jaccard --threshold 0.8
    """
    import numpy as np
    import pyarrow as pa

    from fastbow.corpus import tables, writing
    from fastbow.similarity.deduplication import find_duplicates, warn_of_long_chains

    vectorizer, output = _vectorizer(given), given["output"]
    if against is not None:
        model_options.refuse(given, ["chains"], "--against")
    corpus = options.corpus_of(given, given["data"])
    other = None if against is None else options.corpus_of(given | {"id": None}, against)
    writing.check_table_output(output, corpus)
    if unique is not None:
        tables.check_copy(corpus, unique)
        if os.path.realpath(unique) == os.path.realpath(output):
            raise click.UsageError("--unique and -o name the same file.")
    records, others = tables.LoadedCorpus(corpus), other and tables.LoadedCorpus(other)
    settings = {name: given[name] for name in ("chains", "shingle")}
    settings |= {"method": given["method"] or "cosine", "vectorizer": vectorizer, "n_jobs": None}
    kept, scores = find_duplicates(
        records.texts, others and others.texts, threshold, **settings, progress=shows_progress()
    )

    if others:
        rows = repeats = np.flatnonzero(kept >= 0)
        found = {"match": others.numbers[kept[rows]], "score": scores[rows]}
        columns = records.described(rows, list(found)) | found
        summary = f"Found {counted(len(rows), 'record')} that {against} has too."
    else:
        warn_of_long_chains(kept, scores, threshold, "Leave --chains out")
        repeats = np.flatnonzero(kept != np.arange(len(kept)))
        rows = np.flatnonzero(np.bincount(kept)[kept] > 1)
        rows = rows[np.argsort(kept[rows], kind="stable")]
        firsts, groups = np.unique(kept[rows], return_inverse=True)
        found = {"keep": records.numbers[kept[rows]], "score": scores[rows]}
        found = found if given["scores"] else {}
        sizes = f"{counted(len(rows), 'record')} in {counted(len(firsts), 'group')}"
        columns = {"group": groups + 1} | records.described(rows, ["group", *found]) | found
        summary = f"Found {sizes} of duplicates."
    if unique is not None:
        records.write_without(repeats, unique)
    writing.write_table(pa.table(columns), output, corpus)
    tell(summary)
    _warn_of_empty_rows(records.texts, vectorizer)


def _vectorizer(given: options.Options) -> Any:
    """None for Jaccard, which has no vectorizer."""
    if given["method"] == "jaccard":
        model_options.refuse(given, model_options.ANALYSIS, "--method jaccard")
        return None
    model_options.refuse(given, ["shingle"], "--method cosine")
    if given["weighting"] == "bm25":
        raise click.UsageError("--weighting bm25 ranks queries, and cannot find duplicates.")
    if (
        given["analyzer"] in (None, "word")
        and not given["tokenizer"]
        and not given["token_pattern"]
    ):
        from fastbow.analysis.unicode_words import every_word_pattern

        given = given | {"token_pattern": every_word_pattern()}
    return model_options.vectorizer_of(given)


def _warn_of_empty_rows(texts: Any, vectorizer: Any) -> None:
    import numpy as np

    from fastbow.analysis.unicode_words import every_word_pattern
    from fastbow.similarity.deduplication import fitted_rows

    vectorizer = vectorizer or fastbow.HashingVectorizer(token_pattern=every_word_pattern())
    rows = fitted_rows(vectorizer, texts)
    if count := len(texts) if rows is None else int((np.diff(rows.indptr) == 0).sum()):
        tell(
            f"Warning: {counted(count, 'record')} had no terms, and so matched nothing. "
            "For short texts or symbols, pass --analyzer char_wb."
        )
