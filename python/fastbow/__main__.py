"""The command as a whole process."""

import signal
import sys

from fastbow.cli import main


class _WithoutPandas:
    """pyarrow and scikit-learn import pandas if they can, which outlasts a small job."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The fastbow command does not use pandas.", name=name)


def run() -> None:
    # Dask warns if the client and the workers have different packages.
    if not any(argument.startswith("--scheduler") for argument in sys.argv):
        sys.meta_path.insert(0, _WithoutPandas())
    # So that drafts and temporary files are deleted, as on Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    main(prog_name="fastbow")


if __name__ == "__main__":
    run()
