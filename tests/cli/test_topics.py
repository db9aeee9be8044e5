"""Grouping texts into topics, through Python and through the command."""

import csv
import random
import re
import unicodedata
from pathlib import Path

import fastbow
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from fastbow import corpus
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from tests import corpora
from tests.cli.support import REVIEWS, installed, run

THEMES = [
    "parcel courier depot tracking address doorstep van sender",
    "invoice refund charged amount bank statement fee price",
    "password reset locked account email screen code phone",
    "blender kettle toaster oven whisk grater ladle sieve",
]


def planted(themes=THEMES, each=30, joiner=" ", filler="the my is and a to"):
    rng, labels = random.Random(0), [at for _ in range(each) for at in range(len(themes))]
    words = (rng.sample(themes[at].split(), 4) + rng.sample(filler.split(), 3) for at in labels)
    return [joiner.join(rng.sample(own, 7)) for own in words], labels


def numbers(found):
    return found.table["topic"].to_pylist()


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def rows_of(path):
    return list(csv.reader(Path(path).read_text("utf-8").splitlines()))


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("is_given", [True, False])
def test_planted_themes_are_found_and_named(count, is_given):
    texts, labels = planted(THEMES[:count])
    found = corpus.topics(texts, count if is_given else None)
    assert adjusted_rand_score(labels, numbers(found)) == 1
    assert ("was chosen" in found.summary) != is_given
    for topic, theme in zip(found.topics, THEMES[:count], strict=True):
        assert topic.size == 30
        assert sorted(topic.terms) == sorted(theme.split())
        assert [numbers(found)[texts.index(text)] for text in topic.examples] == [topic.number] * 3


@pytest.mark.parametrize(
    ("themes", "joiner", "filler"),
    [
        (["посылка курьер склад адрес фургон", "счёт возврат сумма банк цена"], " ", "не на по да"),
        (["पार्सल कूरियर गोदाम पता गाड़ी", "बिल वापसी राशि बैंक कीमत"], " ", "मेरा है और को"),
        (["包裹 快递员 仓库 地址 货车", "发票 退款 金额 银行卡 价格"], "", "我 的 是 了"),
        (["พัสดุ คลังสินค้า ที่อยู่ รถตู้ ขนส่ง", "ใบเสร็จ คืนเงิน ยอดรวม ธนาคาร ราคา"], "", "ฉัน และ คือ ไป"),
    ],
)
def test_other_scripts_give_whole_words(themes, joiner, filler):
    texts, labels = planted(themes, 60, joiner, filler)
    found = corpus.topics(texts, 2)
    assert adjusted_rand_score(labels, numbers(found)) == 1
    for topic, theme in zip(found.topics, themes, strict=True):
        assert set(topic.terms[:3]) <= set(theme.split())
        assert not any(unicodedata.category(term[0]).startswith("M") for term in topic.terms)


def test_phrases_are_spelled_as_in_the_texts():
    rng, tails = (
        random.Random(0),
        ["today", "again", "now", "still", "please", "twice", "here", "why"],
    )
    starts = ["Top-up failed. Sorry", "I haven't received", "The Bank of England"]
    texts = [f"{start} {' '.join(rng.sample(tails, 3))}" for start in starts for _ in range(20)]
    terms = [topic.terms for topic in corpus.topics(texts, 3).topics]
    assert terms == [["top-up failed", "sorry"], ["haven't received"], ["the bank of england"]]


def test_neither_order_nor_threads_change_the_groups(passages, monkeypatch):
    texts = [passage.text for passage in passages[:600]]
    expected = numbers(corpus.topics(texts, 7))
    assert sorted(set(expected) - {None}) == [1, 2, 3, 4, 5, 6, 7]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert numbers(corpus.topics(texts, 7)) == expected
    again = numbers(corpus.topics(texts[::-1], 7))
    assert len(set(zip(expected, again[::-1], strict=True))) == len(set(expected))
    tied = ["red apple", "green apple", "fast car", "slow car"]
    firsts = [corpus.topics([*texts, "hello"], 2).topics[0] for texts in (tied, tied[::-1])]
    assert firsts[0] == firsts[1]


