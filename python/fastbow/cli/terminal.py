"""How the command speaks: results on standard output, and a line or two for anything else."""

import errno
import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from fastbow.display import printable


class Verbs(click.Group):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        with _plain_errors():
            return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with _plain_errors(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            return super().invoke(context)


class _Misuse(click.ClickException):
    exit_code = 2


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = f"\nSee '{error.ctx.command_path} --help'." if error.ctx else ""
        raise _Misuse(_one_line(error.format_message()) + hint) from error
    except OSError as error:
        # Click ends quietly on a closed pipe.
        if error.errno == errno.EPIPE:
            raise
        place = f"{error.filename}: " if error.filename else ""
        cause = f"{place}{error.strerror}." if error.strerror else error
        raise click.ClickException(_one_line(cause)) from error
    except MemoryError as error:
        hint = "Try shorter --ngrams, or --hash."
        raise click.ClickException(f"There is not enough memory. {hint}") from error
    except (ValueError, ImportError, OverflowError) as error:
        raise click.ClickException(_one_line(error)) from error


def _one_line(message: object) -> str:
    return printable(str(message).strip().replace("\n", " "), 1200)


def tell(message: str) -> None:
    click.echo(_one_line(message), err=True)


def shows_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
