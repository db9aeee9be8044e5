"""JSON Lines, Parquet, plain lines, fastText's lines and folders."""

import gzip
import json
import pickle
import random

import pyarrow as pa
import pytest
from fastbow import corpus
from fastbow.corpus import paths
from fastbow.corpus.formats import blocks, parquet
from fastbow.corpus.formats.source import CorpusError
from fastbow.corpus.reading import sources_of
from pyarrow.parquet import write_table


def pairs(read):
    return list(zip(read, read.labels(), strict=True))


@pytest.fixture
def opened(tmp_path):
    def opened(content, name="a.jsonl", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return corpus.read(tmp_path / name, **options)

    return opened


@pytest.fixture
def from_parquet(tmp_path):
    def from_parquet(columns, **options):
        write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=2)
        return corpus.read(tmp_path / "a.parquet", **options)

    return from_parquet


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return tmp_path

    return folder


@pytest.fixture(params=[16, 1 << 20], ids=["tiny blocks", "one block"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "CHUNK_SIZE", request.param)


@pytest.mark.parametrize("seed", range(30))
def test_what_the_json_module_writes_is_read_back(opened, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(blocks, "CHUNK_SIZE", draw.choice([5, 64, 300]))
    labels = draw.choice([["007", "NA", "2020-01-01"], [0, -7, 2**62], [True, False]])
    rows, lines = [], []
    for _ in range(30):
        text = "".join(draw.choices('ab é中😀\u2028{}"\\\r\n\t\0', k=draw.randint(0, 12)))
        rows.append((text, draw.choice(labels)))
        items = [("text", text), ("label", rows[-1][1]), ("x", draw.choice([1, [{"text": 2}]]))]
        line = json.dumps(dict(draw.sample(items, 3)), ensure_ascii=draw.random() < 0.5)
        lines.append(line + draw.choice(["\n", "\n", "\r\n", "\n\n"]))
    content = "".join(lines)
    assert repr(pairs(opened(content, draw.choice(["a.jsonl", "a"])))) == repr(rows)
    with pytest.raises(CorpusError, match=f"line {content.count(chr(10)) + 1}: .* no label"):
        list(opened(content + '{"text": "a"}'))


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["1", "2"], [1, 2]),
        (["true", "false"], [True, False]),
        (["1.50", "2"], ["1.50", "2"]),
        (['"a"', "2"], ["a", "2"]),
        ([str(2**70), "2"], [str(2**70), "2"]),
        (['["a", "b"]', '"c"', "[]"], [["a", "b"], ["c"], []]),
    ],
)
def test_json_labels(opened, written, labels):
    content = "".join(f'{{"text": "t", "label": {label}}}\n' for label in written)
    assert repr(opened(content).labels()) == repr(labels)


@pytest.mark.usefixtures("block_size")
def test_json_texts(opened):
    written = ["null", "NaN", "12", r'"cut \ud83d"', r'"\ude00 cut"', r'"\ud83d\ude00"']
    content = "\ufeff" + "".join(f'{{"Text": {text}}}\n' for text in written) + '{"TEXT": "a"}'
    assert list(opened(content, text="Text")) == [
        "",
        "",
        "12",
        "cut \ufffd",
        "\ufffd cut",
        "😀",
        "a",
    ]


def test_blank_lines_do_not_hide_json(opened):
    assert list(opened("\n" * 200 + '{ "text": "a" }\n', "a")) == ["a"]


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "cut', "not valid JSON"),
        (b'{"text": "a", "label": "x"}{"text": "b", "label": "x"}', "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"label": "x"}', "no key 'text'"),
        (b'{"text": "a", "label": null}', "no label"),
        (b'{"text": ["a"], "label": "x"}', "not a string"),
        (b'{"text": "caf\xe9", "label": "x"}', "encoding="),
        pytest.param(b"[" * 100_000, "nested too deep", id="deep"),
    ],
)
def test_a_bad_json_record_is_named_or_counted(opened, line, cause):
    content = b'{"text": "a", "label": "x"}\n' + line + b'\n{"text": "b", "label": "y"}\n'
    with pytest.raises(CorpusError, match=rf"a\.jsonl, line 2: .*{cause}"):
        list(opened(content))
    read = opened(content, skip_bad=True)
    with pytest.warns(UserWarning, match="Skipped 1 bad record"):
        assert pairs(read) == [("a", "x"), ("b", "y")]
    assert read.skipped == 1


def test_a_late_json_label_of_another_kind(opened):
    content = '{"text": "a", "label": 1}\n' * 100 + '{"text": "a", "label": "x"}\n'
    with pytest.raises(CorpusError, match=r"line 101: .*not a whole number"):
        list(opened(content))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("value", [[{"text": "a"}], [{"text": "a"}, {"text": "b"}]])
