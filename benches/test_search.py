"""Searching, matching and de-duplicating, beside the libraries that people use for them."""

import io
import re
import statistics
import time
from functools import cache

import fastbow
import numpy as np
import pytest
from fastbow import SimilarityIndex, TfidfVectorizer

from benches.case import NEWS, THREADS, load
from tests import corpora

K, QUERIES, PASSAGE = 10, 2000, 60
WORD = re.compile(r"\w+")


def timed(call, repeats=3):
    """The median of the times, and the last result."""
    times = []
    for _ in range(repeats):
        start, result = time.perf_counter(), call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def engine(**options):
    return SimilarityIndex(TfidfVectorizer(tf_scheme="bm25", idf_scheme="bm25", **options))


@cache
def passages_and_queries():
    """Passages of 60 words, and queries of 3 to 10 consecutive words from them."""
    passages, random = [], np.random.default_rng(0)
    for words in (text.split() for name in ("imdb", NEWS) for text in load(name).texts()):
        passages += [" ".join(words[at : at + PASSAGE]) for at in range(0, len(words), PASSAGE)]
    queries = []
    while len(queries) < QUERIES:
        words, length = (
            WORD.findall(passages[random.integers(len(passages))]),
            random.integers(3, 11),
        )
        if len(words) >= length:
            start = random.integers(len(words) - length + 1)
            queries.append(" ".join(words[start : start + length]).lower())
    return passages, queries


def padded(scores):
    return np.array([np.pad(row, (0, K - len(row))) for row in scores])


def test_bm25_beside_bm25s_and_tantivy(note):
    bm25s, tantivy = pytest.importorskip("bm25s"), pytest.importorskip("tantivy")
    passages, queries = passages_and_queries()
    built, index = timed(lambda: engine().fit(passages))
    note(f"BM25 on {len(passages):,} passages, top {K}: built in {built:.2f} s; µs for a query")

    def tokens(texts, **options):
        return bm25s.tokenize(texts, stopwords=None, show_progress=False, **options)

    peer = bm25s.BM25(k1=1.2, b=0.75, backend="numba")
    peer.index(tokens(passages), show_progress=False)

    def by_bm25s(texts, threads):
        found = peer.retrieve(
            tokens(texts, return_ids=False), k=K, n_threads=threads, show_progress=False
        )
        # It leaves out BM25's constant factor of k1 + 1.
        return found.scores * 2.2

    schema = tantivy.SchemaBuilder().add_text_field("text", index_option="freq").build()
    other = tantivy.Index(schema)
    writer = other.writer(num_threads=THREADS)
    for passage in passages:
        writer.add_document(tantivy.Document(text=passage))
    writer.commit()
    writer.wait_merging_threads()
    other.reload()
    searcher, some = other.searcher(), queries[:500]
    by_bm25s(some, THREADS), by_bm25s(some[:1], 1)

    def by_tantivy(query):
        return searcher.search(other.parse_query(query, ["text"]), K, count=False)

    ours, (_, scores) = timed(lambda: index.search(queries, K), 5)
    theirs, expected = timed(lambda: by_bm25s(queries, THREADS))
    np.testing.assert_allclose(padded(scores), expected, rtol=1e-4, atol=1e-5)
    note(f"  in a batch: {ours / QUERIES * 1e6:.1f}, which is {theirs / ours:.1f} times bm25s")
    alone = timed(lambda: [index.search(query, K) for query in some], 5)[0]
    first = timed(lambda: [by_bm25s([query], 1) for query in some])[0] / alone
    second = timed(lambda: list(map(by_tantivy, some)))[0] / alone
    note(f"  alone: {alone / len(some) * 1e6:.1f}, {first:.1f} times bm25s, {second:.1f} tantivy")


def test_filters_changes_and_the_file(note):
    (passages, queries), rows = passages_and_queries(), np.arange(len(passages_and_queries()[0]))
    metadata = {"shelf": rows % 100, "side": rows % 2}
    built, index = timed(lambda: engine().fit(passages, ids=rows, metadata=metadata))
    filters = {"none": None, "1%": {"shelf": 3}, "50%": {"side": 1}}
    for name, ask in {
        "alone": lambda where: [index.search(query, K, where=where) for query in queries],
        "in a batch": lambda where: index.search(queries, K, where=where),
    }.items():
        times = [
            [timed(lambda w=w, ask=ask: ask(w), 1)[0] for w in filters.values()] for _ in range(7)
        ]
        ratios = np.median(np.array(times) / np.array(times)[:, :1], axis=0)
        note(
            f"a filter of 1% and of 50%, {name}: {ratios[1]:.2f} and {ratios[2]:.2f} times as long"
        )

    def change(number):
        return index.add([queries[number]], ids=[-number]).search(queries[number], K)

    each = timed(lambda: [change(number) for number in range(1, 1001)], 1)[0] / 1000
    note(f"adding one text and searching: {each * 1e6:.0f} µs, 1/{built / each:.0f} of building")
    fastbow.save(index, file := io.BytesIO())
    opened = timed(lambda: fastbow.load(io.BytesIO(file.getvalue())).search(queries[0]))[0]
    note(f"the file: {file.tell() / 1e6:.1f} MB, opened and searched in {opened:.2f} s")


