"""One sheet of an Excel workbook, which openpyxl reads and XlsxWriter writes a row at a time."""

import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from importlib.util import find_spec
from itertools import islice
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

import pyarrow as pa

from fastbow.corpus.cells import MIXED, Cell, as_strings, cells_of, mixed_column, well_formed
from fastbow.corpus.formats.blocks import OLD_WORKBOOK, OLD_WORKBOOK_START
from fastbow.corpus.formats.layout import SAMPLE, Record, names_the_text, sheet_layout
from fastbow.corpus.formats.source import (
    CHUNK_SIZE,
    Chunk,
    CorpusError,
    Table,
    columns_named,
    listed,
)
from fastbow.storage import locations

# A program that cannot compute formulas saves 0 or nothing for them, and sets this.
_NEVER_COMPUTED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


class SheetSurvey(NamedTuple):
    """Rows count from 1, and columns from 0."""

    #: For each row where merged cells start and go down, their columns and their last rows.
    merged: dict[int, list[tuple[int, int]]]
    #: For each column whose formulas were all saved without a value, the last such cell.
    uncomputed: dict[int, str]


def survey(file: Any, title: str) -> SheetSurvey:
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    reader = ExcelReader(file, read_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    archive: ZipFile = reader.archive
    part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == title)
    doubts_formulas = _NEVER_COMPUTED.search(archive.read(reader.parser.workbook_part_name))
    found, computed = SheetSurvey({}, {}), set()
    with archive.open(part) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.endswith("}row"):
                for cell in element.iterfind("*[{*}f][@r]") if doubts_formulas else ():
                    column = coordinate_to_tuple(cell.attrib["r"])[1] - 1
                    found.uncomputed[column] = cell.attrib["r"]
                    if cell.findtext("{*}v") not in (None, "", "0"):
                        computed.add(column)
                element.clear()
            elif element.tag.endswith("}mergeCell"):
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                if bottom > top:
                    found.merged.setdefault(top, []).append((left - 1, bottom))
    for column in computed:
        del found.uncomputed[column]
    return found


MOST_ROWS = 1 << 20
NEEDS_EXTRA = 'Workbooks need the "xlsx" extra: pip install ".[xlsx]" in a clone of fastbow.'

_LARGEST_UNPACKED = 4 << 30
# XML cannot hold control characters, so Excel writes their codes.
_CODED = re.compile(r"_x(00[01][0-9A-F]|005F)_")
# A format such as 00000-0000 shows a code, whose leading zeros matter.
_CODE_FORMAT = re.compile(r"[-()+ ]*0[-() 0]*0")

#: A row's number, and its cells up to the last that is filled.
Row = tuple[int, list[Cell | None]]