def test_codes_are_not_stemmed():
    themes = ["parcel is late", "invoice is wrong", "password was reset"]
    texts = [f"Your {themes[at % 3]} ref {100000 + at}" for at in range(900)]
    assert numbers(corpus.topics(texts)) == [1, 2, 3] * 300


def test_a_much_repeated_text_can_be_a_topic():
    found = corpus.topics(planted(THEMES[:2], 6)[0] + ["password reset"] * 100, 3)
    assert (found.topics[0].size, found.topics[0].examples) == (100, ["password reset"])
    texts = ["late parcel"] * 50 + ["wrong invoice"] * 40 + ["reset password"] * 30
    assert [topic.size for topic in corpus.topics(texts, 3).topics] == [50, 40, 30]
    assert len(corpus.topics(texts).topics) in (2, 3)


def test_no_phrase_runs_into_markup():
    texts, labels = planted(THEMES[:2])
    texts = [text + ' <a href="/stock/quote">' * at for text, at in zip(texts, labels, strict=True)]
    assert all(map(str.isalpha, corpus.topics(texts, 2).topics[1].terms))


def test_unicode_forms_are_one_word():
    texts = ["café crème", "café noir", "café sucré", "thé vert", "thé glacé", "thé léger"]
    found = corpus.topics(texts + [unicodedata.normalize("NFD", text) for text in texts], 2)
    assert numbers(found) == [1, 1, 1, 2, 2, 2] * 2
    assert sorted(found.topics[0].terms) == ["café", "crème", "noir", "sucré"]


def test_ids_of_several_types(model):
    texts = planted()[0]
    write("a.csv", [["id", "text"], *enumerate(texts)])
    pd.DataFrame({"id": range(120), "text": texts}).to_parquet("b.parquet")
    data = corpus.read(["a.csv", "b.parquet"], id="id")
    for table in (corpus.topics(data, 4).table, corpus.predict(fastbow.load(model), data)):
        assert table["id"].to_pylist() == list(map(str, range(120))) * 2


def test_the_chosen_number_gives_the_same_topics_when_it_is_passed(passages):
    chosen = corpus.topics(texts := [passage.text for passage in passages[:600]])
    assert chosen.topics == corpus.topics(texts, len(chosen.topics)).topics


@pytest.mark.parametrize("kind", [tuple, iter, pd.Series, pl.Series, pd.DataFrame])
def test_any_column_of_texts(kind):
    texts = [*planted()[0], None, "", "zyzzyva"]
    found = corpus.topics(kind(texts), 4)
    assert adjusted_rand_score(planted()[1], numbers(found)[:-3]) == 1
    assert numbers(found)[-3:] == [None, None, 1]
    assert [topic.size for topic in found.topics] == [31, 30, 30, 30]
    assert "2 texts had no words" in found.summary
    assert "1 text shared no word" in found.summary


@pytest.mark.parametrize(
    "texts", [[], [""] * 9, ["?!"] * 9, ["late parcel"] * 9, ["plum", "pear", "fig", "lime"]]
)
@pytest.mark.parametrize("count", [None, 2])
def test_too_few_texts(texts, count):
    with pytest.raises(ValueError, match="too few texts for 2 topics"):
        corpus.topics(texts, count)


@pytest.mark.parametrize("count", [0, 1, -2, 501, 2.5, "3", True])
def test_a_bad_number(count):
    with pytest.raises(ValueError, match="from 2 to 500"):
        corpus.topics(planted()[0], count)


