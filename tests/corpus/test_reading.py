"""What all formats share: paths, compression, standard input, and the corpus itself."""

import gc
import io
import os
import pickle
import random
import tempfile
import threading
from pathlib import Path

import pyarrow as pa
import pytest
from fastbow import CountVectorizer, corpus
from fastbow.corpus.formats import blocks
from fastbow.corpus.formats.source import CorpusError
from fastbow.corpus.reading import sources_of
from fastbow.errors import Parameter

TEXTS = ["red café", "grey heron"]
FILES = {
    "a.csv": "text,label\nred café,x\ngrey heron,y\n",
    "a.TSV": "text\tlabel\nred café\tx\ngrey heron\ty\n",
    "a.jsonl": '{"text": "red café", "label": "x"}\n{"text": "grey heron", "label": "y"}\n',
    "a.ft": "__label__x red café\n__label__y grey heron\n",
    "a.txt": "red café\ngrey heron\n",
}


def packed(data, codec):
    return pa.compress(data, codec, asbytes=True) if codec else data


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(("codec", "suffix"), [(None, ""), ("gzip", ".gz"), ("zstd", ".zst")])
@pytest.mark.parametrize("name", FILES)
def test_files_and_standard_input(tmp_path, monkeypatch, name, codec, suffix, encoding):
    data = packed(FILES[name].encode(encoding), codec)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    for path in (write(tmp_path / (name + suffix), data), "-"):
        read = corpus.read(path, encoding=encoding)
        assert list(read) == list(read) == TEXTS
        assert name == "a.txt" or read.labels() == ["x", "y"]


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_compressed_files_joined_or_cut(tmp_path, codec):
    assert list(corpus.read(write(tmp_path / "a", packed(b"a b\n", codec) * 2))) == ["a b"] * 2
    data = packed(random.Random(0).randbytes(500).hex("\n", 9).encode(), codec)
    with pytest.raises(CorpusError, match="cut is damaged or cut short"):
        list(corpus.read(write(tmp_path / "cut", data[:-20])))


def test_the_copy_of_standard_input_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a b\n")))
    read = corpus.read("-")
    assert len(os.listdir(tmp_path)) == 1
    del read
    gc.collect()
    assert os.listdir(tmp_path) == []


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_read_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=write, args=(pipe, FILES["a.csv"]), daemon=True)
    writer.start()
    read = corpus.read(pipe)
    writer.join()
    assert list(read) == list(read) == TEXTS


def test_globs(tmp_path):
    for name in ("b.csv", "a.csv", "in/c.csv", "[1].tsv"):
        write(tmp_path / name, f"text\n{name}\n")
    assert list(corpus.read(tmp_path / "*.csv")) == ["a.csv", "b.csv"]
    assert list(corpus.read(tmp_path / "**")) == ["[1].tsv", "a.csv", "b.csv", "in/c.csv"]
    assert list(corpus.read([tmp_path / "b.csv", tmp_path / "[1].tsv"])) == ["b.csv", "[1].tsv"]


@pytest.mark.parametrize("name", ["a.csv", "*.csv", "**"])
def test_a_path_that_finds_no_file(tmp_path, name):
    with pytest.raises(FileNotFoundError) as caught:
        corpus.read(tmp_path / name)
    assert caught.value.filename == str(tmp_path / name)


@pytest.mark.parametrize("name", FILES)
def test_a_pickled_source_gives_the_same_chunks(tmp_path, monkeypatch, name):
    monkeypatch.setattr(blocks, "CHUNK_SIZE", 8)
    (source,) = sources_of(corpus.read(write(tmp_path / name, FILES[name])))
    for each in (source, pickle.loads(pickle.dumps(source))):
        assert [chunk.texts.to_pylist() for chunk in each.chunks()] == [[text] for text in TEXTS]


def test_formats_mix_and_a_vectorizer_takes_them(tmp_path):
    read = corpus.read([write(tmp_path / name, content) for name, content in FILES.items()])
    expected = CountVectorizer().fit_transform(TEXTS * len(FILES))
    assert (CountVectorizer().fit_transform(read) != expected).nnz == 0


def test_labels_that_look_alike(tmp_path):
    read = corpus.read(write(tmp_path / "a.csv", "text,label\na,Spam\nb,spam \nc,ham\n"))
    with pytest.warns(UserWarning, match="'spam ' as 'Spam'"):
        assert read.labels() == ["Spam", "Spam", "ham"]


def test_labels_of_two_types(tmp_path):
    write(tmp_path / "a.jsonl", '{"text": "a", "label": "one"}\n')
    write(tmp_path / "b.jsonl", '{"text": "b", "label": 1}\n')
    with pytest.raises(CorpusError, match="different types"):
        corpus.read(tmp_path / "*").labels()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "docx"}, "format must be one of"),
        ({"encoding": "klingon"}, "encoding must be"),
        ({"delimiter": "::"}, "delimiter must be"),
        ({"skip_rows": -1}, "skip_rows"),
        ({"format": "lines", "text": "body"}, "no text column"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        corpus.read(write(tmp_path / "a.csv", FILES["a.csv"]), **options)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"red,a\nfox,b\n", {"text": ..., "header": False, "format": "lines"}),
        (b"text,label\ncaf\xe9,a\n", {"encoding": ..., "skip_bad": True}),
        (b"x,y\ntext,label\nred,a\n", {"skip_rows": 1, "text": ...}),
    ],
)
def test_an_error_carries_its_keywords_through_a_pickle(tmp_path, content, advice):
    with pytest.raises(CorpusError) as caught:
        list(corpus.read(write(tmp_path / "a.csv", content)))
    error = pickle.loads(pickle.dumps(caught.value))
    assert {p.name: p.value for p in error.args if isinstance(p, Parameter)} == advice
    assert str(error) == str(caught.value)
    assert " --" not in str(error)


def test_a_warning_names_keywords(tmp_path):
    read = corpus.read(write(tmp_path / "a.csv", "text,label\nred,a;b\nfox,b\n"))
    with pytest.warns(UserWarning, match="Pass label_separator=';' if"):
        read.labels()


@pytest.mark.parametrize("given", ["a.csv", ["a.csv"], Path("a.csv")])
@pytest.mark.parametrize("options", [{}, {"text": "body"}])
def test_the_class_points_to_read(given, options):
    with pytest.raises(TypeError, match=r"use corpus\.read"):
        corpus.Corpus(given, **options)
