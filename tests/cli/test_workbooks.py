"""Excel workbooks, in the shapes that people save them."""

import datetime
import struct
import warnings
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from fastbow import corpus
from fastbow.corpus.formats import workbook
from openpyxl.cell.rich_text import CellRichText, InlineFont, TextBlock

from tests.cli.support import REVIEWS, run

ROWS = [["Text", "Label"], ["red\r\nkite", 1], [12, 2.0]]


def saved(sheets, path="a.xlsx"):
    with xlsxwriter.Workbook(path) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if title == "hidden":
                sheet.hide()
    return path


def cells(path):
    return [[(c.value, c.data_type) for c in row] for row in openpyxl.load_workbook(path).active]


@pytest.mark.parametrize(
    "sheets",
    [
        {"a": ROWS},
        {"a": [["Export of tickets"], [], *ROWS[:2], [], [" "], ROWS[0], ROWS[2]]},
        {"a": [[], *([None, *row, None, "note"] for row in ROWS)]},
        {"notes": [["Read me"]], "empty": [], "a": ROWS, "hidden": ROWS[:1]},
    ],
)
def test_the_table_is_found(sheets):
    for path in (saved(sheets), saved(sheets, "no extension")):
        data = corpus.read(path)
        assert (list(data), data.labels()) == (["red\r\nkite", "12"], ["1", "2"])


def test_sheets_and_rows_are_chosen():
    path = saved({"2023": ROWS, "May": ROWS[:2]})
    assert [len(list(corpus.read(path, sheet=s))) for s in ("2023", "may", 2)] == [2, 1, 1]
    assert corpus.read(path, 1, 2, sheet=1, header=False, skip_rows=2).labels() == ["2"]
    with pytest.raises(ValueError, match=r"no sheet 'June'. Its sheets are '2023', 'May'"):
        corpus.read(path, sheet="June")
    with pytest.raises(ValueError, match=r"a\.xlsx, row 5: the record has no label"):
        corpus.read(saved({"a": [*ROWS, [], ["fox"]]})).labels()


def test_cells_keep_their_kinds(model):
    book = openpyxl.Workbook()
    values = ["red", "007", 7, 1.5, 123456789012, datetime.datetime(2024, 5, 6), True, 0.1 + 0.2]
    for row in (["text", *"abcdefg"], values):
        book.active.append(row)
    book.active["C2"].number_format = "00000"
    book.save("a.xlsx")
    printed = run("predict", model, "a.xlsx", "--keep-all").stdout
    assert "\nred,007,00007,1.5,123456789012,2024-05-06,TRUE,0.3," in printed
    run("predict", model, "a.xlsx", "--keep-all", "-o", "out.xlsx")
    assert [value for value, _ in cells("out.xlsx")[1][:7]] == ["red", "007", "00007", *values[3:7]]


def test_text_stays_text(model):
    texts = ["=1+1", "{=A1}", "@x", "http://example.com", "<r><t>a</t></r>", "007", "a\x01\r_"]
    Path("a.txt").write_text("\n".join(texts))
    assert not run("predict", model, "a.txt", "--keep-all", "-o", "out.xlsx").stderr
    assert {row[0][1] for row in cells("out.xlsx")} == {"s"}
    assert list(corpus.read("out.xlsx")) == texts


def test_a_workbook_is_copied_without_its_duplicates():
    run("dedupe", saved({"a": [*ROWS, ["Red kite", 3]]}), "--unique", "out.xlsx")
    assert [row[1][0] for row in cells("out.xlsx")] == ["Label", 1, 2]


@pytest.mark.parametrize("copy", ["out.xlsx", "out.csv"])
@pytest.mark.parametrize(
    ("top", "options"),
    [
        ([["text", "Labels", "Labels"]], []),
        ([["text", "Which?", ""], ["Open-Ended Response", "Post", "Bill"]], []),
        ([], ["--no-header", "--text", 1]),
    ],
)
def test_a_copy_has_the_sheets_own_header(copy, top, options):
    rows = [*top, ["red kite", "a", "b"], ["fox", "c", "d"]]
    run("dedupe", saved({"a": [*rows, rows[-1]]}), *options, "--unique", copy)
    read = pd.read_csv if copy == "out.csv" else pd.read_excel
    assert read(copy, header=None, keep_default_na=False).to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\n" * 10, "at most 10 rows"), ("a\n" + "😀" * 16_384, "Row 3 has 32,768 characters")],
    ids=["rows", "characters"],
)
def test_a_sheets_limits(text, message, model, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 10)
    Path("a.txt").write_text(text)
    failed = run("predict", model, "a.txt", "--keep-all", "-o", "out.xlsx", status=1)
    assert message in failed.stderr
    assert [path.name for path in Path().iterdir()] == ["a.txt"]


