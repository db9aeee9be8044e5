"""Searching, beside the libraries that people use for it."""

import io
import re
import statistics
import time
from functools import cache, partial

import fastbow
import numpy as np
import pandas as pd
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


def test_bm25_beside_pisa(tmp_path, note):
    """PISA gets words that are already split, and its fastest algorithm counts."""
    pisa = pytest.importorskip("pyterrier_pisa")
    passages, queries = passages_and_queries()
    index = engine(token_pattern="[a-z0-9]+").fit(passages)
    split = index.vectorizer.build_analyzer()
    peer = pisa.PisaIndex(str(tmp_path / "pisa"), "text", "none", stops="none", threads=THREADS)
    peer.index({"docno": str(at), "text": " ".join(split(p))} for at, p in enumerate(passages))
    table = pd.DataFrame({"qid": range(QUERIES), "query": [" ".join(split(q)) for q in queries]})
    ratios = {}
    for algorithm in ("maxscore", "block_max_maxscore", "block_max_wand"):
        search = peer.bm25(1.2, 0.75, K, query_algorithm=algorithm)
        calls = partial(index.search, queries, K), partial(search, table)
        turns = [list(map(timed, calls)) for _ in range(3)]
        ratios[algorithm] = statistics.median(theirs[0] / ours[0] for ours, theirs in turns)
    (_, (ids, _)), (_, found) = turns[0]
    # PISA's idf is nearly zero for a word in half of the texts, so a few ranks differ.
    shared = np.mean([int(row.docno) in ids[row.qid] for row in found.itertuples()])
    assert shared > 0.8
    best = min(ratios, key=ratios.get)
    note(f"  {ratios[best]:.1f} times PISA's {best}, with {shared:.0%} of its hits")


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
