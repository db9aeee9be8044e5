"""The process that runs the command: its imports, its signals and its standard output."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from itertools import takewhile

from fastbow.acceleration.program import run_program


class _WithoutPandas:
    """pyarrow and scikit-learn import pandas if they can, which takes longer than a small job."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The fastbow command does not use pandas.", name=name)


def run() -> None:
    if sys.argv[1:2] == ["run"]:
        _run_program(sys.argv[2:])
    else:
        _run_verb()


def _run_program(words: list[str]) -> None:
    """A user's program gets the process as Python set it up, and does not wait for click."""
    flags = list(takewhile(("--report", "-m").__contains__, words))
    name, *arguments = words[len(flags) :] or ["--help"]
    if not name.startswith("-") and ("-m" in flags or os.path.isfile(name)):
        run_program(name, arguments, is_module="-m" in flags, report="--report" in flags)
    else:
        from fastbow.cli import command

        command.run(words, prog_name="fastbow run")


def _run_verb() -> None:
    from fastbow.cli import main, options

    # Imports make many objects and no garbage, and looking for some takes a tenth of their time.
    gc.set_threshold(100_000)
    # OpenBLAS's threads would otherwise spin for a while after its import, and take cores away.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Arrow's own allocator keeps the addresses of what it frees, and `ulimit` counts those.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Dask warns if the client and the workers have different packages.
    if not options.names_a_cluster(sys.argv):
        sys.meta_path.insert(0, _WithoutPandas())
    # Exiting this way deletes unfinished and temporary files, as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and under nohup it must stay ignored.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An unbuffered stream drops the rest of a short write. A buffer writes it, or raises.
        if isinstance(raw := sys.stdout.buffer, io.RawIOBase):
            sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding)
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # fastbow expands globs itself, in the same way on every system.
        main(prog_name="fastbow", windows_expand_args=False)
    except SystemExit as ending:
        if not ending.code:
            # Nothing is left to clean up, so Python need not look for garbage on its way out.
            gc.freeze()
        raise
    finally:
        # Verbs flush as they write, so only bytes whose failure was reported can be left here.
        with suppress(OSError, AttributeError):
            sys.stdout.close()


if __name__ == "__main__":
    run()