def test_a_json_array_is_read(opened, value, indent):
    assert list(opened(json.dumps(value, indent=indent), "a.json")) == [v["text"] for v in value]


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_json_strings_may_have_control_characters(opened, name):
    lines = ['{"text": "a\tb\x01 \\ud83d"}', '{"text": "\\\\ud83d", "x": -Infinity}']
    content = "\n".join(lines) if name == "a.jsonl" else f"[{','.join(lines)}]"
    assert list(opened(content, name)) == ["a\tb\x01 \ufffd", "\\ud83d"]


def test_only_the_keys_that_are_read_must_be_in_the_encoding(opened):
    content = b'{"text": "a", "x": "b"}\n{"text": "c", "x": ["caf\xe9"]}\n'
    assert list(opened(content)) == ["a", "c"]
    with pytest.raises(CorpusError, match=r"line 2: .*encoding="):
        list(opened(content, keep="x"))


def test_json_may_be_nested_to_the_limit(opened):
    def content(depth):
        return f'{{"text": "a"}}\n{{"text": "b", "x": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'

    assert list(opened(content(1000), keep=True)) == ["a", "b"]
    with pytest.raises(CorpusError, match="line 2: the record is nested too deep"):
        list(opened(content(1001)))


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'[{"text": "a"} {"text": "b"}]', "item 2: .*a comma or a bracket is missing"),
        (b'[{"text": "a"}, {"text": "b', "item 2: the array is not valid JSON"),
        (b'[{"text": "a"}] []', "more text after its JSON array"),
        (b'[{"text": "a"}, {"text": "caf\xe9"}]', "encoding="),
        (b"[1, 2]", "its items are not objects"),
    ],
)
def test_a_broken_json_array_stops_the_reading(opened, content, message):
    with pytest.raises(CorpusError, match=message):
        list(opened(content, "a.json", skip_bad=True))


@pytest.mark.parametrize(("key", "other"), [("Straße", "STRASSE"), ("ΟΔΌΣ", " οδός ")])
def test_names_match_in_any_case_beyond_ascii(opened, key, other):
    content = "".join(json.dumps({name: name}) + "\n" for name in (key, other))
    assert list(opened(content, text=key)) == [key, other]
    assert list(opened(f"{other},n\na,1\n", "a.csv", text=key)) == ["a"]


@pytest.mark.parametrize(
    "texts",
    [
        pa.array(["é", None, "c"]),
        pa.array(["é", None, "c"], pa.large_string()),
        pa.array(["é", None, "c"]).dictionary_encode(),
        pa.array(["é".encode(), None, b"c"]),
    ],
    ids=lambda texts: str(texts.type),
)
def test_parquet_texts(from_parquet, texts):
    assert list(from_parquet({"n": [1, 2, 3], "Text": texts})) == ["é", "", "c"]


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (pa.array(["007", "NA"]).dictionary_encode(), ["007", "NA"]),
        (pa.array([1, 2], pa.uint8()), [1, 2]),
        ([True, False], [True, False]),
        ([1.5, 2.0], ["1.5", "2.0"]),
        ([["a", "b"], []], [["a", "b"], []]),
        (pa.array([[1], [2, 3]], pa.large_list(pa.int8())), [[1], [2, 3]]),
    ],
)
def test_parquet_labels(from_parquet, written, labels):
    assert repr(from_parquet({"text": ["a", "b"], "label": written}).labels()) == repr(labels)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"body": ["a"]}, "Its columns are 'body'"),
        ({"text": [["a"]]}, "not text"),
        ({"text": ["a"], "label": [{"a": 1}]}, "not labels"),
        ({"text": [*"abc"], "label": [1, 2, None]}, "row 3: the record has no label"),
        ({"text": [*"abc"], "label": [1, 2, float("nan")]}, "row 3: the record has no label"),
        ({"text": [b"a", b"b", b"\xe9"]}, "row 3: the record is not valid UTF-8"),
        ({"text": ["a", None, "x" * 101]}, "row 3: the record is longer than the limit"),
    ],
)
def test_parquet_messages(from_parquet, monkeypatch, columns, message):
    monkeypatch.setattr(parquet, "LARGEST_RECORD", 100)
    with pytest.raises(CorpusError, match=message):
        list(from_parquet(columns))


def test_parquet_by_content_and_cut_short(from_parquet, opened, tmp_path):
    assert list(from_parquet({"text": pa.array([], pa.string())})) == []
    from_parquet({"text": ["a"]})
    content = (tmp_path / "a.parquet").read_bytes()
    assert list(opened(content, "part-0")) == ["a"]
    with pytest.raises(CorpusError, match="cut is damaged, or is not Parquet"):
        opened(content[:-9], "cut")


def pieces_of(path):
    (source,) = sources_of(corpus.read(path))
    return [
        (part.first, [t for chunk in part.chunks() for t in chunk.texts.to_pylist()])
        for part in pickle.loads(pickle.dumps(source.partitions()))
    ]


