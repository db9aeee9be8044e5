"""One sheet of a workbook, which the core reads with calamine, and XlsxWriter writes."""

import itertools
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from fastbow.core import native
from fastbow.corpus.cells import MIXED, Cell, as_strings, cells_of
from fastbow.corpus.formats.blocks import OLD_WORKBOOK_START
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    ROLES,
    Chunk,
    CorpusError,
    Role,
    Source,
    columns_named,
    listed,
)
from fastbow.corpus.formats.text import Layout, name_columns
from fastbow.errors import Parameter, ParameterWarning
from fastbow.storage import locations

if TYPE_CHECKING:
    import xlsxwriter

MOST_ROWS = 1 << 20
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_LARGEST_UNPACKED = 4 << 30
# Excel keeps this many digits of a number.
_DIGITS = 15
# A program that cannot compute formulas saves 0 or nothing for them, and sets this.
_NEVER_COMPUTED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_FIRST_DATE = "1900-03-01"
# The formats of dates, by the length of their text.
_DATE_FORMATS = {10: "yyyy-mm-dd", 19: "yyyy-mm-dd hh:mm:ss", 23: "yyyy-mm-dd hh:mm:ss.000"}
_DURATION = re.compile(r"(\d+):(\d\d):(\d\d)")
_ADVICE = "Write .csv or .parquet instead."
_ERRORS = ("#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A")
# These columns are ours, and a few digits of them are enough to show.
_SCORE = re.compile(r"(score|probability|confidence|similarity)(_.*)?|.*_score")
_WIDEST_COLUMN = 60


def library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        advice = 'pip install ".[xlsx]" in a clone of fastbow'
        raise ImportError(f'Writing a workbook needs the "xlsx" extra: {advice}.') from error


def workbook_kind(file: BinaryIO) -> str | None:
    """The usual extension of such a file, if it is a workbook."""
    file.seek(0)
    if (start := file.read(4)) == OLD_WORKBOOK_START:
        return "xls"
    if start.startswith(b"PK"):
        with suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError):
            names = " ".join(zipfile.ZipFile(file).namelist()).lower().replace("\\", "/").split()
            if "content.xml" in names and "mimetype" in names:
                return "ods"
            if "xl/workbook.bin" in names:
                return "xlsb"
            if "[content_types].xml" in names and any("workbook" in name for name in names):
                return "xlsx"
    return None