def test_damaged_and_oversized_workbooks(monkeypatch):
    with zipfile.ZipFile(saved({"a": ROWS})) as whole, zipfile.ZipFile("b.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -60 if "sheet1" in name else None])
    with pytest.raises(ValueError, match=r"b\.xlsx cannot be read as a workbook"):
        list(corpus.read("b.xlsx"))
    monkeypatch.setattr(workbook, "_LARGEST_UNPACKED", 100)
    with pytest.raises(ValueError, match="unpacks to over"):
        corpus.read("a.xlsx")


def test_merged_cells_give_their_value_to_each_row():
    frame = pd.DataFrame({"label": list("aaabb"), "n": range(5), "text": list("vwxyz")})
    frame.set_index(["label", "n"]).to_excel("a.xlsx")
    assert corpus.read("a.xlsx").labels() == list("aaabb")

    with xlsxwriter.Workbook("b.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, text in {
            "A1:A2": "label",
            "B1:C1": "Message",
            "A3:A6": "a",
            "B3:B4": "x",
        }.items():
            sheet.merge_range(cells, text)
        for cell, text in {"B2": "text", "C2": "note", "B5": "y", "A7": "b", "B7": "z"}.items():
            sheet.write(cell, text)
    data = corpus.read("b.xlsx", skip_rows=1)
    assert (list(data), data.labels()) == (list("xyz"), list("aab"))


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
def test_formulas_without_values_are_not_read_as_data(engine, model):
    frame = pd.DataFrame({"text": ["red", "fox"], "both": ['=A2&"!"', '=A3&"!"']})
    frame.to_excel("a.xlsx", index=False, engine=engine)
    command = ["predict", model, "a.xlsx"]
    assert run(*command).stderr == ""
    assert "without the values of formulas" in run(*command, "--keep-all", status=1).stderr
    assert "such as that in B3" in run(*command, "--text", "both", status=1).stderr


def test_formulas_with_values_are_read():
    with xlsxwriter.Workbook("a.xlsx") as book:
        (sheet := book.add_worksheet()).write_column("A1", ["text", "red", "fox"])
        sheet.write("B1", "label")
        sheet.write_formula("B2", "=1-1", value=0)
        sheet.write_formula("B3", "=2-1", value=1)
    assert corpus.read("a.xlsx").labels() == ["0", "1"]


def test_times_and_codes_are_kept(model):
    moment = datetime.datetime(2026, 3, 1, 9, 30, 5, 250_000)
    times = [datetime.time(9, 30), datetime.timedelta(hours=30, seconds=1), moment]
    codes = {"00000\\-0000": "00000-1234", "(000) 000": "(001) 234", "00": "1234"}
    (book := openpyxl.Workbook()).active.append(["text", *"abcdef"])
    book.active.append(["red", *times, 1234, 1234, 1234])
    for column, form in zip("EFG", codes, strict=True):
        book.active[f"{column}2"].number_format = form
    book.save("a.xlsx")
    run("predict", model, "a.xlsx", "--keep-all", "-o", "out.xlsx")
    assert [value for value, _ in cells("out.xlsx")[1][1:7]] == [*times, *codes.values()]
    printed = run("predict", model, "a.xlsx", "--keep-all").stdout
    assert "red,09:30:00,30:00:01,2026-03-01 09:30:05.250," in printed


def test_the_sheet_of_the_queries_is_chosen():
    command = ["search", REVIEWS, "--queries", saved({"a": ROWS, "b": [["text"], ["lamp"]]})]
    assert "Choose with --query-sheet" in run(*command, status=1).stderr
    assert "\nlamp,1," in run(*command, "--query-sheet", "b").stdout


def edited(path, *changes, without=None):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("edited.xlsx", "w") as new:
        for name in set(old.namelist()) - {without}:
            text = old.read(name).decode()
            for before, after in changes:
                text = text.replace(before, after)
            new.writestr(name, text)
    return "edited.xlsx"


def test_strict_open_xml_and_escapes_and_warning_filters():
    path = edited(
        saved({"a": [["text"], ["late parcel"], ["café"], ["a\r"], ["file_x000D_name"]]}),
        ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
        ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
        *(("late parcel", "late_x0020_parcel"), ("é", "_x00E9_"), ("a_x000D_", "a_x000d_")),
    )
    filters = list(warnings.filters)
    assert list(corpus.read(path)) == ["late parcel", "café", "a\r", "file_x000D_name"]
    assert warnings.filters == filters


def test_a_hidden_or_missing_sheet_is_no_empty_table():
    with pytest.raises(ValueError, match="'hidden' is hidden"):
        corpus.read(saved({"a": [], "hidden": ROWS}))
    assert len(list(corpus.read("a.xlsx", sheet="hidden"))) == 2
    with pytest.raises(ValueError, match="sheet 'May' is damaged"):
        corpus.read(edited(saved({"May": ROWS}), without="xl/worksheets/sheet1.xml"))


def test_error_cells_are_blank_and_counted_but_copied():
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["#DIV/0!", "a"], ["#DIV/0!", "b"], ["red", "#N/A"]):
        book.active.append(row)
    book.save("a.xlsx")
    with pytest.warns(UserWarning, match=r"read 2 cells with an error .* A2"):
        assert list(corpus.read("a.xlsx", label=False)) == ["", "", "red"]
    run("dedupe", "a.xlsx", "--unique", "out.xlsx")
    copy = openpyxl.load_workbook("out.xlsx", data_only=True).active
    assert (copy.max_row, copy["B4"].value, copy["B4"].data_type) == (4, "#N/A", "e")