def test_parquet_pieces(from_parquet, monkeypatch, tmp_path):
    monkeypatch.setattr(parquet, "_PARTITION_SIZE", 1)
    from_parquet({"text": [*"abcde"]})
    assert pieces_of(tmp_path / "a.parquet") == [(0, ["a", "b"]), (2, ["c", "d"]), (4, ["e"])]


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines(opened, ending):
    lines = ["", '"Café, he said', " ", "a\u2028b\x0cc", "", "last"]
    assert list(opened("\ufeff" + ending.join(lines), "a.txt")) == lines
    assert list(opened(ending.join(lines) + ending, "a.txt", skip_rows=2)) == lines[2:]


def test_a_stray_return_does_not_end_a_line(opened):
    assert list(opened("a\rb\r\nc\r\n", "a.txt")) == ["a\rb", "c"]


@pytest.mark.parametrize("at", [0, 1])
def test_prose_is_not_taken_for_a_header(opened, at):
    lines = ["Hello there", "So long", "That is all"]
    lines.insert(at, "Text, images, and sound")
    assert list(opened("\n".join(lines), "a.txt")) == lines


def test_messages_about_lines(opened):
    with pytest.raises(CorpusError, match="one document to a line, so it has no labels"):
        opened("a b\n", "a.txt").labels()
    with pytest.raises(CorpusError, match=r"line 2: .*encoding="):
        list(opened(b"a b\ncaf\xe9\n", "a.txt"))
    with pytest.raises(CorpusError, match="format='lines'"):
        opened("yes, please\nno, thanks\nwell, maybe\n", "a.txt")
    assert list(opened("text\na\n", "a.csv", format="lines")) == ["text", "a"]


@pytest.mark.usefixtures("block_size")
def test_fasttext(opened):
    content = "__label__007 Café, good\r\n\n__label__b\tx__label__y\n"
    assert pairs(opened(content, "a.txt")) == [("Café, good", "007"), ("x__label__y", "b")]
    several = opened(content + "__label__a last __label__b", "a.txt")
    assert several.labels() == [["007"], ["b"], ["a", "b"]]
    with pytest.raises(CorpusError, match="line 4: the record has no label"):
        list(opened(content + "bare\n", "a.txt"))
    assert list(opened(content + "bare\n", "a.txt", label=False))[-1] == "bare"


def test_a_folder_for_each_class(folder, monkeypatch):
    monkeypatch.setattr(paths, "_PARTITION_FILES", 2)
    root = folder(
        {
            "b/deep/1.txt": b"\xef\xbb\xbftwo\nlines",
            "007/2.txt.gz": gzip.compress(b"packed"),
            "007/1.txt": b"",
            "007/.DS_Store": b"\xff",
            "__MACOSX/x": b"\xff",
        }
    )
    (batch,) = corpus.read(root).batches()
    assert batch.texts.to_pylist() == ["", "packed", "two\nlines"]
    assert batch.labels.to_pylist() == ["007", "007", "b"]
    assert batch.ids.to_pylist() == ["007/1.txt", "007/2.txt.gz", "b/deep/1.txt"]
    assert pieces_of(root) == [(0, ["", "packed"]), (2, ["two\nlines"])]


def test_loose_files(folder):
    root = folder({"a/1.txt": b"one", "README": b"about"})
    with pytest.warns(UserWarning, match="not read: 'README'"):
        assert pairs(corpus.read(root)) == [("one", "a")]
    assert list(corpus.read(root, label=False)) == ["about", "one"]
    with pytest.raises(CorpusError, match="needs a folder for each class"):
        corpus.read(root / "a").labels()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"caf\xe9", "encoding="),
        (b"x" * 101, "longer than the limit"),
        (gzip.compress(b"packed", mtime=0)[:-9], "damaged or cut short"),
    ],
    ids=["encoding", "size", "cut"],
)
def test_a_bad_file_in_a_folder(folder, monkeypatch, content, cause):
    monkeypatch.setattr(blocks, "LARGEST_RECORD", 100)
    root = folder({"a/1.txt": b"fine", "a/2.txt": content})
    with pytest.raises(CorpusError, match=rf"file a/2\.txt: .*{cause}"):
        list(corpus.read(root))
    with pytest.warns(UserWarning, match="Skipped 1 bad record"):
        assert list(corpus.read(root, skip_bad=True)) == ["fine"]


@pytest.mark.parametrize("count", [1, 2])
def test_a_folder_of_tables_leaves_its_readme_out(folder, count):
    tables = {f"{n}.csv": b"text,label\na,x\n" for n in range(count)}
    with pytest.warns(UserWarning, match=r"not read: 'README\.md'"):
        read = corpus.read(folder({**tables, "README.md": b"About", "_SUCCESS": b""}))
    assert pairs(read) == [("a", "x")] * count