def test_a_table_gives_its_column_of_texts():
    table = pd.DataFrame({"id": 1, "text": planted()[0]})
    assert numbers(corpus.topics(table, 4)) == [1, 2, 3, 4] * 30
    with pytest.raises(ValueError, match="no column 'text'"):
        corpus.topics(table.rename(columns={"text": "body"}))
    with pytest.raises(ValueError, match=r"corpus\.read\('t.csv'\)"):
        corpus.topics("t.csv")


def test_the_advice_on_too_few_texts_works():
    write("t.csv", [["text"], *([text] for text in planted(each=3)[0])])
    error = run("topics", "t.csv", "--topics", 9, "-o", "o.csv", status=1).stderr
    assert not Path("o.csv").exists()
    advice = re.search(r"Pass (--topics 6) or fewer", error)[1]
    assert "into 6 topics" in run("topics", "t.csv", *advice.split()).stdout


def test_each_record_gets_a_row_that_train_can_read():
    texts, labels = planted()
    rows = [[f"00{at}", text, "=1+1"] for at, text in enumerate(texts)]
    write("a.csv", [["ref", "text", "note"], *rows[:50], ["x", "!", ""], ["too", "many", "a", "b"]])
    write("b.csv", [["ref", "text", "note"], *rows[50:]])
    flags = ["--topics", 4, "--id", "ref", "--keep", "note", "--skip-bad", "-o", "o.csv"]
    printed = run("topics", "a.csv", "b.csv", *flags).stdout
    header, *found = rows_of("o.csv")
    assert header == ["ref", "note", "topic"]
    assert found[50:52] == [["x", "", ""], ["", "", ""]]
    del found[50:52]
    assert found == [[row[0], "'=1+1", str(at + 1)] for row, at in zip(rows, labels, strict=True)]
    assert printed.count("30 texts: ") == 4

    run("topics", "b.csv", "--topics", 4, "--keep-all", "-o", "all.parquet")
    assert pq.read_table("all.parquet").column_names == ["ref", "text", "note", "topic"]
    assert "Accuracy 1.0000" in run("train", "all.parquet", "--label", "topic", "-o", "m").stdout


def test_rows_on_standard_output_are_not_mixed_with_the_topics():
    result = run("topics", REVIEWS, "--topics", 3, "-o", "-")
    assert set(result.stdout.split()) == {"topic", "1", "2", "3"}
    assert "Topic 3, " in result.stderr


def test_text_stays_text_on_the_page_and_the_terminal():
    texts = [f"<script>alert(1)</script> \x1b[2J {text}" for text in planted()[0]]
    write("t.csv", [["text"], *([text] for text in texts)])
    printed = run("topics", "t.csv", "--topics", 4, "--html", "t.html").stdout
    page = Path("t.html").read_text("utf-8")
    assert "\x1b" not in printed + page
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 12
    assert page.count("<rect") == 4


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["-o", "t.csv"], 1),
        (["--html", "t.csv"], 1),
        (["--html", "no/such/folder.html", "-o", "o.csv"], 1),
        (["--html", "o.csv", "-o", "o.csv"], 2),
        (["--html", "-"], 2),
        (["--keep-all"], 2),
        (["--id", "text"], 2),
    ],
)
def test_bad_outputs_and_idle_options_are_refused(flags, status):
    write("t.csv", rows := [["text"], *([text] for text in planted()[0])])
    run("topics", "t.csv", *flags, status=status)
    assert rows_of("t.csv") == rows
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


@pytest.mark.slow
def test_another_process_prints_the_same():
    assert installed("topics", REVIEWS) == run("topics", REVIEWS).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("banking77", 0.65), ("ag_news_7600", 0.45), ("20newsgroups", 0.5)]
)
@pytest.mark.parametrize("split", ["test", None])
def test_agreement_with_true_classes(name, least, split):
    data = corpora.load(name)
    found = corpus.topics(data.texts(split), len(set(data.labels())))
    assert normalized_mutual_info_score(data.labels(split), numbers(found)) >= least
