"""Making sure that a cluster's workers would count and score as this process does."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

_REQUIRED = ("fastbow", "scikit-learn")
# These matter only if they are used, and then a missing one gives an error of its own.
_OPTIONAL = ("PyStemmer", "simplemma")


@cache
def installed() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for name in (*_REQUIRED, *_OPTIONAL):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def check_workers(client: Any) -> None:
    """Only the standard library is called there, as a worker may have no fastbow, or an old one."""
    pythons = client.run(platform.python_version, on_error="ignore")
    found = {worker: {"Python": version} for worker, version in pythons.items()}
    for name in (*_REQUIRED, *_OPTIONAL):
        answers = client.run(metadata.version, name, on_error="return")
        for worker in list(found):
            if isinstance(answer := answers.get(worker), str):
                found[worker][name] = answer
            elif not isinstance(answer, metadata.PackageNotFoundError):
                # The worker has gone. One that joins later is checked by its first task.
                del found[worker]
    for worker, theirs in found.items():
        require_same(installed(), theirs, worker)


def require_same(ours: dict[str, str], theirs: dict[str, str], worker: str) -> None:
    # Python's character tables change only with its minor version.
    differing = [
        name
        for name, version in ours.items()
        if name in (*_REQUIRED, *theirs)
        and _significant(name, version) != _significant(name, theirs.get(name, ""))
    ]
    if differing:
        there = [f"{n} {theirs[n]}" if n in theirs else f"no {n}" for n in differing]
        here = [f"{name} {ours[name]}" for name in differing]
        raise ValueError(
            f"The worker {worker} has {' and '.join(there)}, but the client has "
            f"{' and '.join(here)}. Install the same versions everywhere."
        )


def _significant(name: str, version: str) -> list[str]:
    return version.split(".")[: 2 if name == "Python" else None]
