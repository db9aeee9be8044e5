"""`search --where`, against a plain reading of its documented rules."""

import csv
import io
import operator
import tempfile
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from pathlib import Path

from click.testing import CliRunner
from fastbow import cli

_NUMBERS = ["0", "9", "9.0", "9.50", "9.5", "-1", "-0", "007", "10", "0.1", "12345678901234567891"]
_NUMBERS += ["12345678901234567892", "1e1", ".5", "+9", "1e999"]
_DATES = ["2024-01-31", "2024-02-01", "2024-01-31 09:30", "2024-01-31T09:30:00", "0001-01-01"]
_WORDS = ["red", "Red", "a=b", "<", "nan", "2024-13-01", "1,5", "٣", "1_0", "1/2", "é", "=", "1e"]
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def _value(text):
    """A number, a time, or None for other text."""
    with suppress(ValueError):
        return Fraction(text) if text in _NUMBERS else datetime.fromisoformat(text)


def _equal(cells, text):
    exact = {text, text.replace(" ", "T") if text in _DATES else text} & set(cells)
    plain = set(_NUMBERS) - {"007", "1e1", ".5", "+9", "1e999"}
    return exact or {c for c in cells if {c, text} <= plain and Fraction(c) == Fraction(text)}


def _expected(cells, conditions):
    """The numbers of the records that pass, or None if the search must be refused."""
    bounds = [(_SIGNS[sign], _value(text)) for sign, text in conditions if sign != "="]
    wanted = [_equal(cells, text) for sign, text in conditions if sign == "="]
    kinds = {type(bound) for _, bound in bounds} | {type(_value(c)) for c in cells if c and bounds}
    if len(kinds) > 1 or type(None) in kinds:
        return None
    return [
        str(record)
        for record, cell in enumerate(cells, 1)
        if not wanted or any(cell in each for each in wanted)
        if all(cell and compare(_value(cell), bound) for compare, bound in bounds)
    ]


def filters(choices):
    """A filter picks the right records or is refused. Any text after --where gives no traceback."""
    usual = choices.choice([_NUMBERS, _NUMBERS, _DATES, _WORDS])

    def drawn():
        return choices.choice(choices.choice([usual] * 14 + [[""], _NUMBERS + _DATES + _WORDS]))

    cells = [drawn() for _ in range(1 + choices.randrange(8))]
    signs = [choices.choice(["=", "=", *_SIGNS]) for _ in range(1 + choices.randrange(2))]
    # After < or >, an = would be read as part of the sign.
    conditions = [(sign, drawn().lstrip("=" * (sign in "<>"))) for sign in signs]
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "a.csv")).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "size"), *(("jam", cell) for cell in cells)])

        def search(*typed):
            flags = ["--query", "jam", *(f"--where={each}" for each in typed)]
            return CliRunner().invoke(cli.main, ["search", str(path), *flags], None, None, False)

        result = search(*(f"size{sign}{text}" for sign, text in conditions))
        assert search(choices.choice(["", "size", "size>", "size="]) + choices.text()).exit_code < 3
    found = [row["record"] for row in csv.DictReader(io.StringIO(result.stdout))]
    assert (None if result.exit_code else found) == _expected(cells, conditions), (
        cells,
        conditions,
    )
