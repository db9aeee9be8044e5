"""The parameters in the library's errors and warnings are spelled as the running verb's flags."""

import warnings

import pytest
from fastbow.cli import options
from fastbow.errors import NamesParameters, Parameter, ParameterError, ParameterWarning

from tests.cli.support import REVIEWS, run

TRAIN = ("train", REVIEWS, "-o", "model")


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("parameter", "spelling"),
    [
        (Parameter("skip_rows"), "--skip-rows"),
        (Parameter("text", ...), "--text"),
        (Parameter("skip_bad", True), "--skip-bad"),
        (Parameter("header", False), "--no-header"),
        (Parameter("quotes", False), "--no-quotes"),
        (Parameter("skip_rows", 0), "--skip-rows 0"),
        (Parameter("label_separator", "|"), "--label-separator '|'"),
        (Parameter("classifier", "svm"), "--model svm"),
        (Parameter("megabytes"), "--max-size"),
        (Parameter("ngram_range", (1, 3)), "--ngrams 1-3"),
        (Parameter("C", 0.5), "-C 0.5"),
        (Parameter("max_iter", 5), "max_iter=5"),
    ],
)
def test_errors_and_warnings(parameter, spelling, monkeypatch):
    def warn_and_fail(*_, **__):
        warnings.simplefilter("always")
        warnings.warn(ParameterWarning("Try ", parameter, "."), stacklevel=1)
        raise ParameterError("Pass ", parameter, ".")

    monkeypatch.setattr(options, "corpus_of", warn_and_fail)
    assert run(*TRAIN, status=1).stderr == f"Warning: Try {spelling}.\nError: Pass {spelling}.\n"


def test_an_error_of_the_system(monkeypatch):
    class FullError(NamesParameters, OSError):
        pass

    monkeypatch.setattr(options, "corpus_of", raising(FullError(Parameter("temp_dir"))))
    assert run(*TRAIN, status=1).stderr == "Error: --temp-dir\n"
