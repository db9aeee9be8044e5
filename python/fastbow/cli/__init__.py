"""The ``fastbow`` command. Each verb imports what it needs, so that ``--help`` is quick."""

import click

from fastbow.cli import applying, learning, matching
from fastbow.cli.terminal import Verbs


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fastbow")
def main() -> None:
    """Bag-of-words text tools with a Rust core.

    DATA is files, globs or folders of CSV, TSV, JSON Lines, Parquet or plain text, or - for
    standard input.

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
    from fastbow.cli.demo import run

    run()


for _verb in (*learning.VERBS, *applying.VERBS, *matching.VERBS):
    main.add_command(_verb)
