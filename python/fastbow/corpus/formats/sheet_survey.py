"""What openpyxl does not tell of a sheet that it streams: merged cells and unsaved formulas."""

import re
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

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