class Workbook(Table):
    has_sheets = True
    _survey = SheetSurvey({}, {})

    def _inspect(self) -> None:
        with self._opened() as (book, _):
            sheets = book.worksheets
            if (wanted := self.options.sheet) is not None:
                sheets = [self._sheet_named(str(wanted), sheets)]
            else:
                sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            samples = {sheet.title: self._sample(sheet) for sheet in sheets}
        filled = [title for title, rows in samples.items() if rows]
        fitting = [title for title in filled if names_the_text(self, samples[title])]
        if len(choices := fitting or filled) > 1:
            raise CorpusError(f"{self.name} has the sheets {listed(choices)}. Choose with --sheet.")
        self.title = next(iter(choices), None)
        if self.title is not None:
            with self._opened() as (book, file):
                self._survey = survey(file, self.title)
                sample = self._sample(book[self.title])
            self._layout = sheet_layout(self, sample)
            self._check_formulas()

    def _check_formulas(self) -> None:
        texts, labels, ids, kept = self.chosen[:4]
        for column, cell in self._survey.uncomputed.items():
            message = (
                f"{self.name} was saved without the values of formulas such as that in {cell}. "
                "Open it in a spreadsheet, recalculate it and save it."
            )
            if column in self.stored(texts, labels, ids):
                raise CorpusError(message)
            if column in self.stored(kept):
                warnings.warn(f"{message} Until then, they are copied as 0 or empty.", stacklevel=2)

    def _sheet_named(self, wanted: str, sheets: list[Any]) -> Any:
        titles = [sheet.title for sheet in sheets]
        if found := columns_named(wanted, titles):
            return sheets[found[0]]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
            return sheets[int(wanted) - 1]
        raise CorpusError(f"{self.name} has no sheet {wanted!r}. Its sheets are {listed(titles)}.")

    def _sample(self, sheet: Any) -> list[Record]:
        rows = list(islice(self._rows(sheet), SAMPLE))
        width = max((len(cells) for _, cells in rows), default=0)
        return [Record(_as_bytes(cells, width), number, number + 1) for number, cells in rows]

    def _rows(self, sheet: Any) -> Iterator[Row]:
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
            for at, last in self._survey.merged.get(number, ()):
                if at < len(cells) and cells[at]:
                    repeated[at] = cells[at], last
            if cells and number > self.options.skip_rows:
                yield number, cells

    def type_of(self, place: int) -> Any:
        return MIXED

    def pieces(self) -> Iterator[tuple[list[Row], int]]:
        if self.title is None:
            return
        layout, rows, length = self._layout, list[Row](), 0
        header = [name.strip().lower() for name in layout.header or ()]
        with self._opened() as (book, _):
            for number, cells in self._rows(book[self.title]):
                texts = _as_bytes(cells, layout.width)
                repeats_header = layout.width > 1 and [t.strip().lower() for t in texts] == header
                if number >= layout.first_line and not repeats_header:
                    rows.append((number, cells))
                    length += sum(map(len, texts)) + 100 * len(texts)
                if length >= CHUNK_SIZE:
                    yield rows, 0
                    rows, length = [], 0
        yield rows, self.size

    def decode(self, piece: tuple[list[Row], int]) -> Chunk:
        (rows, size), chosen = piece, self.chosen
        chunk = Chunk(None, None, None, lambda row: f"row {rows[row][0]}", size)
        for row, (_, cells) in enumerate(rows if self.options.keep is True else ()):
            if len(cells) > self._layout.width:
                chunk.faults[row] = "has a cell to the right of the table, with no column to keep"

        def column(place: int) -> list[Cell | None]:
            return [cells[place] if place < len(cells) else None for _, cells in rows]

        texts = {
            at: pa.array([cell.text if cell else "" for cell in column(at)], pa.large_string())
            for at in self.stored(chosen.texts, chosen.labels, chosen.ids)
        }
        kept = {at: mixed_column(column(at)) for at in self.stored(chosen.kept)}
        return self.assembled(chunk, len(rows), texts=texts, labels=texts, ids=texts, kept=kept)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """The workbook, and its file."""
        try:
            import openpyxl
        except ImportError as error:
            raise ImportError(NEEDS_EXTRA) from error
        # openpyxl warns of styles and rules that it would not save again, and nothing is saved.
        warnings.filterwarnings("ignore", module=r"openpyxl\.")
        with locations.open_bytes(self.path) as file:
            if file.peek(4).startswith(OLD_WORKBOOK_START):
                raise CorpusError(f"{self.name} {OLD_WORKBOOK}.")
            if not zipfile.is_zipfile(file):
                raise CorpusError(
                    f"{self.name} is cut short, or is not a workbook. If it is text, name its "
                    "format, as in --format csv."
                )
            try:
                if sum(e.file_size for e in zipfile.ZipFile(file).infolist()) > _LARGEST_UNPACKED:
                    raise ValueError(f"it unpacks to over {_LARGEST_UNPACKED >> 30} GiB")
                options = {"read_only": True, "data_only": True, "keep_links": False}
                yield openpyxl.load_workbook(file, **options), file
            except (CorpusError, MemoryError):
                raise
            except Exception as error:
                # A damaged part can give almost any error.
                raise CorpusError(f"{self.name} cannot be read as a workbook: {error}") from error


def _as_bytes(cells: list[Cell | None], width: int) -> list[bytes]:
    return [cell.text.encode() if cell else b"" for cell in cells] + [b""] * (width - len(cells))


def _cell(cell: Any) -> Cell:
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
