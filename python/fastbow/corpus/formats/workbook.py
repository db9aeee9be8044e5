"""One sheet of an Excel workbook, which openpyxl reads and XlsxWriter writes a row at a time."""

import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO
from xml.etree import ElementTree

import pyarrow as pa

from fastbow.core import native
from fastbow.corpus.cells import MIXED, Cell, as_strings, cells_of, mixed_column, well_formed
from fastbow.corpus.formats.blocks import OLD_WORKBOOK, OLD_WORKBOOK_START
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    Chunk,
    CorpusError,
    Role,
    Source,
    columns_named,
    listed,
)
from fastbow.corpus.formats.text import Layout, name_columns
from fastbow.errors import Parameter
from fastbow.storage import locations

if TYPE_CHECKING:
    import openpyxl
    import xlsxwriter
    from openpyxl.worksheet.worksheet import Worksheet

MOST_ROWS = 1 << 20
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_LARGEST_UNPACKED = 4 << 30
# Excel keeps this many digits of a number.
_DIGITS = 15
# XML cannot hold control characters, so Excel writes their codes.
_CODED = re.compile(r"_x(00[01][0-9A-F]|005F)_")
# A format such as 00000-0000 shows a code, whose leading zeros matter.
_CODE_FORMAT = re.compile(r"[-()+ ]*0[-() 0]*0")
# A program that cannot compute formulas saves 0 or nothing for them, and sets this.
_NEVER_COMPUTED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_FIRST_DATE = "1900-03-01"
# The formats of dates, by the length of their text.
_DATE_FORMATS = {10: "yyyy-mm-dd", 19: "yyyy-mm-dd hh:mm:ss", 23: "yyyy-mm-dd hh:mm:ss.000"}
_DURATION = re.compile(r"(\d+):(\d\d):(\d\d)")
_ADVICE = "Write .csv or .parquet instead."

#: The cells of some rows up to the last that is filled, by the row's number.
Rows = dict[int, list[Cell | None]]


def library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        advice = 'pip install ".[xlsx]" in a clone of fastbow'
        raise ImportError(f'Workbooks need the "xlsx" extra: {advice}.') from error


