"""Running a Python program with scikit-learn and NLTK accelerated."""

import os

import click

from fastbow.acceleration.program import run_program
from fastbow.cli.command import main


@click.command(
    context_settings={"allow_interspersed_args": False, "help_option_names": ["-h", "--help"]}
)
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


main.add_command(run)
