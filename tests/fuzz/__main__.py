"""Runs one target under libFuzzer: python -m tests.fuzz TARGET [libFuzzer's options]"""

import sys
import warnings

import atheris

with atheris.instrument_imports(include=["fastbow"], exclude=["fastbow.reference"]):
    import fastbow

    from tests.fuzz.choices import Choices
    from tests.fuzz.targets import TARGETS

    for name in fastbow.__all__:
        getattr(fastbow, name)

warnings.simplefilter("ignore")
target = TARGETS[sys.argv.pop(1)]
atheris.Setup(sys.argv, lambda data: target(Choices(data)))
atheris.Fuzz()
