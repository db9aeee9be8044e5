"""The command that holds the verbs: the checks that they all get, and how it reports."""

import errno
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import click

from fastbow.acceleration.program import run_program
from fastbow.display import printable
from fastbow.errors import NamesParameters, Parameter, message_of, spelled
from fastbow.storage.atomic import refuse_overwriting
from fastbow.storage.locations import located

# An option with such a metavar names a column or a file, so dropping a value would lose data.
_NAMES_DATA = ("COL", "DATA", "FILE", "SHEET", "SEPARATOR")
# The arguments and options that may be URLs. A verb gets them with their secrets out of sight.
_PATHS = {"data", "left", "right", "against", "queries", "model_path", "vectorizer", "stop_words"}
_PATHS |= {"output", "html", "unique", "copies"}
# The library's parameters whose flags have other names.
_FLAG_NAMES = {
    "accuracy": "target_accuracy",
    "megabytes": "max_size",
    "client": "scheduler",
    "HashingVectorizer": "hash",
    "classifier": "model",
    "n_jobs": "threads",
    "n_neighbors": "neighbors",
    "ngram_range": "ngrams",
    "ids": "id",
}
_HELP = {"help_option_names": ["-h", "--help"]}


class _Verb(click.Command):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        """Click keeps only the last value of a repeated option, so a first pass collects all."""
        options = [p for p in self.params if isinstance(p, click.Option) and not p.is_flag]
        twins: list[click.Parameter] = [
            click.Option([*p.opts, str(p.name)], multiple=True) for p in options
        ]
        given = click.Command(None, params=twins, add_help_option=False).make_context(
            None, list(arguments), ignore_unknown_options=True, resilient_parsing=True
        )
        for option in options:
            if not option.multiple and len(set(values := given.params[option.name] or ())) > 1:
                fault = f"{option.opts[-1]} takes one value, but got {list(values)}."
                if option.metavar in _NAMES_DATA or option.name in ("output", "label"):
                    raise click.UsageError(fault, context)
                tell(f"Warning: {fault} The last is used.")
        return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> object:
        """Protect the inputs that are not a corpus. `options.corpus_of` protects those."""
        given = context.params
        for name in _PATHS.intersection(given):
            if paths := given[name]:
                given[name] = located(paths) if isinstance(paths, str) else (*map(located, paths),)
        stop_words = given.get("stop_words")
        files = [given.get("vectorizer"), None if stop_words == "english" else stop_words]
        if self.name == "explain" and given["text"] == "-":
            if sys.stdin is None:
                raise ValueError("Standard input is closed.")
            files.append(sys.stdin)
        if sys.stdout is None and given.get("output", "-") == "-":
            raise ValueError("Standard output is closed.")
        for output in outputs():
            refuse_overwriting(output, [given.get("model_path")], "the model")
            refuse_overwriting(output, files)
        with _plain_errors(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {with_flags(message)}")
            return super().invoke(context)


def with_flags(message: BaseException | str) -> str:
    """The text of an error or a warning, with its parameters spelled as the verb's flags."""
    return message if isinstance(message, str) else spelled(message_of(message), _as_flag)


def _as_flag(parameter: Parameter) -> str:
    """A parameter keeps Python's spelling if the running verb has no flag for it."""
    name, value = _FLAG_NAMES.get(parameter.name, parameter.name), parameter.value
    dashes = "--no-" if value is False else "-" if len(name) == 1 else "--"
    flag = dashes + name.replace("_", "-")
    context = click.get_current_context(silent=True)
    if not context or not any(flag in p.opts + p.secondary_opts for p in context.command.params):
        return str(parameter)
    value = "-".join(map(str, value)) if isinstance(value, tuple) else value
    is_bare = value is None or value is ... or isinstance(value, bool)
    return flag if is_bare else f"{flag} {shlex.quote(str(value))}"


def outputs() -> list[TextIO | str | None]:
    """Return standard output, and the paths that the running verb will write."""
    given = click.get_current_context().params
    output = None if given.get("output") == "-" else given.get("output")
    return [sys.stdout, given.get("html"), given.get("unique"), given.get("copies"), output]


class _Verbs(click.Group):
    command_class = _Verb

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        with _plain_errors():
            return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> object:
        with _plain_errors():
            return super().invoke(context)


@click.group(cls=_Verbs, context_settings=_HELP)
@click.version_option(package_name="fastbow")
def main() -> None:
    """Bag-of-words text tools with a Rust core.

    DATA is files, globs or folders of CSV, TSV, Excel, JSON, Parquet or plain text, here or at a
    URL such as s3://bucket/key, or - for standard input.

    \b
    Example:
      fastbow train reviews.csv -o reviews.fastbow
      fastbow predict reviews.fastbow new-reviews.csv
    """


@main.command()
def demo() -> None:
    """Race scikit-learn and pure Python on real text.

    \b
    Example:
      fastbow demo
    """
    from fastbow.cli import demo

    demo.run()


# A plain command, so that the program's errors and warnings reach the user as they are.
@main.command(cls=click.Command, context_settings={"allow_interspersed_args": False, **_HELP})
@click.option("--report", is_flag=True, help="At the end, show where the time went.")
@click.option("-m", "is_module", is_flag=True, help="PROGRAM is a module, as for python -m.")
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(program: str, arguments: tuple[str, ...], *, report: bool, is_module: bool) -> None:
    """Run a Python program with scikit-learn and NLTK accelerated.

    Everything after PROGRAM is passed on to it, and its exit status is the command's.

    \b
    Example:
      fastbow run --report train.py --folds 5
      fastbow run -m my_package.train
    """
    if not is_module and not os.path.isfile(program):
        raise click.UsageError(f"There is no file {program}. For a module, put -m before its name.")
    run_program(program, arguments, is_module=is_module, report=report)


class _Misuse(click.ClickException):
    exit_code = 2


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn the errors that a user can cause into one line, with no traceback."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = f"\nSee '{error.ctx.command_path} --help'." if error.ctx else ""
        # Click quotes the arguments that it cannot place.
        message = re.sub(
            r"[\w:]+://\S*[^\s'\"),.\]]", lambda url: located(url[0]), error.format_message()
        )
        raise _Misuse(_one_line(message) + hint) from None
    except OSError as error:
        # Click ends quietly on a closed pipe.
        if error.errno == errno.EPIPE:
            raise
        place = f"{error.filename}: " if error.filename else ""
        cause = f"{place}{error.strerror}." if error.strerror else with_flags(error)
        raise click.ClickException(_one_line(cause)) from error
    except MemoryError as error:
        hint = "Try shorter --ngrams, or --hash."
        raise click.ClickException(f"There is not enough memory. {hint}") from error
    except (NamesParameters, ValueError, ImportError, OverflowError) as error:
        raise click.ClickException(_one_line(with_flags(error))) from error


def _one_line(message: object) -> str:
    return printable(str(message).strip().replace("\n", " "), 1200)


def tell(message: str) -> None:
    if message:
        click.echo(_one_line(message), err=True)


def shows_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
