"""Running a Python program with scikit-learn accelerated."""

import atexit
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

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
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else str(Path(program).resolve().parent)
    from fastbow.acceleration.switch import accelerate

    # It is never undone, as the program's threads and exit handlers may outlast its last line.
    acceleration = accelerate()
    if report:
        atexit.register(lambda: click.echo(f"\n{acceleration!r}", err=True))
    sys.argv[:] = [program, *arguments]
    try:
        module, code = _module(program) if is_module else _script(program)
        vars(module).update(__name__="__main__", __builtins__=builtins)
        sys.modules["__main__"] = module
        exec(code, vars(module))
    except _NoProgramError as error:
        raise click.UsageError(str(error)) from None
    except (Exception, KeyboardInterrupt) as error:
        _show_as_python_would(error)
        raise SystemExit(130 if isinstance(error, KeyboardInterrupt) else 1) from None


main.add_command(run)


class _NoProgramError(Exception):
    pass


def _script(name: str) -> tuple[ModuleType, CodeType]:
    if not (path := Path(name).absolute()).is_file():
        raise _NoProgramError(f"There is no file {name}. For a module, put -m before its name.")
    module, loader = ModuleType("__main__"), SourceFileLoader("__main__", str(path))
    vars(module).update(__file__=str(path), __loader__=loader, __cached__=None)
    return module, compile(path.read_bytes(), str(path), "exec", dont_inherit=True)


def _module(name: str) -> tuple[ModuleType, CodeType]:
    package = name.partition(".")[0]
    spec: Any = package and find_spec(package) and find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        return _module(f"{name}.__main__")
    if not spec or (code := spec.loader.get_code(name)) is None:
        raise _NoProgramError(f"There is no module {name} to run.")
    sys.argv[0] = spec.origin
    return module_from_spec(spec), code


def _show_as_python_would(error: BaseException) -> None:
    """Leave out the frames of the command itself."""
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
