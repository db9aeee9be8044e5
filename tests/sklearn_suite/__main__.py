"""Run the tests that ship with scikit-learn on fastbow's classes and functions.

    python -m tests.sklearn_suite [--accelerate] [GROUP ...] [pytest's options]

With --accelerate, the tests keep scikit-learn's own names, and run under `fastbow.accelerate()`.
The run fails if a test fails, or if one of fastbow's names was never used by a test that passed.
"""

import inspect
import os
import sys
from collections import Counter
from fnmatch import fnmatchcase
from functools import wraps
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest import mock

import fastbow
import pytest
import sklearn

from tests.sklearn_suite.groups import ACCELERATED_GROUPS, EXCLUDED, GROUPS


class Replacing:
    """A pytest plugin that gives fastbow's names to the test modules, and to nothing else."""

    def __init__(self, groups):
        self.groups = {
            module: group for group in groups for module in group.modules + group.searched_modules
        }
        self.in_use = set()
        self.passes = Counter()
        self.tests_of_ours = 0
        self.excluded = Counter()
        self.replacements = {
            group.theirs: {name: self.watched(group, name) for name in group.names}
            for group in groups
        }

    def watched(self, group, name):
        """fastbow's class or function, made to note each use of it."""
        value = getattr(import_module(group.ours), name)
        if not value.__module__.startswith("fastbow."):
            raise SystemExit(f"{group.ours}.{name} comes from {value.__module__}.")
        function = value.__init__ if inspect.isclass(value) else value

        @wraps(function)
        def noting(*arguments, **keywords):
            self.in_use.add(name)
            return function(*arguments, **keywords)

        if not inspect.isclass(value):
            return noting
        value.__init__ = noting
        return value

    def pytest_sessionstart(self):
        """Import each test module, so that pytest finds it with the replacements in place."""
        for name, group in self.groups.items():
            # The first import loads all that the module needs while scikit-learn is unchanged.
            import_module(name)
            del sys.modules[name]
            theirs, replacements = import_module(group.theirs), self.replacements[group.theirs]
            with mock.patch.multiple(theirs, **replacements):
                tests = import_module(name)
            # Some tests reach a class through its module, as in `neighbors.KNeighborsClassifier`.
            copy = ModuleType(theirs.__name__)
            vars(copy).update(vars(theirs), **replacements)
            vars(tests).update({key: copy for key, value in vars(tests).items() if value is theirs})

    def applies(self, test):
        group = self.groups[test.module.__name__]
        if test.module.__name__ in group.modules:
            return True
        text = test.name + inspect.getsource(test.function)
        text += repr(test.callspec.params) if hasattr(test, "callspec") else ""
        return any(name in text for name in group.names)

    def pytest_collection_modifyitems(self, items):
        items[:] = filter(self.applies, items)
        for test in items:
            for pattern, reason in EXCLUDED.items():
                if pattern == test.originalname or fnmatchcase(test.name, pattern):
                    test.add_marker(pytest.mark.skip(reason=reason))
                    self.excluded[pattern] += 1

    def pytest_runtest_logstart(self):
        self.in_use.clear()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.passes.update(self.in_use)
            self.tests_of_ours += bool(self.in_use)


class Accelerating(Replacing):
    """A plugin that replaces nothing. A name counts as used when one of its calls was native."""

    def watched(self, group, name):
        return getattr(import_module(group.theirs), name)

    def pytest_sessionstart(self):
        """Nothing is replaced."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        with fastbow.accelerate() as report:
            try:
                return (yield)
            finally:
                self.in_use |= {c["name"].partition(".")[0] for c in report.calls if c["native"]}


def main(arguments):
    is_accelerated = "--accelerate" in arguments
    groups = ACCELERATED_GROUPS if is_accelerated else GROUPS
    chosen = [group for name, group in groups.items() if name in arguments] or groups.values()
    options = [argument for argument in arguments if argument not in (*groups, "--accelerate")]
    plugin, root = (
        (Accelerating if is_accelerated else Replacing)(chosen),
        Path(sklearn.__file__).parent,
    )
    # Neither this project's settings nor its plugins are meant for scikit-learn's tests.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    settings = [f"--config-file={os.devnull}", f"--rootdir={root}", "-pno:cacheprovider"]
    report = ["--quiet", "--tb=short", "--disable-warnings"]
    files = [str(root.parent.joinpath(*name.split("."))) + ".py" for name in plugin.groups]
    status = pytest.main([*settings, *report, *options, *files], plugins=[plugin])

    for pattern, count in plugin.excluded.items():
        print(f"Left out {pattern} ({count}): {EXCLUDED[pattern]}")
    print(
        f"{plugin.tests_of_ours} passing tests of scikit-learn {sklearn.__version__} used fastbow:"
    )
    names = [name for group in chosen for name in group.names]
    for name in names:
        print(f"{plugin.passes[name]:7} {name}")
    if unused := [name for name in names if not plugin.passes[name]]:
        print(f"No passing test used {', '.join(unused)}.")
    return int(status) or int(bool(unused))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
