"""The examples in docstrings, the README and docs/ run, and the demo does."""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import fastbow
import pytest
from click.testing import CliRunner
from fastbow import cli, reference

ROOT = Path(__file__).parent.parent
MODULES = [
    "fastbow",
    *(
        m.name
        for m in pkgutil.walk_packages(fastbow.__path__, "fastbow.")
        if "__main__" not in m.name
    ),
]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    assert not doctest.testmod(importlib.import_module(name)).failed


@pytest.mark.parametrize(
    "module", [fastbow, fastbow.corpus, fastbow.metrics, reference, reference.metrics]
)
def test_every_public_name_has_an_example(module):
    assert [name for name in module.__all__ if ">>>" not in getattr(module, name).__doc__] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_pages(page):
    blocks = re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["README.md", "docs/command-line.md", "docs/routing.md", "docs/topics.md"]
)
def test_commands(name):
    """In the output shown, ... stands for any text."""
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / name).read_text("utf-8"), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*?)(?=\$|\Z)", "".join(blocks), re.MULTILINE)
    assert len(steps) == "".join(blocks).count("$ ") >= 3
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    for command, expected in steps:
        found = subprocess.check_output(
            command, shell=True, text=True, env=os.environ | {"PATH": path}
        )
        assert doctest.OutputChecker().check_output(expected, found, doctest.ELLIPSIS), found


@pytest.fixture
def short_demo(monkeypatch, passages):
    monkeypatch.setattr("fastbow.cli.demo.standard_library_passages", lambda: passages[::15])
    return lambda: CliRunner().invoke(cli.main, ["demo"])


@pytest.mark.slow
def test_the_demo(short_demo):
    result = short_demo()
    assert result.exit_code == 0
    assert result.stdout.index("Both agree") < result.stdout.index("All three agree")


def test_the_demo_notices_another_optimum(short_demo, monkeypatch):
    monkeypatch.setattr(fastbow.LogisticRegression, "_penalty", lambda _: 0.11)
    result = short_demo()
    assert result.exit_code == 1
    assert "disagree on logistic regression" in result.stderr


def test_the_demo_notices_a_disagreement(short_demo, monkeypatch):
    monkeypatch.setattr(reference.TfidfTransformer, "_idf", lambda *_: 1.0)
    result = short_demo()
    assert result.exit_code == 1
    assert "disagree on the weights" in result.stderr
