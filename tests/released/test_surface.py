"""No program that used a release's public names and flags breaks. Additions are allowed."""

import json
from pathlib import Path

import click
import pytest

from tests.released import surface

ENTRIES = [
    pytest.param(section, name, entry, id=f"{path.parent.name}-{section}-{name}")
    for path in sorted(Path(__file__).parents[1].glob("data/release-*/surface.json"))
    for section, entries in json.loads(path.read_text()).items()
    for name, entry in entries.items()
]


def test_a_surface_is_recorded():
    assert ENTRIES


@pytest.mark.parametrize(("section", "name", "entry"), ENTRIES)
def test_what_was_public_still_is(section, name, entry):
    assert surface.breaks(section, name, entry) == []


@pytest.mark.parametrize(
    ("new", "is_broken"),
    [
        (lambda a, b=1, *, c=2: None, False),
        (lambda a=0, b=1, c=2, d=3, *more, e=4, **options: None, False),
        (lambda a, *, c=2: None, True),
        (lambda x, b=1, *, c=2: None, True),
        (lambda a, d=0, b=1, *, c=2: None, True),
        (lambda a, *, b=1, c=2: None, True),
        (lambda a, /, b=1, *, c=2: None, True),
        (lambda a, b=1, *, c=3: None, True),
        (lambda a, b, *, c=2: None, True),
        (lambda a, b=1, *, c=2, d: None, True),
    ],
)
def test_which_changes_break_a_signature(new, is_broken):
    signatures = map(surface.describe_signature, (lambda a, b=1, *, c=2: None, new))
    assert any(surface.signature_breaks(*signatures)) == is_broken


def command(*more, flags=("-m", "--model"), choices="ab", **settings):
    option = click.Option(flags, type=click.Choice(list(choices)), **{"default": "a"} | settings)
    return surface.describe_command(click.Command("verb", params=[option, *more]))


@pytest.mark.parametrize(
    ("new", "is_broken"),
    [
        (command(click.Option(["--new"]), choices="abc"), False),
        (command(flags=["-m", "--model", "--kind"]), False),
        (command(flags=["--model"]), True),
        (command(choices="a"), True),
        (command(default="b"), True),
        (command(click.Option(["--new"], required=True)), True),
        (command(click.Argument(["data"])), True),
    ],
)
def test_which_changes_break_a_command(new, is_broken):
    assert any(surface.command_breaks(command(), new)) == is_broken