@pytest.mark.parametrize("value", ["", 0])
def test_one_formula_without_a_value_is_refused(value):
    with xlsxwriter.Workbook("a.xlsx") as book:
        (sheet := book.add_worksheet()).write("A1", "text")
        sheet.write_formula("A2", '="late "&"parcel"', value=value)
        sheet.write_formula("A3", '="red"', value="red")
    no_flag = [('fullCalcOnLoad="1"', "")] if value == "" else []
    with pytest.raises(ValueError, match="such as that in A2"):
        corpus.read(edited("a.xlsx", *no_flag))


def test_a_sheets_survey_header_and_footer_are_left_out(monkeypatch):
    monkeypatch.setattr(workbook, "CHUNK_SIZE", 100)
    top = [["Respondent ID", "Collector ID", "text"], [None, None, "Open-Ended Response"]]
    rows = [[number, 7, "red"] for number in range(50)]
    with pytest.warns(UserWarning, match="left out"):
        texts = list(corpus.read(saved({"a": [*top, *rows, [], ["Grand Totals (50 records)"]]})))
    assert texts == ["red"] * 50


def test_dates_before_1900():
    dates = [datetime.date(1812, 2, 7), datetime.datetime(1899, 1, 1, 9, 30)]
    pd.DataFrame({"text": dates}).to_excel("a.xlsx", engine="openpyxl")
    assert list(corpus.read("a.xlsx")) == ["1812-02-07", "1899-01-01 09:30:00"]


def test_xls():
    xlwt = pytest.importorskip("xlwt")
    sheet = (book := xlwt.Workbook()).add_sheet("a")
    for row, value in enumerate(["text", " café", 12, True, datetime.date(2026, 3, 1)]):
        sheet.write(row, 1, value, xlwt.easyxf(num_format_str="d-mmm" if row == 4 else "General"))
        sheet.write(row, 2, xlwt.Formula('"a"&"b"') if row else "both")
    sheet.write(0, 0, "label")
    sheet.write_merge(1, 4, 0, 0, "a")
    book.save("a.xls")
    data = corpus.read("a.xls")
    assert (list(data), data.labels()) == ([" café", "12", "TRUE", "2026-03-01"], ["a"] * 4)
    with pytest.raises(ValueError, match="such as that in C5"):
        corpus.read("a.xls", text="both")


