"""Writing tables as one sheet of an Excel workbook, through XlsxWriter."""

import re
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from fastbow.corpus.cells import Cell, as_strings, cells_of
from fastbow.corpus.formats.workbook import MOST_ROWS, NEEDS_EXTRA

_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
# Excel keeps this many digits of a number.
_DIGITS = 15
_FIRST_DATE = "1900-03-01"
# The formats of dates, by the length of their text.
_DATE_FORMATS = {10: "yyyy-mm-dd", 19: "yyyy-mm-dd hh:mm:ss", 23: "yyyy-mm-dd hh:mm:ss.000"}
_DURATION = re.compile(r"(\d+):(\d\d):(\d\d)")
_ADVICE = "Write .csv or .parquet instead."


def require_library() -> None:
    if find_spec("xlsxwriter") is None:
        raise ImportError(NEEDS_EXTRA)


def write_workbook(tables: Iterator[Any], file: Any) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="fastbow-") as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        sheet = _Sheet(book := xlsxwriter.Workbook(file, options))
        try:
            for table in tables:
                sheet.append(table)
        finally:
            try:
                # This also closes the temporary files.
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._sheet, self._rows = book.add_worksheet(), 0
        forms = ("@", "0", "hh:mm:ss", "[hh]:mm:ss", *_DATE_FORMATS.values())
        self._formats = {form: book.add_format({"num_format": form}) for form in forms}

    def append(self, table: Any) -> None:
        if table.num_columns > _MOST_COLUMNS:
            raise ValueError(f"A sheet holds at most {_MOST_COLUMNS:,} columns. {_ADVICE}")
        if max(self._rows, 1) + len(table) > MOST_ROWS:
            raise ValueError(f"A sheet holds at most {MOST_ROWS:,} rows. {_ADVICE}")
        # Lists of labels are joined by bars, as in a CSV.
        columns = [as_strings(c) if pa.types.is_list(c.type) else c for c in table.columns]
        header: list[Any] = [] if self._rows else [map(Cell, table.column_names)]
        for row in [*header, *zip(*map(cells_of, columns), strict=True)]:
            for place, cell in enumerate(row):
                if cell and cell.text and not self._write_value(place, cell):
                    self._write_text(place, cell.text, table.column_names[place])
            self._rows += 1

    def _write_value(self, place: int, cell: Cell) -> bool:
        """False if only text can keep the cell as it is."""
        (text, kind), at = cell, (self._rows, place)
        if kind == "boolean":
            self._sheet.write_boolean(*at, text.lower() == "true")
        elif kind == "number":
            is_whole, number = text.lstrip("-").isdecimal(), Decimal(text)
            is_float = not is_whole and Decimal(repr(float(number))) == number
            if not is_float and (
                len(number.as_tuple().digits) > _DIGITS or abs(number.adjusted()) > 300
            ):
                return False
            self._sheet.write_number(*at, float(number), self._formats["0"] if is_whole else None)
        elif kind == "date" and (found := _DURATION.fullmatch(text)):
            hours, minutes, seconds = map(int, found.groups())
            days = timedelta(hours=hours, minutes=minutes, seconds=seconds) / timedelta(days=1)
            form = self._formats["hh:mm:ss" if days < 1 else "[hh]:mm:ss"]
            self._sheet.write_number(*at, days, form)
        elif (
            kind == "date" and len(text) in _DATE_FORMATS and text[4] == "-" and text >= _FIRST_DATE
        ):
            form = self._formats[_DATE_FORMATS[len(text)]]
            self._sheet.write_datetime(*at, datetime.fromisoformat(text), form)
        else:
            return False
        return True

    def _write_text(self, place: int, text: str, name: str) -> None:
        if (length := len(text.encode("utf-16-le")) // 2) > _LONGEST_TEXT:
            raise ValueError(
                f"Row {self._rows + 1:,} has {length:,} characters in {name!r}, and a cell of a "
                f"sheet holds at most {_LONGEST_TEXT:,}. {_ADVICE}"
            )
        at, form = (self._rows, place), self._formats["@"]
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such a string into the sheet as markup.
            self._sheet.write_rich_string(*at, text[:1], text[1:2], text[2:], form)
        else:
            self._sheet.write_string(*at, text, form)