class Workbook(Source):
    has_sheets = has_places = True

    def _inspect(self) -> None:
        self._title: str | None = None
        with self._opened() as (file, kind):
            is_stale = False
            if kind != "xls":
                parts = (archive := zipfile.ZipFile(file)).infolist()
                if sum(part.file_size for part in parts) > _LARGEST_UNPACKED:
                    raise ValueError(f"it unpacks to over {_LARGEST_UNPACKED >> 30} GiB")
                if any(part.header_offset < 0 for part in parts):
                    raise ValueError("its list of parts is damaged")
                mains = (p for p in parts if p.filename.lower().endswith("workbook.xml"))
                is_stale = any(_NEVER_COMPUTED.search(archive.read(part)) for part in mains)
            book = native.Workbook(file, self.size, kind)
            for title in self._candidates(book):
                self._merged, errors, uncomputed = book.survey(title, is_stale)
                if found := self._first_rows(book, title, self._merged):
                    self._layout = Layout(**found)
                    break
                if uncomputed:
                    raise CorpusError(self._lacks_values(uncomputed))
            else:
                return
        name_columns(self, self._layout)

        def within(cells: list[tuple[int, int]], *roles: Role) -> list[tuple[int, int]]:
            places, top = self.stored(*roles), max(self._layout.first_line, self._first)
            return [(row, column) for row, column in cells if column in places and row + 1 >= top]

        if cells := within(uncomputed, *ROLES):
            raise CorpusError(self._lacks_values(cells))
        if cells := within(errors, "text", "label"):
            count = f"{len(cells):,} cell{'s' * (len(cells) > 1)} with an error such as #N/A"
            message = f"{self.name}: read {count} as blank. The first: {_address(*cells[0])}."
            warnings.warn(ParameterWarning(message), stacklevel=2)

    @property
    def _first(self) -> int:
        return self.options.skip_rows + 1

    def _lacks_values(self, cells: Sequence[tuple[int, int]]) -> str:
        return (
            f"{self.name} was saved without the values of formulas such as that in "
            f"{_address(*max(cells))}. Open it in a spreadsheet, recalculate it and save it."
        )

    def _candidates(self, book: native.Workbook) -> Iterator[str]:
        """The sheet that has the table or, if they seem empty, all that were looked at."""
        is_visible, wanted = dict(book.titles()), str(self.options.sheet)
        titles = list(is_visible)
        if self.options.sheet is None:
            looked = [title for title in titles if is_visible[title]]
        else:
            numbered = [at for at in range(len(titles)) if wanted.lstrip("0") == str(at + 1)]
            if not (looked := [titles[at] for at in columns_named(wanted, titles) or numbered][:1]):
                cause = f"{self.name} has no sheet {wanted!r}."
                raise CorpusError(f"{cause} Its sheets are {listed(titles)}.")
        fitting, filled = self._with_tables(book, looked)
        if not fitting and self.options.sheet is None:
            hidden = self._with_tables(book, [title for title in titles if not is_visible[title]])
            for title in hidden[0] or ([] if filled else hidden[1]):
                cause = f"{self.name} has no table in sight, but its sheet {title!r} is hidden."
                raise CorpusError(f"{cause} To read that, pass ", Parameter("sheet", title), ".")
        if len(choices := fitting or filled) > 1:
            cause = f"{self.name} has the sheets {listed(choices)}."
            raise CorpusError(f"{cause} Choose with ", Parameter("sheet", ...), ".")
        for self._title in choices or looked:
            yield self._title

    def _with_tables(self, book: native.Workbook, titles: list[str]) -> tuple[list[str], list[str]]:
        """The sheets that have the text's column, and those that are not empty."""
        found = {title: fields for title in titles if (fields := self._first_rows(book, title, []))}
        return [title for title in found if found[title]["doubt"] != "no header"], list(found)

    def _first_rows(
        self, book: native.Workbook, title: str, merged: list[tuple[tuple[int, int], int]]
    ) -> "native.LayoutFields":
        self._title = title
        rows = book.first_rows(title, merged, self.options.skip_rows)
        return native.sheet_layout(rows, self.options)

    def stored_type(self, place: int) -> pa.DataType:
        return MIXED

    def pieces(self) -> Iterator[tuple[native.Columns, bool, int]]:
        """Records, whether they are the first, and the bytes that count as read for them."""
        if not (self.names and self._title):
            return
        first, keeps_all = max(self._layout.first_line, self._first), self.options.keep is True
        with self._opened() as (file, kind):
            sheet = native.Sheet(file, self.size, kind, self._title, self._merged)
            for number in itertools.count():
                found = sheet.read(self._layout, first, self.stored(*ROLES), keeps_all, CHUNK_SIZE)
                if number and not len(found.lines) and not found.footer:
                    return
                yield found, not number, 0 if number else self.size

    def decode(self, piece: tuple[native.Columns, bool, int]) -> Chunk:
        found, is_top, size = piece
        columns = dict(zip(self.stored(*ROLES), found.cells, strict=True))

        def column(role: Role, place: int) -> pa.Array:
            if role == "keep":
                return columns[place]
            texts, kinds = columns[place].flatten()
            is_blank = texts.is_null() if role == "id" else pc.equal(kinds, "error").fill_null(True)
            return pc.if_else(is_blank, "", texts)

        chunk = self.assembled(column, found.lines, size, self.faults(found))
        footer = found.footer[1] if found.footer else None
        return replace(chunk, warning=self._layout.left_out(self, is_top, footer))

    @contextmanager
    def _opened(self) -> Iterator[tuple[BinaryIO, str]]:
        with locations.open_bytes(self.path) as file:
            if not (kind := workbook_kind(file)):
                raise CorpusError(
                    f"{self.name} is cut short, or is not a workbook. If it is HTML or XML, as a "
                    "tool's .xls may be, save it anew from a spreadsheet. If it is text, name ",
                    *("its format, as in ", Parameter("format", "csv"), "."),
                )
            if kind == "xls" and _ENCRYPTED in file.read(1 << 20):
                raise CorpusError(f"{self.name} has a password. Save it without one.")
            try:
                yield file, kind
            except CorpusError:
                raise
            except (ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                sheet = f"its sheet {self._title!r} is damaged: " if self._title else ""
                cause = f"{self.name} cannot be read as a workbook: {sheet}{error}."
                raise CorpusError(cause) from error


def _address(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def write_workbook(
    tables: Iterator[pa.Table], file: BinaryIO, header: Sequence[Sequence[str]] | None
) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="fastbow-") as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        sheet = _Sheet(book := xlsxwriter.Workbook(file, options))
        try:
            for table in tables:
                sheet.append(table, [table.column_names] if header is None else header)
                header = ()
        finally:
            try:
                # This also closes the temporary files.
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None


class _Sheet:
    def __init__(self, book: "xlsxwriter.Workbook") -> None:
        self._sheet, self._rows = book.add_worksheet(), 0
        self._widths: dict[int, int] = {}
        forms = ("@", "0", "0.000", "hh:mm:ss", "[hh]:mm:ss", *_DATE_FORMATS.values())
        self._formats = {form: book.add_format({"num_format": form}) for form in forms}

    def append(self, table: pa.Table, header: Sequence[Sequence[str]]) -> None:
        if header:
            self._sheet.freeze_panes(len(header), 0)
        if table.num_columns > _MOST_COLUMNS:
            raise ValueError(f"A sheet holds at most {_MOST_COLUMNS:,} columns. {_ADVICE}")
        if self._rows + len(header) + len(table) > MOST_ROWS:
            raise ValueError(f"A sheet holds at most {MOST_ROWS:,} rows. {_ADVICE}")
        # Lists of labels are joined by bars, as in a CSV.
        columns = [as_strings(c) if pa.types.is_list(c.type) else c for c in table.columns]
        top, names = [tuple(map(Cell, row)) for row in header], table.column_names
        is_score = [pa.types.is_floating(f.type) and _SCORE.fullmatch(f.name) for f in table.schema]
        for row in [*top, *zip(*map(cells_of, columns), strict=True)]:
            for place, cell in enumerate(row):
                if not (cell and cell.text):
                    continue
                if is_short := is_score[place] and cell.kind == "number":
                    form = self._formats["0.000"]
                    self._sheet.write_number(self._rows, place, float(cell.text), form)
                elif not self._write_value(place, cell):
                    self._write_text(place, cell.text, names[place])
                width = min((6 if is_short else len(cell.text)) + 2, _WIDEST_COLUMN)
                if width > self._widths.get(place, 0):
                    self._widths[place] = width
                    self._sheet.set_column(place, place, width)
            self._rows += 1

    def _write_value(self, place: int, cell: Cell) -> bool:
        """False if only text can keep the cell as it is."""
        text, kind, at = cell.text, cell.kind, (self._rows, place)
        if kind == "boolean":
            self._sheet.write_boolean(*at, text.lower() == "true")
        elif kind == "error" and text in _ERRORS:
            self._sheet.write_formula(*at, text, None, text)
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
