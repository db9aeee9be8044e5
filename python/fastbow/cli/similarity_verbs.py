"""The verbs that compare texts: index, search, match, dedupe and topics."""

import os
import re
from contextlib import nullcontext
from typing import Any

import click
from click.core import ParameterSource

import fastbow
from fastbow.cli import model_options, options
from fastbow.cli.command import main, outputs, shows_progress, tell
from fastbow.cli.model_options import ANALYSIS, analysis, refuse
from fastbow.cli.options import Options
from fastbow.corpus.formats import FILE_OPTIONS
from fastbow.display import counted
from fastbow.storage.atomic import check_writable, locked, refuse_overwriting, replacing
from fastbow.storage.locations import canonical, parent

_READING = [name.replace("header", "no_header") for name in (*FILE_OPTIONS, "skip_bad")]
# Beside a saved index, an encoding and a sheet can only mean the file of queries.
_LAYOUT = [name for name in _READING if name not in ("encoding", "sheet")]


def _typed(given: Options) -> Options:
    """The options, with None for any that was not on the command line."""
    source, default = click.get_current_context().get_parameter_source, ParameterSource.DEFAULT
    return {n: None if source(n) is default else v or v is not None for n, v in given.items()}


@main.command()
@click.argument("data", nargs=-1)
@click.option("-o", "--output", metavar="FILE", required=True, help="The index to write or change.")
@click.option("--id", metavar="COL", help="The column of ids. By default, records go by number.")
@options.columns("--metadata", help="A column to filter by, and to show.")
@click.option("--add", is_flag=True, help="Add DATA to the index. A known id is replaced.")
@click.option("--remove", metavar="ID", multiple=True, help="Take this id out of the index.")
@options.reading
@analysis
def index(data: tuple[str, ...], output: str, remove: tuple[str, ...], **given: Any) -> None:
    """Build an index for search, or change one.

    --metadata and --remove may be repeated. The file changes all at once, or not at all.
    --add reads the columns that the index was built from, unless others are named.

    \b
    Example:
      fastbow index articles.csv --id id --metadata shelf --weighting bm25 -o articles.fastbow
      fastbow index new.csv --add --remove 17 -o articles.fastbow
    """
    if bool(data) != (given["add"] or not remove):
        raise click.UsageError("Give DATA to build an index, DATA and --add, or only --remove.")
    if output == "-":
        raise click.UsageError("-o needs the name of a file.")
    check_writable(output)
    if changes := given["add"] or remove:
        refuse(given, ANALYSIS, "--add or --remove")
    if not data:
        refuse(_typed(given), ("id", "metadata", *_READING), "--remove alone")
    from fastbow.jobs.searching import remembered_columns, update_index

    # Two changes at once would each start from the old file, and one would be lost.
    folder = parent(canonical(output))
    with locked(folder) if changes else nullcontext():
        built = _saved_index(output) if changes else _new_index(given)
        remembered = remembered_columns(built)
        corpus = options.corpus_of(given, data, remembered=remembered) if data else None
        update_index(built, corpus, given["metadata"], remove)
        fastbow.save(built, output)
    click.echo(f"The index has {counted(built.n_documents_, 'record')}.")


def _new_index(given: Options) -> "fastbow.SimilarityIndex":
    return fastbow.SimilarityIndex(model_options.comparing_vectorizer(given))


def _condition(typed: str) -> tuple[str, str, str]:
    name, *rest = re.split("([<>!]=|[<>=])", typed, maxsplit=1)
    if not rest or rest[0] == "!=":
        forms = "COL=VALUE, or a bound in quotes such as 'COL>=10', with >=, >, < or <="
        raise click.UsageError(f"--where takes {forms}, not {typed!r}.")
    return name, rest[0], rest[1]


def _saved_index(path: str) -> "fastbow.SimilarityIndex":
    if not isinstance(found := model_options.saved_model(path), fastbow.SimilarityIndex):
        raise ValueError(f"{path} holds a {type(found).__name__}, not an index.")
    return found


