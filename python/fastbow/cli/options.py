"""The options that several verbs share, and what they stand for."""

import os
import re
from collections.abc import Callable
from typing import Any

import click

from fastbow.classifiers.presets import WEIGHTINGS
from fastbow.corpus.formats import READERS

Options = dict[str, Any]
Decorator = Callable[[Any], Any]

POSITIVE = click.IntRange(1)
SHARE = click.FloatRange(0, 1)

_READING = ("id", "format", "encoding", "delimiter", "skip_rows", "quotes", "skip_bad")


def together(*decorators: Decorator) -> Decorator:
    def decorate(verb: Any) -> Any:
        for decorator in reversed(decorators):
            verb = decorator(verb)
        return verb

    return decorate


def _use_threads(context: click.Context, _: object, threads: int | None) -> None:
    """Through the environment, so that the number is not saved with a model."""
    if threads is not None:
        os.environ["OMP_NUM_THREADS"] = str(threads)


class _Orders(click.ParamType):  # type: ignore[type-arg]
    name = "M-N"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[int, int]:
        match = re.fullmatch(r"([0-9]{1,4})(?:[-, ]([0-9]{1,4}))?", value)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            self.fail(f"{value!r} is not a length such as 1, or a range such as 1-2.", param, ctx)
        return int(match[1]), int(match[2] or match[1])


class _Frequency(click.ParamType):  # type: ignore[type-arg]
    name = "N"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        return (POSITIVE if value.isdecimal() else SHARE).convert(value, param, ctx)


data = click.argument("data", nargs=-1, required=True)
model_file = click.argument("model_path", metavar="MODEL")
label = click.option("--label", metavar="COL", help="The column of labels.")
id_column = click.option("--id", metavar="COL", help="A column to copy into the output.")
output = click.option(
    "-o",
    "--output",
    metavar="OUT",
    default="-",
    help="A .csv, .tsv, .jsonl or .parquet file to write. By default, CSV is printed.",
)
threads = click.option(
    "--threads",
    metavar="N",
    type=POSITIVE,
    callback=_use_threads,
    expose_value=False,
    help="The most threads to use. By default, all cores.",
)
reading = together(
    click.option("--text", metavar="COL", help="The column of texts, if it is not named text."),
    click.option(
        "--format",
        type=click.Choice(list(READERS), False),
        help="By default, it is told from the extension or the first lines.",
    ),
    click.option("--encoding", metavar="NAME", default="utf-8", help="Such as latin-1 or utf-16."),
    click.option("--delimiter", metavar="CHAR", help="What separates cells, or 'tab'."),
    click.option(
        "--skip-rows",
        metavar="N",
        type=click.IntRange(0),
        default=0,
        help="Lines above the header.",
    ),
    click.option("--no-header", is_flag=True, help="Columns go by number, from 1."),
    click.option("--quotes/--no-quotes", default=None, help="Whether quotes enclose cells."),
    click.option("--skip-bad", is_flag=True, help="Count bad records and go on without them."),
    threads,
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
max_terms = click.option(
    "--max-terms",
    metavar="N",
    type=POSITIVE,
    help="Stop if the vocabulary grows past this. By default, 25 million.",
)
analysis = together(
    click.option(
        "--analyzer",
        type=click.Choice(["word", "char", "char_wb"]),
        help="Words, characters, or characters within words.",
    ),
    click.option("--ngrams", type=_Orders(), help="The lengths of n-grams, such as 1 or 1-2."),
    click.option("--token-pattern", metavar="REGEX", help="What a word is."),
    click.option(
        "--tokenizer",
        type=click.Choice(["unicode"]),
        help="Keep marks in their words, and cut Chinese and Japanese into pairs.",
    ),
    click.option("--keep-case", is_flag=True, help="Do not lowercase."),
    click.option("--strip-accents", is_flag=True, help="Take accents off letters."),
    click.option("--stop-words", metavar="FILE", help="Words to leave out, or 'english'."),
    click.option("--stemmer", metavar="LANGUAGE", help="Such as english."),
    click.option("--lemmatizer", metavar="CODE", help="Such as en."),
    click.option("--negation", is_flag=True, help="Mark the words after not, never and the like."),
    click.option("--min-df", type=_Frequency(), help="The fewest texts, or share, to have a term."),
    click.option("--max-df", type=_Frequency(), help="The most texts, or share, to have a term."),
    click.option("--max-features", metavar="N", type=POSITIVE, help="Keep the commonest terms."),
    click.option(
        "--weighting",
        type=click.Choice(list(WEIGHTINGS)),
        help="What a term's count becomes.",
    ),
    click.option(
        "--hash",
        metavar="COLUMNS",
        type=click.IntRange(1, 2**31 - 1),
        help="Hash terms into so many columns, such as 1048576, and keep no vocabulary.",
    ),
)


def corpus_of(options: Options, paths: Any, label: Any = False) -> Any:
    from fastbow.corpus.reading import read

    keywords = {name: options.get(name) for name in _READING}
    return read(paths, options["text"], label, header=not options["no_header"], **keywords)  # type: ignore[arg-type]
