"""CSV and TSV as people save them."""

import csv
import io
import random

import pytest
from fastbow import corpus
from fastbow.corpus.formats import blocks, text
from fastbow.corpus.formats.source import CorpusError

ROWS = [("Café, good", "007"), ('a "cheap" one; so-so', "NA"), ("two\nlines", "1.0"), ("ok", "b")]
HEADER = ("text", "label")


def table(rows=(HEADER, *ROWS), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def pairs(read):
    return list(zip(read, read.labels(), strict=True))


@pytest.fixture
def opened(tmp_path):
    def opened(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return corpus.read(tmp_path / name, **options)

    return opened


@pytest.fixture(params=[16, 1 << 20], ids=["tiny blocks", "one block"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "CHUNK_SIZE", request.param)


SAVED = {
    "clean": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "BOM": "\ufeff" + table(quoting=csv.QUOTE_ALL),
    "CRLF": table(lineterminator="\r\n"),
    "doubled returns": table(lineterminator="\r\r\n"),
    "returns": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "no last newline": table().rstrip(),
    "empty rows": table([(), ("", ""), HEADER, (), *ROWS[:2], ("", " "), *ROWS[2:], ("", "")]),
    "spare columns": table([("", *row, "", "") for row in (HEADER, *ROWS)]),
    "trailing delimiters": table([HEADER, *((*row, "") for row in ROWS)]),
    "short rows": table([(*HEADER, "note"), *ROWS]),
    "title": "Reviews of May\n" + table(),
    "title in a sheet": "Reviews;\n;\n" + table(delimiter=";"),
    "title that stands apart": "Exported,today\n\n" + table(),
    "Excel's hint": "sep=;\n" + table(delimiter=";"),
    "letter case": table([("TEXT ", "Label"), *ROWS]),
    "joined": table([HEADER, *ROWS[:2]]) + table([HEADER, *ROWS[2:]]),
    "joined in another case": table([HEADER, *ROWS[:2], ("Text", "LABEL"), *ROWS[2:]]),
    "joined with BOMs": "".join(
        "\ufeff" + table([HEADER, *rows], quoting=csv.QUOTE_ALL) for rows in (ROWS[:2], ROWS[2:])
    ),
    "spaces after commas": 'label, text\n007, "Café, good"\nNA, a "cheap" one; so-so\n'
    '1.0, "two\nlines"\nb, ok\n',
}


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize("name", ["a.csv", "no-extension"])
@pytest.mark.parametrize("form", SAVED)
def test_ways_of_saving(opened, form, name):
    assert pairs(opened(SAVED[form], name)) == ROWS


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (table([("v1", "v2"), *ROWS]), "are 'v1', 'v2'.*text=", {"text": "v1", "label": "V2"}),
        (table([("text", "y"), *ROWS]), "are 'text', 'y'.*label=", {"label": "y"}),
        (table(ROWS), "header=False", {"header": False, "text": 1, "label": 2}),
        ("Exported,today\n" + table(), "skip_rows=1", {"skip_rows": 1}),
        ("Text\n" + table(), "skip_rows=1", {"skip_rows": 1}),
        (table(delimiter=":"), "no column 'text'", {"delimiter": ":"}),
        (table().encode("latin-1"), "line 2: .*encoding=", {"encoding": "latin-1"}),
        (table().encode("utf-16"), "encoding=.*utf-16", {"encoding": "utf-16"}),
        (table().encode("utf-16-be"), "encoding=", {"encoding": "utf-16-be"}),
    ],
)
def test_a_message_names_what_settles_it(opened, content, message, options):
    with pytest.raises(CorpusError, match=message):
        pairs(opened(content))
    assert pairs(opened(content, **options)) == ROWS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Text,TEXT\na,b\n", {}, "2 columns named 'text'"),
        ("text,label\na,b\n", {"label": "text"}, "the same column"),
        ("text,label\na,b\n", {"id": "key"}, "no column 'key'.*id="),
        ("Well done!,1\n2,0\n", {"text": 2}, "header=False"),
        ("a,b;c\nd,e;f\n", {"header": False, "text": 1}, "delimiter="),
        ("a,b\n", {"header": False, "text": 3}, "Its columns are '1', '2'"),
        ("Title\na,b\nc,d\n", {"header": False, "text": 1, "label": 2}, "line 1: .*skip_rows="),
        (b"PK\x03\x04\x14\0", {}, "zip archive"),
        (b"BZh91AY&SY", {}, "not with gzip or zstd"),
    ],
)
def test_other_messages(opened, content, options, message):
    with pytest.raises(CorpusError, match=message):
        list(opened(content, **options))


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"one, two,x", "has 3 cells, but the table has 2"),
        (b"alone", "has 1 cell, but the table has 2"),
        (b"unlabelled,", "has no label"),
        (b'"open,x', "never closed.*quotes=False"),
        (b'"a "b" c",x', "not doubled"),
        (b"caf\xe9,x", "encoding="),
    ],
)
def test_a_bad_record_is_named_or_counted(opened, line, cause):
    content = b'text,label\n"a\nb",x\n\n' + line + b"\nc,y\nd,z\n"
    with pytest.raises(CorpusError, match=rf"a\.csv, line 5: .*{cause}.*skip_bad=True"):
        list(opened(content))
    read = opened(content, skip_bad=True)
    with pytest.warns(UserWarning, match="Skipped 1 bad record.*line 5"):
        assert pairs(read) == [("a\nb", "x"), ("c", "y"), ("d", "z")]
    assert read.skipped == 1