@main.command()
@options.data
@click.option("--query", metavar="TEXT", multiple=True, help="What to find. It may be repeated.")
@click.option("--queries", metavar="FILE", help="A file of them: one to a line, or a table.")
@options.second_input("query")
@click.option("--query-id", metavar="COL", help="Their column of ids, if it is not named id.")
@click.option("--unmatched", is_flag=True, help="Give a query that finds nothing an empty row.")
@click.option("--where", metavar="COL=VALUE", multiple=True, help="A filter, also by >=, >, <, <=.")
@options.count("--top", default=10, help="By default, 10.")
@options.number("--threshold", type=options.Number(0), help="The lowest score to show.")
@options.output
@options.id_column
@options.reading
@analysis
def search(query: tuple[str, ...], queries: str | None, top: int, **given: Any) -> None:
    """Find the records that are most like each query.

    DATA may also be a saved index. Scores are cosines of tf-idf rows, or with --weighting bm25
    those of a search engine.

    \b
    Example:
      fastbow search reviews.csv --query 'handle cracked' --top 3
      fastbow search articles.fastbow --queries questions.csv --where 'price>=10'
    """
    from fastbow.jobs import searching
    from fastbow.storage.container import is_model_file

    data, where = given["data"], list(map(_condition, given["where"]))
    if bool(query) == (queries is not None):
        raise click.UsageError("Give either --query or --queries.")
    if queries == "-" and "-" in data:
        raise click.UsageError("Standard input can be the data or the queries, not both.")
    is_saved = len(data) == 1 and is_model_file(data[0])
    if queries is None:
        refuse(given, [f"query_{name}" for name in ("id", *FILE_OPTIONS)], "--query")
        texts, ids = list(query), None
    else:
        whole = given | {"keep": (), "keep_all": True, "skip_bad": False}
        # With a saved index, the queries are the only file that these options can mean.
        whole |= {
            f"query_{n}": given[f"query_{n}"] or given[n] for n in ("encoding", "sheet") if is_saved
        }
        asked = options.second_corpus(whole, queries, "query", is_alike=False)
        texts, ids = searching.read_queries(asked, given["query_id"], given["id"])
    if is_saved:
        unread = _READING if queries is None else _LAYOUT
        refuse(_typed(given), (*ANALYSIS, "id", *unread), "a saved index")
        for output in outputs():
            refuse_overwriting(output, data, "the index")
    corpus = None if is_saved else options.corpus_of(given, data)
    writer = options.writer_of(given, fastbow.corpus.Corpus([]) if corpus is None else corpus)
    searched = _saved_index(data[0]) if is_saved else _new_index(given)
    keep = None if given["keep_all"] else given["keep"]
    wanted = searching.Search(texts, ids, top, given["threshold"], where, keep, given["unmatched"])
    table, summary = searching.search(
        searched.set_params(progress=shows_progress()), corpus, wanted
    )
    writer.write(table)
    tell(summary)


@main.command()
@click.argument("left")
@click.argument("right")
@options.second_input("right")
@click.option("--by", metavar="COL", multiple=True, help="A column that must agree exactly.")
@click.option("--one-to-one", is_flag=True, help="Use each record of RIGHT at most once.")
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
    from fastbow.jobs.linking import match_corpora

    if left == right == "-":
        raise click.UsageError("Standard input can be LEFT or RIGHT, not both.")
    whole = given | {"keep_all": True, "keep": given["keep"] if given["keep_all"] else ()}
    ours = options.corpus_of(whole, left)
    theirs = options.second_corpus(whole, right, "right", is_alike=True)
    # Making a writer refuses an output that would spoil that corpus.
    options.writer_of(given, theirs)
    writer = options.writer_of(given, ours, copies_cells=True)
    limits = top, given["threshold"], given["one_to_one"]
    table, summary = match_corpora(ours, theirs, by, given["keep"], limits)
    writer.write(table)
    tell(summary)


