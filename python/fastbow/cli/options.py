"""The options that several verbs share, and what they stand for."""

import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import click

from fastbow.cli.command import outputs
from fastbow.corpus.formats import FILE_OPTIONS, LAYOUT_OPTIONS, READERS

if TYPE_CHECKING:
    from fastbow.corpus.reading import Corpus
    from fastbow.corpus.writing import TableWriter

Options = dict[str, Any]
Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Number(click.FloatRange):
    """Click's own range lets NaN through, and infinity too if it has no upper end."""

    def convert(
        self, value: float, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{number} is not a finite number.", param, ctx)
        return number


POSITIVE = click.IntRange(1)
SHARE = Number(0, 1)
ABOVE_ZERO = Number(0, min_open=True)
_READING = (
    *("id", "format", "encoding", "delimiter", "skip_rows", "quotes", "skip_bad"),
    *("label_separator", "sheet", "backslash_escapes", "numeric_labels"),
)


def together(*decorators: Decorator) -> Decorator:
    return lambda verb: reduce(lambda inner, outer: outer(inner), reversed(decorators), verb)


def _use_threads(context: click.Context, _: object, threads: int | None) -> None:
    """The limit goes into the environment, because ``n_jobs`` would be saved with a model."""
    if threads is not None:
        os.environ["OMP_NUM_THREADS"] = str(threads)


def _use_temp_dir(context: click.Context, _: object, folder: str | None) -> str | None:
    """Copies of standard input go there too."""
    if folder is not None:
        context.call_on_close(partial(setattr, tempfile, "tempdir", tempfile.tempdir))
        tempfile.tempdir = os.path.abspath(folder)
    return folder


count = partial(click.option, metavar="N", type=POSITIVE)
columns = partial(click.option, metavar="COL", multiple=True)
number = partial(click.option, metavar="X", type=SHARE)


def choice(flag: str, values: Iterable[str], help: str, *, any_case: bool = False) -> Decorator:
    return click.option(flag, type=click.Choice(list(values), not any_case), help=help)


data = click.argument("data", nargs=-1, required=True)
model_file = click.argument("model_path", metavar="MODEL")
label = together(
    columns("--label", help="The column of labels. Repeat it for several columns of 0 and 1."),
    click.option("--label-separator", metavar="SEPARATOR", help="Between a cell's labels."),
)
numeric_labels = click.option(
    "--numeric-labels", is_flag=True, help="Each number is a class, however many there are."
)
id_column = click.option("--id", metavar="COL", help="A column to copy into the output.")
id_of_mistakes = click.option("--id", metavar="COL", help="A column by which to name mistakes.")
_OUTPUT = "A .csv, .tsv, .xlsx, .json(l) or .parquet file to write."
_output = partial(click.option, "-o", "--output", metavar="OUT")
_copying = together(
    columns("--keep", help="A column to copy as it is. It may be repeated."),
    click.option("--keep-all", is_flag=True, help="Copy every column."),
    click.option("--no-formula-guard", is_flag=True, help="In CSV, put no ' before =, +, - or @."),
)
output = together(_output(default="-", help=f"{_OUTPUT} By default, CSV is printed."), _copying)
optional_output = together(_output(help=_OUTPUT), _copying)
temp_dir = click.option(
    "--temp-dir",
    type=click.Path(exists=True, file_okay=False, writable=True),
    metavar="DIR",
    callback=_use_temp_dir,
    help="Where to keep the counts between passes.",
)
threads = count(
    "--threads",
    callback=_use_threads,
    expose_value=False,
    help="The most threads to use. By default, all cores.",
)
reading = together(
    columns("--text", help="The column of texts, if not named text. Several are read as one."),
    click.option("--sheet", metavar="SHEET", help="A workbook's sheet, by name or number."),
    choice("--format", READERS, "By default, the extension or first lines tell.", any_case=True),
    click.option("--encoding", metavar="NAME", default="utf-8", help="Such as latin-1 or utf-16."),
    click.option("--delimiter", metavar="CHAR", help="What separates cells, or 'tab'."),
    count("--skip-rows", type=click.IntRange(0), default=0, help="Lines above the header."),
    click.option("--no-header", is_flag=True, help="Columns go by number, from 1."),
    click.option("--quotes/--no-quotes", default=None, help="Whether quotes enclose cells."),
    click.option("--backslash-escapes", is_flag=True, help='A quote in a cell is written \\".'),
    click.option("--skip-bad", is_flag=True, help="Count bad records and go on without them."),
    threads,
)
min_confidence = number("--min-confidence", help="Below this score, give no label.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
max_terms = count("--max-terms", help="Stop if there are more terms. By default, 25 million.")


def corpus_of(
    options: Options,
    paths: str | Iterable[str],
    *,
    has_labels: bool = False,
    remembered: Options | None = None,
    prefix: str = "",
) -> "Corpus":
    """Open a corpus as the options say, unless the verb would write over one of its files.

    ``remembered`` has a model's columns, which are the default.
    """
    from fastbow.corpus.formats import source
    from fastbow.corpus.reading import opened
    from fastbow.corpus.writing import check_output

    keywords = {name: options[name] for name in _READING if name in options}
    keywords |= {"text": options.get("text") or None, "header": not options.get("no_header")}
    keywords["label"] = (options["label"] or None) if has_labels else False
    keywords["keep"] = bool(options.get("keep_all")) or options.get("keep", ())
    if remembered:
        keywords |= {f"remembered_{name}": remembered.get(name, ()) for name in ("text", "label")}
        if has_labels and len(options["label"]) < 2 and keywords["label_separator"] is None:
            keywords["label_separator"] = remembered.get("label_separator")
    if options.get("keep_all") and options.get("keep"):
        raise click.UsageError("--keep does not go with --keep-all.")
    corpus = opened(paths, source.Options(**keywords), prefix)
    for output in outputs():
        check_output(output, corpus)
    return corpus


def second_input(side: str) -> Decorator:
    """The options of a verb's second file, such as --right-encoding."""

    def twin(name: str, **settings: Any) -> Decorator:
        flags = f"--{side}-{name}" + f"/--no-{side}-{name}" * ("default" in settings)
        return click.option(flags, help=f"As --{name.replace('header', 'no-header')}.", **settings)

    return together(
        columns(f"--{side}-text", help="The second file's column, if it has another name."),
        twin("sheet", metavar="SHEET"),
        twin("encoding", metavar="NAME"),
        twin("format", metavar="FORMAT", type=click.Choice(list(READERS), False)),
        twin("delimiter", metavar="CHAR"),
        twin("skip-rows", metavar="N", type=click.IntRange(0)),
        *(twin(name, default=None) for name in ("header", "quotes", "backslash-escapes")),
    )


def second_corpus(options: Options, path: str, side: str, *, is_alike: bool) -> "Corpus":
    """Open a verb's second file by its own options or, failing that, laid out as the first is.

    If it ``is_alike``, its texts are in the first file's columns unless it has others.
    """
    own = {n: v for n in FILE_OPTIONS if (v := options[f"{side}_{n}"]) not in (None, ())}
    if "header" in own:
        own["no_header"] = not own.pop("header")
    shared = {name: options[name] for name in ("keep", "keep_all", "skip_bad")}
    layout = {
        name: options[name] for name in (*LAYOUT_OPTIONS, "no_header", "text") if name in options
    }
    opening = partial(corpus_of, paths=path, prefix=f"{side}_")
    texts = options[f"{side}_text"] or (options["text"] if is_alike else ["text"])
    # Columns that go by number say nothing of whether a file has a header.
    if options["no_header"] and "no_header" not in own and all(map(str.isdecimal, texts)):
        return opening(shared | layout | own)
    try:
        return opening(shared | own, remembered={"text": options["text"]} if is_alike else None)
    except ValueError:
        if path != "-":
            with suppress(ValueError):
                return opening(shared | layout | own)
        raise


def writer_of(options: Options, corpus: "Corpus", *, copies_cells: bool = False) -> "TableWriter":
    from fastbow.corpus.writing import TableWriter

    copies_cells = copies_cells or bool(options["keep"] or options["keep_all"])
    guards = not options["no_formula_guard"]
    return TableWriter(options["output"], corpus, guards_formulas=guards, copies_cells=copies_cells)


def names_a_cluster(arguments: Iterable[str]) -> bool:
    return any(argument.startswith("--scheduler") for argument in arguments)


@contextmanager
def client_of(scheduler: str | None) -> Iterator[Any]:
    """Connect to the Dask cluster that --scheduler names, if it names one."""
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError as error:
        raise ImportError(
            '--scheduler needs the "dask" extra: pip install ".[dask]" in a clone of fastbow.'
        ) from error
    dask: Any = distributed
    with dask.Client(scheduler, timeout=10) as client:
        if not client.nthreads():
            click.echo("Waiting for a worker to join the cluster.", err=True)
        try:
            yield client
        except dask.KilledWorker as error:
            raise ValueError(f"Workers kept dying, perhaps for lack of memory. {error}") from error