class Workbook(Source):
    has_sheets = True
    #: For each row where merged cells start and go down, their columns and their last rows.
    _merged: Mapping[int, list[tuple[int, int]]] = {}

    def _inspect(self) -> None:
        with self._opened() as (book, file):
            if (sheet := self._chosen_sheet(book.worksheets)) is None:
                return
            self._title = sheet.title
            uncomputed = self._survey(file)
            self._layout = Layout(**self._first_rows(sheet))
        name_columns(self, self._layout)
        for column, cell in uncomputed.items():
            message = (
                f"{self.name} was saved without the values of formulas such as that in {cell}. "
                "Open it in a spreadsheet, recalculate it and save it."
            )
            if column in self.stored("text", "label", "id"):
                raise CorpusError(message)
            if column in self.stored("keep"):
                warnings.warn(f"{message} Until then, they are copied as 0 or empty.", stacklevel=2)

    def _chosen_sheet(self, sheets: list["Worksheet"]) -> "Worksheet | None":
        """None if the sheet that was named, or else every visible one, is empty."""
        titles, wanted = [sheet.title for sheet in sheets], str(self.options.sheet)
        if self.options.sheet is None:
            places = [at for at, sheet in enumerate(sheets) if sheet.sheet_state == "visible"]
        else:
            numbered = [at for at in range(len(sheets)) if wanted.lstrip("0") == str(at + 1)]
            if not (places := (columns_named(wanted, titles) or numbered)[:1]):
                cause = f"{self.name} has no sheet {wanted!r}."
                raise CorpusError(f"{cause} Its sheets are {listed(titles)}.")
        layouts = {at: Layout(**found) for at in places if (found := self._first_rows(sheets[at]))}
        fitting = [at for at, layout in layouts.items() if layout.doubt != "no header"]
        if len(choices := fitting or list(layouts)) > 1:
            cause = f"{self.name} has the sheets {listed([titles[at] for at in choices])}."
            raise CorpusError(f"{cause} Choose with ", Parameter("sheet", ...), ".")
        return sheets[choices[0]] if choices else None

    def _survey(self, file: BinaryIO) -> dict[int, str]:
        """Find merged cells and formulas, which openpyxl does not tell of a sheet that it streams.

        For each column whose formulas were all saved without a value, return the last such cell.
        """
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

        reader = ExcelReader(file, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        is_doubted = _NEVER_COMPUTED.search(reader.archive.read(reader.parser.workbook_part_name))
        self._merged, formulas, computed = {}, {}, set()
        with reader.archive.open(parts[self._title]) as stream:
            for _, element in ElementTree.iterparse(stream):
                if element.tag.endswith("}row"):
                    for cell in element.iterfind("*[{*}f][@r]") if is_doubted else ():
                        column = coordinate_to_tuple(cell.attrib["r"])[1] - 1
                        formulas[column] = cell.attrib["r"]
                        if cell.findtext("{*}v") not in (None, "", "0"):
                            computed.add(column)
                    element.clear()
                elif element.tag.endswith("}mergeCell"):
                    left, top, _, bottom = range_boundaries(element.attrib["ref"])
                    if bottom > top:
                        self._merged.setdefault(top, []).append((left - 1, bottom))
        return {column: cell for column, cell in formulas.items() if column not in computed}

    def _first_rows(self, sheet: "Worksheet") -> "native.LayoutFields":
        rows = ((number, _as_bytes(cells, 0)) for number, cells in self._rows(sheet))
        return native.sheet_layout(rows, self.options)

    def _rows(self, sheet: "Worksheet") -> Iterator[tuple[int, list[Cell | None]]]:
        """Those that are not empty. Cells that are merged downwards get the top one's value."""
        # Some programs state a wrong size, beyond which openpyxl would not look.
        sheet.reset_dimensions()
        repeated: dict[int, tuple[Cell | None, int]] = {}
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > MOST_ROWS:
                raise ValueError(f"a sheet has at most {MOST_ROWS:,} rows")
            cells = [None if each.value is None else _cell(each) for each in row]
            while cells and not (cells[-1] and cells[-1].text.strip()):
                cells.pop()
            repeated = {at: pair for at, pair in repeated.items() if number <= pair[1]}
            for at, (cell, _) in repeated.items() if cells else ():
                cells += [None] * (at + 1 - len(cells))
                cells[at] = cell
            for at, last in self._merged.get(number, ()):
                if at < len(cells) and cells[at]:
                    repeated[at] = cells[at], last
            if cells and number > self.options.skip_rows:
                yield number, cells

    def stored_type(self, place: int) -> pa.DataType:
        return MIXED

    def pieces(self) -> Iterator[tuple[Rows, int]]:
        """Rows, with the bytes that count as read for them."""
        if not self.names:
            return
        layout, rows, length = self._layout, Rows(), 0
        header = [name.strip().lower() for name in layout.header]
        with self._opened() as (book, _):
            for number, cells in self._rows(book[self._title]):
                texts = _as_bytes(cells, layout.width)
                repeats_header = layout.width > 1 and [t.strip().lower() for t in texts] == header
                if number >= layout.first_line and not repeats_header:
                    rows[number] = cells
                    length += sum(map(len, texts)) + 100 * len(texts)
                if length >= CHUNK_SIZE:
                    yield rows, 0
                    rows, length = {}, 0
        yield rows, self.size

    def decode(self, piece: tuple[Rows, int]) -> Chunk:
        rows, size = piece

        def column(role: Role, place: int) -> pa.Array:
            cells = [row[place] if place < len(row) else None for row in rows.values()]
            if role == "keep":
                return mixed_column(cells)
            return pa.array([cell.text if cell else "" for cell in cells], pa.large_string())

        too_wide = [at for at, row in enumerate(rows.values()) if len(row) > self._layout.width]
        fault = ("has a cell to the right of the table, with no column to keep",)
        lost = too_wide if self.options.keep is True else []
        return self.assembled(column, list(rows), size, dict.fromkeys(lost, fault))

    @contextmanager
    def _opened(self) -> Iterator[tuple["openpyxl.Workbook", BinaryIO]]:
        load = library("openpyxl").load_workbook
        # openpyxl warns of styles and rules that it would not save again, and nothing is saved.
        warnings.filterwarnings("ignore", module=r"openpyxl\.")
        with locations.open_bytes(self.path) as file:
            if file.peek(4).startswith(OLD_WORKBOOK_START):
                raise CorpusError(f"{self.name} {OLD_WORKBOOK}")
            if not zipfile.is_zipfile(file):
                advice = "If it is text, name its format, as in ", Parameter("format", "csv"), "."
                raise CorpusError(f"{self.name} is cut short, or is not a workbook. ", *advice)
            try:
                if sum(e.file_size for e in zipfile.ZipFile(file).infolist()) > _LARGEST_UNPACKED:
                    raise ValueError(f"it unpacks to over {_LARGEST_UNPACKED >> 30} GiB")
                yield load(file, read_only=True, data_only=True, keep_links=False), file
            except (CorpusError, MemoryError, Warning):
                raise
            except Exception as error:
                # A damaged part can give almost any error.
                raise CorpusError(f"{self.name} cannot be read as a workbook: {error}") from error


def _as_bytes(cells: list[Cell | None], width: int) -> list[bytes]:
    return [cell.text.encode() if cell else b"" for cell in cells] + [b""] * (width - len(cells))


def _cell(cell: "openpyxl.cell.Cell") -> Cell:
    value = cell.value
    if isinstance(value, str):
        return Cell(well_formed(_CODED.sub(lambda code: chr(int(code[1], 16)), value)))
    if isinstance(value, bool):
        return Cell(str(value).upper(), "boolean")
    if isinstance(value, int | float):
        # Excel shows 15 digits, and a whole number is never given an exponent here.
        text = f"{value:.15g}" if value % 1 else str(int(Decimal(repr(value))))
        form = re.sub(r'[\\"]', "", cell.number_format or "")
        if not (text.isdecimal() and _CODE_FORMAT.fullmatch(form)):
            return Cell(text, "number")
        digits, places = text.zfill(form.count("0")), form.count("0") - 1
        # The first place takes the digits that have none of their own.
        return Cell(form.replace("0", "{}").format(digits[:-places], *digits[-places:]))
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        sign = "-" * (value.days < 0)
        return Cell(f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}", "date")
    text = str(value).removesuffix(" 00:00:00")
    # Excel's times have at most milliseconds.
    return Cell(text.removesuffix("000") if "." in text else text, "date")


def write_workbook(tables: Iterator[pa.Table], file: BinaryIO) -> None:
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
    def __init__(self, book: "xlsxwriter.Workbook") -> None:
        self._sheet, self._rows = book.add_worksheet(), 0
        forms = ("@", "0", "hh:mm:ss", "[hh]:mm:ss", *_DATE_FORMATS.values())
        self._formats = {form: book.add_format({"num_format": form}) for form in forms}

    def append(self, table: pa.Table) -> None:
        if table.num_columns > _MOST_COLUMNS:
            raise ValueError(f"A sheet holds at most {_MOST_COLUMNS:,} columns. {_ADVICE}")
        if max(self._rows, 1) + len(table) > MOST_ROWS:
            raise ValueError(f"A sheet holds at most {MOST_ROWS:,} rows. {_ADVICE}")
        # Lists of labels are joined by bars, as in a CSV.
        columns = [as_strings(c) if pa.types.is_list(c.type) else c for c in table.columns]
        header = [] if self._rows else [tuple(map(Cell, table.column_names))]
        for row in [*header, *zip(*map(cells_of, columns), strict=True)]:
            for place, cell in enumerate(row):
                if cell and cell.text and not self._write_value(place, cell):
                    self._write_text(place, cell.text, table.column_names[place])
            self._rows += 1

    def _write_value(self, place: int, cell: Cell) -> bool:
        """False if only text can keep the cell as it is."""
        text, kind, at = cell.text, cell.kind, (self._rows, place)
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
