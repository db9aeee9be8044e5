"""Running a Python program with scikit-learn accelerated."""

import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from traceback import walk_tb

import click

from fastbow.cli.command import main


@click.command(
    context_settings={"allow_interspersed_args": False, "help_option_names": ["-h", "--help"]}
)
@click.option("--report", is_flag=True, help="At the end, show how each call ran, and its time.")
@click.option("-m", "is_module", is_flag=True, help="PROGRAM is a module, as for python -m.")
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(program: str, arguments: tuple[str, ...], *, report: bool, is_module: bool) -> None:
    """Run a Python program with scikit-learn accelerated.

    Everything after PROGRAM is passed on to it, and its exit status is the command's.

    \b
    Example:
      fastbow run --report train.py --folds 5
      fastbow run -m my_package.train
    """
    _prepare_imports(program, is_module=is_module)
    from fastbow.acceleration.switch import accelerate

    sys.argv[:] = [program, *arguments]
    with accelerate() as acceleration:
        try:
            if is_module:
                runpy.run_module(program, run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(program, run_name="__main__")
        except (Exception, KeyboardInterrupt) as error:
            _show_as_python_would(error)
            raise SystemExit(130 if isinstance(error, KeyboardInterrupt) else 1) from None
        finally:
            if report:
                click.echo(f"\n{acceleration!r}", err=True)


main.add_command(run)


def _prepare_imports(program: str, *, is_module: bool) -> None:
    """Put first on the path what Python would, and refuse a program that is not there."""
    if not is_module and not Path(program).exists():
        raise click.UsageError(f"There is no file {program}. For a module, put -m before its name.")
    folder = os.getcwd() if is_module else str(Path(program).resolve().parent)
    if not sys.flags.safe_path:
        sys.path[0] = folder
    package = program.partition(".")[0]
    if is_module and not (package and find_spec(package)):
        raise click.UsageError(f"There is no module {program}.")


def _show_as_python_would(error: BaseException) -> None:
    """Leave out the frames of the command itself."""
    traceback, ours = error.__traceback__, (globals(), vars(runpy))
    for frame, _ in walk_tb(error.__traceback__):
        if traceback is None or not any(frame.f_globals is each for each in ours):
            break
        traceback = traceback.tb_next
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
