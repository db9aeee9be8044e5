"""Which files of a folder or a glob are read, and what is refused."""

import bz2
import glob
import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from fastbow import corpus
from fastbow.corpus.formats.source import CorpusError

TEXTS = ["late parcel", "wrong invoice"]
FRAME = pd.DataFrame({"text": TEXTS})
CSV, PARQUET = FRAME.to_csv(index=False).encode(), FRAME.to_parquet()
PDF = b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(files):
    for name, content in files.items():
        Path("d", name).parent.mkdir(parents=True, exist_ok=True)
        Path("d", name).write_bytes(content)


def ways(pattern):
    """A glob, and what a shell makes of it."""
    return [pattern, sorted(glob.glob(pattern, recursive=True))]


@pytest.mark.parametrize("table", ["a.csv", "data/a.csv", "_kind=x/a.csv", "notes.csv"])
@pytest.mark.parametrize(
    "beside",
    [
        {"README.txt": b"About"},
        {"README.txt": b"About", "LICENSE": b"Free", "CITATION.cff": b"x", "survey.pdf": PDF},
        {"questions.txt": b"Why?"},
        {"dataset_info.json": b'{"rows": 2}', "codebook.csv": b"column,meaning\na,b\n"},
        {"_committed_7": b"{}", "_started_7": b"", "_temporary/0/a.csv": CSV, "x_$folder$": b""},
    ],
)
def test_what_lies_beside_a_table_is_named_and_not_read(table, beside):
    make({table: CSV, **beside})
    with pytest.warns(UserWarning, match="not read") as caught:
        assert list(corpus.read("d")) == TEXTS
    assert len(caught) == 1
    assert all(name in str(caught[0].message) for name in beside)


@pytest.mark.parametrize(
    "name",
    ["_metadata", "_common_metadata", "_change_data/part-0.parquet", "README.md", "a.csv.metadata"],
)
def test_globs_leave_out_the_same_files(name):
    make({"part-0.parquet": PARQUET, name: PARQUET, "_SUCCESS": b"{}", "~$a.xlsx": b"\0"})
    for paths in ("d", *ways("d/*"), *ways("d/**")):
        with pytest.warns(UserWarning, match=f"not read: '{name.partition('/')[0]}"):
            assert list(corpus.read(paths)) == TEXTS


def test_what_is_asked_for_by_name_is_read():
    make({"_a.csv": CSV, "_change_data/a.csv": CSV, "_change_data/b.csv": CSV, "n.txt": b"x"})
    assert list(corpus.read("d/_change_data/*")) == list(corpus.read("d/_change_data")) == TEXTS * 2
    assert list(corpus.read(["d/_a.csv", "d/n.txt"])) == [*TEXTS, "x"]


def test_the_parts_of_a_job_are_lines():
    make({"part-00000": b"a\nb\n", "part-00001.gz": gzip.compress(b"c\n"), "_SUCCESS": b""})
    assert list(corpus.read("d")) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("kind", "log", "inside"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json", ""),
        ("Delta Lake", "_delta_log/00000000000000000000.json", "a=1/b=2/c=3/d=4/"),
        ("Hudi", ".hoodie/hoodie.properties", "2026/01/02/"),
        ("Iceberg", "metadata/00001-5f.metadata.json", "data/day=1/"),
    ],
)
def test_a_table_with_a_log_is_refused(kind, log, inside):
    make({log: b'{"add": {}}', f"{inside}0.parquet": PARQUET, f"{inside}1.parquet": PARQUET})
    for paths in ("d", f"d/{inside}", *ways("d/*"), *ways("d/**/*.parquet")):
        with pytest.raises(CorpusError, match=kind):
            corpus.read(paths)
    assert list(corpus.read(f"d/{inside}0.parquet")) == TEXTS


def test_workbooks_are_tables_too():
    make({"jan.csv": CSV})
    for count, name in enumerate(["feb", "mar"], 2):
        FRAME.to_excel(f"d/{name}.xlsx", index=False)
        assert list(corpus.read("d")) == TEXTS * count
    FRAME.to_excel("d/jan.xlsx", index=False)
    with pytest.warns(UserWarning, match=r"not read: 'jan\.xlsx'"):
        assert list(corpus.read("d")) == TEXTS * 3


@pytest.mark.parametrize("twin", ["a.parquet", "a.csv.gz", "a.jsonl"])
def test_a_table_that_was_saved_again_is_read_once(twin):
    def saved(frame):
        lines = frame.to_json(orient="records", lines=True).encode()
        packed = gzip.compress(frame.to_csv(index=False).encode())
        return {"a.parquet": frame.to_parquet(), "a.csv.gz": packed, "a.jsonl": lines}[twin]

    frame = FRAME.assign(label=[1, 2])
    make({"a.csv": frame.to_csv(index=False).encode(), twin: saved(frame)})
    with pytest.warns(UserWarning, match=f"not read: '{twin}'"):
        assert list(corpus.read("d")) == TEXTS
    for other in (frame[:1], frame.assign(label=[1, 1]), frame.assign(text="x")):
        make({twin: saved(other)})
        with pytest.raises(CorpusError, match=f"'a.csv', '{twin}', which may be two versions"):
            corpus.read("d")