def test_relevance_on_cranfield(note):
    bm25s, stemmer = pytest.importorskip("bm25s"), pytest.importorskip("Stemmer").Stemmer("english")
    texts, questions = corpora.load("cranfield"), corpora.load("cranfield_queries")
    ids = [record["id"] for record in texts.records]

    def ndcg(rankings):
        discounts = 1 / np.log2(np.arange(K) + 2)
        wanted = [set(record["relevant"]) for record in questions.records]
        gains = [
            sum(d for d, i in zip(discounts, r, strict=False) if i in w)
            for r, w in zip(rankings, wanted, strict=True)
        ]
        return np.mean(gains / np.cumsum(discounts)[[min(len(w), K) - 1 for w in wanted]])

    def tokens(corpus):
        return bm25s.tokenize(corpus.texts(), stopwords="en", stemmer=stemmer, show_progress=False)

    index = engine(stop_words="english", stemmer="english").fit(texts.texts(), ids=ids)
    (peer := bm25s.BM25()).index(tokens(texts), show_progress=False)
    theirs = np.array(ids)[peer.retrieve(tokens(questions), k=K, show_progress=False).documents]
    ours = index.search(questions.texts(), K)[0]
    note(f"cranfield, nDCG@10: {ndcg(ours):.4f}, and {ndcg(theirs):.4f} for bm25s")


def with_typo(name, random):
    at, letter = random.integers(len(name)), chr(random.integers(ord("a"), ord("z") + 1))
    swapped = name[at + 1 : at + 2] + name[at]
    change, length = [("", 1), (letter, 1), (letter, 0), (swapped, 2)][random.integers(4)]
    return name[:at] + change + name[at + length :]


def test_match_beside_string_grouper(note):
    """`make third-party` installs string_grouper, which holds back pandas."""
    string_grouper, pandas = map(pytest.importorskip, ("string_grouper", "pandas"))
    names, random = pandas.Series(load("place_names").texts()), np.random.default_rng(0)
    truth = names[random.integers(len(names), size=10_000)].to_numpy()
    typed = pandas.Series([with_typo(name, random) for name in truth])
    ours, found = timed(lambda: fastbow.match(typed, names)["text_right"], 5)
    options = {"min_similarity": 0.1, "ignore_index": True, "number_of_processes": THREADS}
    theirs, other = timed(lambda: string_grouper.match_most_similar(names, typed, **options))
    right = [(column.fillna("").to_numpy() == truth).mean() for column in (found, other)]
    note(f"match: {ours:.2f} s, {theirs / ours:.1f} times string_grouper")
    note(f"  right: {right[0]:.1%}, and {right[1]:.1%} for string_grouper")


@pytest.mark.parametrize("name", [NEWS, "imdb"])
def test_jaccard_beside_rensa(name, note):
    rensa, texts = pytest.importorskip("rensa"), load(name).texts()

    def shingles(text):
        words = WORD.findall(text.lower())
        return list(map(" ".join, zip(words, words[1:], words[2:], strict=False)))

    def by_minhash():
        index, repeats = rensa.RMinHashLSH(threshold=0.8, num_perm=128, num_bands=16), set()
        kept = {}
        for row, text in enumerate(texts):
            (sketch := rensa.RMinHash(num_perm=128, seed=0)).update(shingles(text))
            if any(sketch.jaccard(kept[other]) >= 0.8 for other in index.query(sketch)):
                repeats.add(row)
            else:
                index.insert(row, kept.setdefault(row, sketch))
        return repeats

    ours, found = timed(lambda: fastbow.dedupe(texts, threshold=0.8, method="jaccard"))
    theirs, estimated = timed(by_minhash, 1)
    repeats = {row for row, kept in enumerate(found["keep"].to_pylist()) if kept != row}
    for row in repeats:
        a, b = (set(shingles(texts[at])) for at in (row, found["keep"][row].as_py()))
        assert len(a & b) >= 0.8 * len(a | b) - 1e-9
    note(
        f"Jaccard 0.8, {name}: {ours:.2f} s, {theirs / ours:.1f} times rensa; {len(repeats)} found,"
    )
    note(f"  MinHash missed {len(repeats - estimated)}, and added {len(estimated - repeats)}")


@pytest.mark.parametrize("options", [{}, {"chains": True}, {"method": "jaccard"}], ids=str)
@pytest.mark.parametrize("names", [100, 10**9])
def test_near_copies_of_one_letter(options, names, note):
    letter, random = (
        " ".join(" ".join(load(NEWS).texts()[:9]).split()[:200]),
        np.random.default_rng(0),
    )
    copies = [f"Dear n{a}, {letter} Ref r{b}" for a, b in random.integers(names, size=(100_000, 2))]
    short, long = (
        timed(lambda n=n: fastbow.dedupe(copies[:n], **options))[0] for n in (10_000, 100_000)
    )
    note(f"near-copies, {names:.0e} names, {options}: {long:.2f} s, {long / short:.1f} times")
