"""The verbs that link and clean tables: match and dedupe."""

import os
from typing import Any

import click

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import counted, main, renaming, shows_progress, tell


@main.command()
@click.argument("left")
@click.argument("right")
@options.columns("--right-text", help="RIGHT's column, if it is not named as LEFT's.")
@click.option("--right-sheet", metavar="NAME", help="RIGHT's sheet, if it is a workbook.")
@click.option("--by", metavar="COL", multiple=True, help="A column that must agree exactly.")
@options.count("--top", default=1, help="The most matches for a record. By default, 1.")
@options.number("--threshold", default=0.5, help="The lowest score to keep. By default, 0.5.")
@options.output
@options.reading
def match(left: str, right: str, by: tuple[str, ...], top: int, **given: Any) -> None:
    """Join two tables by the likeness of their names.

    Each record of LEFT gets the columns of its best match in RIGHT, and a score. With --keep,
    only the compared columns and the named ones are written.

    \b
    Example:
      fastbow match orders.csv firms.csv --text customer --right-text name --by country
    """
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from fastbow.corpus import writing
    from fastbow.corpus.cells import as_strings
    from fastbow.corpus.formats.source import columns_named
    from fastbow.corpus.loaded import LoadedCorpus

    if left == right == "-":
        raise click.UsageError("Standard input can be LEFT or RIGHT, not both.")
    everything = given | {"keep_all": True, "keep": given["keep"] if given["keep_all"] else ()}
    corpora = options.corpus_of(everything, left), _other_corpus(everything, right, "right")
    # Making a writer refuses an output that would spoil that corpus.
    options.writer_of(given, corpora[1])
    writer = options.writer_of(given, corpora[0], copies_cells=True)
    ours, theirs = map(LoadedCorpus, corpora)
    for name in given["keep"]:
        if not columns_named(name, list(theirs.columns)):
            ours.column_name(name)

    def compared(side: Any) -> Any:
        """Keys are compared as text, since two files may hold one number in two ways."""
        keys = [as_strings(side.columns[side.column_name(name)]) for name in by]
        keys = [pc.if_else(pc.equal(key, ""), None, key) for key in keys]
        rows = np.arange(len(side.texts))
        return pa.table([side.texts, rows, *keys], ["text", "row", *(f"--by {n}" for n in by)])

    def shown(side: Any) -> list[str]:
        names, wanted = list(side.columns), [*side.text_names, *by, *given["keep"]]
        places = {at for name in wanted for at in columns_named(name, names)}
        return [names[at] for at in sorted(places)] if given["keep"] else names

    by = tuple(dict.fromkeys(by))
    keys = [f"--by {name}" for name in by]
    pairs = fastbow.match(
        compared(ours), compared(theirs), "text", top, given["threshold"], by=keys
    )
    columns = {name: ours.columns[name].take(pairs["row"]) for name in shown(ours)}
    for name in (n for n in shown(theirs) if n not in map(theirs.column_name, by)):
        column = theirs.columns[name].take(pairs["row_right"])
        while name.casefold() in (*map(str.casefold, columns), "score"):
            name = f"{name}_right"
        columns[name] = column
    writer.write(pa.table(writing.with_results(columns, {"score": pairs["score"]})))
    if missed := pairs["score"].null_count:
        tell(f"Nothing was found for {missed:,} of {counted(len(ours.texts), 'record')}.")


def _other_corpus(given: options.Options, path: str, side: str) -> Any:
    """The second file of a verb. Its text is in a column of its own, or as the first file's is."""
    own = given | {"id": None, "text": given[f"{side}_text"], "sheet": given[f"{side}_sheet"]}
    with renaming(text=f"{side}_text", sheet=f"{side}_sheet"):
        return options.corpus_of(own, path, remembered={"text": given["text"]})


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
@options.columns("--against-text", help="Their column, if it is not named as DATA's.")
@click.option("--against-sheet", metavar="NAME", help="Their sheet, if they are in a workbook.")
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

    from fastbow.corpus.loaded import LoadedCorpus, check_copy, copy_without
    from fastbow.similarity.deduplication import find_duplicates, warn_of_long_chains

    vectorizer, output = _vectorizer(given), given["output"]
    if against is not None:
        model_options.refuse(given, ["chains"], "--against")
    else:
        model_options.refuse(given, ["against_text", "against_sheet"], "dedupe without --against")
    corpus = options.corpus_of(given, given["data"])
    plain = given | {"keep": (), "keep_all": False}
    other = None if against is None else _other_corpus(plain, against, "against")
    writer = options.writer_of(given, corpus)
    if unique is not None:
        check_copy(corpus, unique)
        if os.path.realpath(unique) == os.path.realpath(output):
            raise click.UsageError("--unique and -o name the same file.")
    records, others = LoadedCorpus(corpus), other and LoadedCorpus(other)
    settings = {name: given[name] for name in ("chains", "shingle")}
    settings |= {"method": given["method"] or "cosine", "vectorizer": vectorizer, "n_jobs": None}
    kept, scores = find_duplicates(
        records.texts, others and others.texts, threshold, **settings, progress=shows_progress()
    )

    if others:
        rows = repeats = np.flatnonzero(kept >= 0)
        found = {"match": others.numbers[kept[rows]], "score": scores[rows]}
        columns = records.described(rows, {}, found, records.columns)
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
        columns = records.described(rows, {"group": groups + 1}, found, records.columns)
        summary = f"Found {sizes} of duplicates."
    if unique is not None:
        copy_without(records, repeats, unique)
    writer.write(pa.table(columns))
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
    from fastbow.similarity.inputs import fitted_rows

    vectorizer = vectorizer or fastbow.HashingVectorizer(token_pattern=every_word_pattern())
    rows = fitted_rows(vectorizer, texts)
    if count := len(texts) if rows is None else int((np.diff(rows.indptr) == 0).sum()):
        tell(
            f"Warning: {counted(count, 'record')} had no terms, and so matched nothing. "
            "For short texts or symbols, pass --analyzer char_wb."
        )