@main.command()
@options.data
@options.number(
    "--threshold",
    type=options.Number(0, 1, min_open=True),
    default=0.9,
    help="The score from which two texts are duplicates. By default, 0.9.",
)
@click.option("--by", metavar="COL", multiple=True, help="A column that must agree exactly.")
@click.option(
    "--strict/--no-strict",
    default=None,
    help="Whether numbers, symbols and the order of words must agree too.",
)
@options.choice("--method", ["cosine", "jaccard"], "By default, the cosine of tf-idf rows.")
@options.count("--shingle", help="For jaccard, the words in a shingle. By default, 3.")
@click.option("--chains", is_flag=True, help="Group records that any chain of duplicates joins.")
@click.option("--scores", is_flag=True, help="Add the record to keep, and the score with that.")
@click.option("--against", metavar="DATA", help="Find only the records that repeat one of these.")
@options.second_input("against")
@click.option("--unique", metavar="FILE", help="Also copy the input here, without its duplicates.")
@options.output
@options.id_column
@options.reading
@analysis
def dedupe(threshold: float, against: str | None, unique: str | None, **given: Any) -> None:
    """List the groups of records that are near-duplicates.

    \b
    Example:
      fastbow dedupe reviews.csv --threshold 0.95 --unique clean.csv
      fastbow dedupe test.jsonl --against train.jsonl --method jaccard --threshold 0.8
    """
    from fastbow.jobs.linking import dedupe_corpus
    from fastbow.similarity.deduplication import Likeness

    method = given["method"] or "cosine"
    refuse(given, ANALYSIS if method == "jaccard" else ["shingle"], f"--method {method}")
    if against is None:
        refuse(given, [f"against_{name}" for name in FILE_OPTIONS], "dedupe without --against")
    else:
        refuse(given, ["chains"], "--against")
    if given["weighting"] == "bm25":
        raise click.UsageError("--weighting bm25 ranks queries, and cannot find duplicates.")
    if unique is not None and canonical(unique) == canonical(given["output"]):
        raise click.UsageError("--unique and -o name the same file.")
    vectorizer, rules = (
        model_options.comparing_vectorizer(given),
        (given["chains"], given["strict"]),
    )
    likeness = Likeness(threshold, method, given["shingle"], vectorizer, *rules)
    corpus, plain = options.corpus_of(given, given["data"]), given | {"keep": (), "keep_all": False}
    other = (
        None if against is None else options.second_corpus(plain, against, "against", is_alike=True)
    )
    writer = options.writer_of(given, corpus)
    table, summary = dedupe_corpus(
        corpus,
        given["by"],
        likeness,
        other,
        unique,
        given["scores"],
        shows_progress(),
        not given["no_formula_guard"],
    )
    writer.write(table)
    tell(summary)


@main.command()
@options.data
@options.count("--topics", type=int, help="How many. By default, a number is chosen.")
@click.option("--html", metavar="FILE", help="Also write the topics as a page, with a chart.")
@options.optional_output
@options.id_column
@options.reading
def topics(data: tuple[str, ...], output: str | None, html: str | None, **given: Any) -> None:
    """Group texts that have no labels into topics.

    It prints each topic's size, telling words and typical texts. OUT gets each record's topic.

    \b
    Example:
      fastbow topics reviews.csv --topics 4 --keep-all -o grouped.csv
    """
    from fastbow.corpus.writing import check_path

    if output is None:
        refuse(given, ["id", "keep", "keep_all", "no_formula_guard"], "topics without -o")
    corpus = options.corpus_of(given, data)
    if html is not None:
        if canonical(html) in map(canonical, ["-", output or "-"]):
            raise click.UsageError("--html needs a file of its own.")
        check_path(html, corpus)
    guards = not given["no_formula_guard"]
    found = fastbow.corpus.topics(
        corpus, given["topics"], output, progress=shows_progress(), formula_guard=guards
    )
    if html is not None:
        from fastbow.cli.report import topics_page

        page = topics_page(found, f"Topics of {', '.join(map(os.path.basename, data))}")
        with replacing(html) as file:
            file.write(page.encode())
    click.echo(found, err=output == "-")
