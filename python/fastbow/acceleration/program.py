"""Running a Python program as the interpreter would, but accelerated."""

import atexit
import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec
from types import CodeType, ModuleType
from typing import Any

from fastbow.acceleration import imports


def run_program(name: str, arguments: Sequence[str], *, is_module: bool, report: bool) -> None:
    """Run a script or a module as ``__main__``. A failure ends the process, as in Python."""
    if report:
        from fastbow.acceleration.report import RunReport

        atexit.register(lambda calls: print(f"\n{calls!r}", file=sys.stderr), RunReport())
    # It is never released, as the program's threads and exit handlers may outlast its last line.
    imports.hold(name)
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(name))
    sys.argv[:] = [name, *arguments]
    try:
        module, code = _module(name) if is_module else _script(name)
        vars(module).update(__name__="__main__", __builtins__=builtins)
        sys.modules["__main__"] = module
        exec(code, vars(module))
    except (Exception, KeyboardInterrupt) as error:
        _show_as_python_would(error)
        if isinstance(error, Exception):
            raise SystemExit(1) from None
        # Python then ends itself by the signal, which tells a shell to stop its script too.
        sys.excepthook = lambda *_: None
        raise


def _refusal(message: str) -> SystemExit:
    print(f"Error: {message}", file=sys.stderr)
    return SystemExit(2)


def _script(name: str) -> tuple[ModuleType, CodeType]:
    if not os.path.isfile(path := os.path.abspath(name)):
        raise _refusal(f"There is no file {name!r} to run.")
    module, loader = ModuleType("__main__"), SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __loader__=loader, __cached__=None)
    return module, compile(loader.get_data(path), path, "exec", dont_inherit=True)


def _module(name: str) -> tuple[ModuleType, CodeType]:
    package = name.partition(".")[0]
    spec: Any = package and find_spec(package) and find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        return _module(f"{name}.__main__")
    if not spec or (code := spec.loader.get_code(name)) is None:
        raise _refusal(f"There is no module {name!r} to run.")
    sys.argv[0] = spec.origin
    return module_from_spec(spec), code


def _show_as_python_would(error: BaseException) -> None:
    """Leave out the frames of this module."""
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