@pytest.mark.parametrize("content", ["", "\n\n", ",,\n,,\n", "text,label", "\ufeff"])
def test_no_records(opened, content):
    assert pairs(opened(content)) == []


def test_many_empty_rows_do_not_hide_the_table(opened, monkeypatch):
    monkeypatch.setattr(blocks, "_HEAD_SIZE", 100)
    assert pairs(opened(",\n" * 100 + table())) == ROWS


@pytest.mark.filterwarnings("ignore:.*has one column")
def test_one_column(opened):
    assert list(opened('text\nwell, yes\n""\n\n"a\nb"\n')) == ["well, yes", "", "a\nb"]
    assert list(opened("one\nwell, yes\nthree\n", header=False)) == ["one", "well, yes", "three"]


def test_empty_texts_nuls_and_ids(opened):
    (batch,) = opened("Key,text,label\n01,a\0\0,x\n02,,y\n", id="key").batches()
    assert [column.to_pylist() for column in batch] == [["a\0\0", ""], ["x", "y"], ["01", "02"]]


@pytest.mark.usefixtures("block_size")
def test_quotes_that_do_not_pair_are_text_in_a_tsv(opened):
    texts = ['"Hi"', "plain", '"Open, and so on', "in between", '"Yes" she said']
    content = "".join(f"ham\t{text}\n" for text in texts)
    assert list(opened(content, "sms", header=False, text=2, label=1)) == texts


@pytest.mark.usefixtures("block_size")
def test_a_tsv_that_reads_both_ways(opened):
    content = 'label\ttext\na\t"one\nb\ttwo"\n'
    with pytest.raises(CorpusError, match=r"lines 2 to 3.*quotes=True or quotes=False"):
        list(opened(content))
    assert list(opened(content, quotes=True)) == ["one\nb\ttwo"]
    assert list(opened(content, quotes=False)) == ['"one', 'two"']


def test_a_record_over_the_limit(opened, monkeypatch):
    monkeypatch.setattr(blocks, "CHUNK_SIZE", 32)
    for module in (blocks, text):
        monkeypatch.setattr(module, "LARGEST_RECORD", 200)
    assert list(opened("text\na\n" + "x" * 190)) == ["a", "x" * 190]
    for record in ("x" * 201, '"' + "x\n" * 100 + '"'):
        with pytest.raises(CorpusError, match="line 3: the record is longer than the limit"):
            list(opened(f"text\na\n{record}\n"))
    # An open quote holds back no more than the limit, and what it held comes in small batches.
    read = opened('text,label\n"open,x\n' + "fine,y\n" * 100, skip_bad=True)
    with pytest.warns(UserWarning, match="line 2: the record opens a quote"):
        lengths = [len(batch.texts) for batch in read.batches()]
    assert sum(lengths) == 100
    assert max(lengths) <= 12


def test_each_line_that_opens_a_quote_is_bad_by_itself(opened):
    # Each line closes the quote of the one before it, and opens another.
    count = 300
    read = opened("text,label\n" + 'a","b\n' * count, skip_bad=True)
    with pytest.warns(UserWarning, match="line 2: the record opens a quote that is never closed"):
        assert list(read) == []
    assert read.skipped == count


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_what_the_csv_module_writes_is_read_back(opened, monkeypatch, seed):
    draw = random.Random(seed)
    size = draw.choice([5, 17, 64, 300])
    monkeypatch.setattr(blocks, "CHUNK_SIZE", size)
    parts = [*'ab é中😀,;|\t""\'\\\n\0', "\r\n", "word"]
    parts = draw.sample(parts, draw.randint(3, len(parts)))

    def cell():
        return "".join(draw.choices(parts, k=draw.randint(0, 12)))

    rows = [(cell(), cell(), draw.choice(["007", "NA", 'a,"b']), cell()) for _ in range(30)]
    dialect = {
        "delimiter": draw.choice(",;|\t"),
        "lineterminator": draw.choice(["\n", "\r\n"]),
        "quoting": draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
    encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16"])
    header, options = ("id", "text", "label", "note"), {"encoding": encoding, "quotes": True}
    content = table([header, *rows], **dialect)
    batches = list(opened(content.encode(encoding), id="id", **options).batches())
    found = [
        zip(*(c.to_pylist() for c in (b.ids, b.texts, b.labels)), strict=True) for b in batches
    ]
    assert [row for batch in found for row in batch] == [row[:3] for row in rows]

    line = content.count("\n") + 1
    with pytest.raises(CorpusError, match=f"line {line}: the record has no label"):
        list(opened((content + table([("1", "a", "", "")], **dialect)).encode(encoding), **options))


@pytest.mark.usefixtures("block_size")
def test_a_later_header_in_another_order_is_refused(opened):
    with pytest.raises(CorpusError, match=r"line 3: .*another order"):
        list(opened("text,label\ngood,a\nlabel,text\nb,bad\n", skip_bad=True))


@pytest.mark.parametrize(
    ("content", "texts", "message"),
    [
        ("text\r\ngood\r\n\r\nbad\r\n", ["good", "bad"], "empty rows, from line 3"),
        ("text\ngood\ntext\nbad\n", ["good", "text", "bad"], "line 3: .*same as the header"),
    ],
)
def test_one_column_warns_of_a_row_that_may_or_may_not_be_a_document(
    opened, content, texts, message
):
    with pytest.warns(UserWarning, match=message):
        assert list(opened(content)) == texts