def test_codes_keep_their_zeros_in_xls():
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    for title, form in {"a": "00000", "b": "000\\-00", "c": "0 €"}.items():
        sheet, code = book.add_sheet(title), xlwt.easyxf(num_format_str=form)
        # Neighbouring numbers share a record, and a large one has a record of its own kind.
        for column, (name, number) in enumerate({"label": 7, "text": 123}.items()):
            sheet.write(0, column, name)
            sheet.write(1, column, number, code if column else xlwt.Style.default_style)
        sheet.write(2, 1, 45, code)
        sheet.write(3, 1, 12345678901, code)
    book.save("a.xls")
    assert [list(corpus.read("a.xls", label=False, sheet=title)) for title in "abc"] == [
        ["00123", "00045", "12345678901"],
        ["001-23", "000-45", "123456789-01"],
        ["123", "45", "12345678901"],
    ]
    assert list(corpus.read("a.xls", "label", sheet="a")) == ["7", "", ""]


def test_codes_keep_their_zeros_in_xlsb():
    def record(kind, form="", *values, texts=()):
        data = struct.pack(f"<{form}", *values)
        data += b"".join(struct.pack("<I", len(t)) + t.encode("utf-16-le") for t in texts)
        return bytes([*([kind] if kind < 128 else [kind % 128 + 128, kind >> 7]), len(data)]) + data

    plain, code = (record(0x2F, "HH12x", 0, number) for number in (0, 164))
    formats = record(0x267, "I", 1) + record(0x2C, "H", 164, texts=["00000"])
    rows = [
        record(6, "II", 0, 0, texts=["label"]) + record(6, "II", 1, 0, texts=["text"]),
        record(5, "IId", 0, 0, 7) + record(5, "IId", 1, 1, 123),
        record(5, "IId", 0, 1, 8) + record(0x10, "Id", 1, 45),
    ]
    table = b"".join(record(0, "I", at) + row for at, row in enumerate(rows))
    listed = record(0x9C, "II", 0, 1, texts=["r1", "a"]) + record(0x90) + record(0x84)
    link = '<Relationships><Relationship Id="r1" Target="worksheets/s.bin"/></Relationships>'
    with zipfile.ZipFile("a.xlsb", "w") as book:
        book.writestr("xl/workbook.bin", listed)
        book.writestr("xl/_rels/workbook.bin.rels", link)
        book.writestr("xl/styles.bin", formats + record(0x269, "I", 2) + plain + code)
        sheet = record(0x94, "4I", 0, 2, 0, 1) + record(0x91) + table + record(0x92)
        book.writestr("xl/worksheets/s.bin", sheet + record(0x82))
    data = corpus.read("a.xlsb")
    assert (list(data), data.labels()) == (["00123", "00045"], ["7", "00008"])


def test_a_styled_space_is_kept_without_its_mark():
    bold = InlineFont(b=True)
    (book := openpyxl.Workbook()).active.append(["text"])
    book.active["A2"] = CellRichText(TextBlock(bold, "late"), " ", TextBlock(bold, "parcel"))
    book.save("a.xlsx")
    with xlsxwriter.Workbook("b.xlsx") as other:
        (sheet := other.add_worksheet()).write("A1", "text")
        sheet.write_rich_string("A2", "late ", other.add_format({"bold": True}), "parcel")
    for path in ("a.xlsx", "b.xlsx"):
        assert list(corpus.read(edited(path, (' xml:space="preserve"', "")))) == ["late parcel"]
    quoted = edited(saved({"a": [["text"], ["red"]]}), ("red</t>", "<![CDATA[<t> a<]]></t>"))
    assert list(corpus.read(quoted)) == ["<t> a<"]


def test_open_document():
    def cell(text, kind="string", more=""):
        tag = "table:table-cell"
        return f'<{tag} office:value-type="{kind}" {more}><text:p>{text}</text:p></{tag}>'

    rows = [
        cell("label") + cell("text"),
        cell("a", more='table:number-rows-spanned="2"') + cell("red"),
        "<table:covered-table-cell/>" + cell("00123", "float", 'office:value="123"'),
    ]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("book", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    data = corpus.read("book")
    assert (list(data), data.labels()) == (["red", "00123"], ["a", "a"])


def test_a_written_sheet_is_easy_to_read(model):
    run("predict", model, saved({"a": [["text"], ["red kite " * 3]]}), "--keep-all", "-o", "o.xlsx")
    sheet = openpyxl.load_workbook("o.xlsx").active
    score = next(below for top, below in sheet.columns if top.value == "score")
    assert (sheet.freeze_panes, score.number_format) == ("A2", "0.000")
    assert 27 < sheet.column_dimensions["A"].width < 32
    run("predict", model, "a.xlsx", "-o", "o.xls", status=1)