def test_documents_keep_any_name():
    names = ["README.md", "_index.md", "_posts/a.md", "code/a.json", "code/b.py", "part-1.txt"]
    make({name: name.encode() for name in names})
    assert list(corpus.read("d", label=False)) == names


@pytest.mark.parametrize("name", ["files.csv", "lists/files.csv"])
def test_a_table_is_not_a_document(name):
    make({"a.txt": b"a", "b.txt": b"b", name: b"file,year\na.txt,1\n"})
    with pytest.warns(UserWarning, match=f"not read: '{name}'"):
        assert list(corpus.read("d")) == ["a", "b"]
    make({name: CSV})
    with pytest.raises(CorpusError, match=rf"both tables \('{name}'\) and documents"):
        corpus.read("d")


def test_a_table_beside_the_classes():
    make({"x/1.txt": b"a", "y/1.txt": b"b", "all.csv": CSV})
    with pytest.warns(UserWarning, match=r"not read: 'all\.csv'"):
        assert corpus.read("d").labels() == ["x", "y"]


@pytest.mark.parametrize(
    ("names", "table"),
    [
        (["_misc/1.txt", "notes/1.txt"], CSV),
        (["go/README.md", "rust/README.md"], b"file,year\na,1\n"),
        (["home/may notes.txt", "work/LICENSE-2"], b"file,year\na,1\n"),
    ],
)
def test_classes_and_their_documents_may_be_named_like_notes(names, table):
    make({"all.csv": table, **dict.fromkeys(names, b"a")})
    with pytest.warns(UserWarning, match=r"not read: 'all\.csv'\.$"):
        assert corpus.read("d").labels() == [name.partition("/")[0] for name in names]


def test_given_classes_may_be_named_like_notes():
    make({"code/123456_1": b"a\nb", "license/1.txt": b"c", "readme/1.txt": b"d"})
    for paths in ("d", *ways("d/*")):
        assert corpus.read(paths).labels() == ["code", "license", "readme"]


def test_documents_with_annotations_beside_them():
    make({"1.txt": b"a", "1.json": b'{"spans": []}', "2.txt": b"b", "2.json": b'{"spans": []}'})
    with pytest.warns(UserWarning, match=r"not read: '1\.json', '2\.json'"):
        assert list(corpus.read("d")) == ["a", "b"]


def test_the_only_tables_may_start_with_an_underscore():
    make({"_2025.csv": CSV, "_2026.csv": CSV, "README.md": b"About"})
    with pytest.warns(UserWarning, match="not read: 'README"):
        assert list(corpus.read("d")) == TEXTS * 2


def tar(form):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=form) as archive:
        (member := tarfile.TarInfo("a.csv")).size = len(CSV)
        archive.addfile(member, io.BytesIO(CSV))
    return file.getvalue()


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", CSV)
    return file.getvalue()


NOT_TEXT = [
    ("tar archive", gzip.compress(tar(tarfile.GNU_FORMAT))),
    ("tar archive", tar(tarfile.PAX_FORMAT)),
    ("tar archive", tar(tarfile.USTAR_FORMAT).replace(b"ustar", bytes(5))),
    ("zip archive", zipped()),
    ("7z", b"7z\xbc\xaf\x27\x1c"),
    ("not with gzip", bz2.compress(CSV)),
    ("not with gzip", lzma.compress(CSV)),
    ("compressed twice", gzip.compress(gzip.compress(CSV))),
    ("PDF", PDF),
    ("image", b"\x89PNG\r\n\x1a\n"),
    ("image", b"\xff\xd8\xff\xe0"),
    ("Parquet", gzip.compress(PARQUET)),
]


@pytest.mark.parametrize(("cause", "content"), NOT_TEXT, ids=[cause for cause, _ in NOT_TEXT])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_what_is_not_text_is_refused(cause, content, encoding):
    make({"a.txt": b"mustard", "b": content})
    for path, form in (("d", None), ("d/b", None), ("d/b", "lines")):
        with pytest.raises(CorpusError, match=cause):
            list(corpus.read(path, encoding=encoding, format=form))
    with pytest.warns(UserWarning, match="Skipped 1 bad record"):
        assert list(corpus.read("d", encoding=encoding, skip_bad=True)) == ["mustard"]


def test_a_page_with_a_wrong_checksum():
    content = FRAME.to_parquet(compression=None, write_page_checksum=True)
    make({"a.parquet": content, "b.parquet": content.replace(b"parcel", b"pencil")})
    assert list(corpus.read("d/a.parquet")) == TEXTS
    with pytest.raises(CorpusError, match="damaged"):
        list(corpus.read("d/b.parquet"))
