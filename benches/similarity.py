"""Top-k, neighbours and dense cosines, all in float32."""

from importlib import import_module

import fastbow
import numpy as np
import scipy.sparse as sp
from sklearn.neighbors import NearestNeighbors

from benches.case import FASTBOW, LIBRARIES, NEWS, SCIKIT_LEARN, THREADS, Case, matrices

K = 10
PEERS = ("sp_matmul_rs", "sparse_dot_topn", SCIKIT_LEARN)


def name_trigrams(corpus):
    vectorizer = fastbow.TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    return vectorizer.fit_transform(corpus.texts()), None


def held_out_and_training(corpus):
    return matrices(corpus, dtype=np.float32)[::-1]


def searching(make_rows, threshold=None):
    """Peers get rows that are already normalised and transposed; fastbow does both itself."""

    def prepare(contender, corpus):
        queries, rows = make_rows(corpus)
        if contender == FASTBOW:
            return lambda: fastbow.top_k(queries, rows, K, threshold=threshold)
        # They cannot leave a row out of its own matches, so they find one more.
        count, rows = (K + 1, queries) if rows is None else (K, rows)
        if contender == SCIKIT_LEARN:
            search = NearestNeighbors(n_neighbors=count, metric="cosine", n_jobs=THREADS).fit(rows)
            return lambda: as_similarities(
                search.kneighbors_graph(queries, mode="distance"), threshold
            )
        product, columns = import_module(contender).sp_matmul_topn, rows.T.tocsr()
        return lambda: product(queries, columns, count, threshold=threshold, n_threads=THREADS)

    return prepare


def as_similarities(graph, threshold):
    graph.data = 1 - graph.data
    graph.data[graph.data < (threshold or 0)] = 0
    return graph


def best_scores(matrix, leaves_out_diagonal):
    """Each row's K best scores in order, padded with zeros."""
    cells = sp.coo_array(matrix)
    scores = np.where((cells.row == cells.col) & leaves_out_diagonal, 0, cells.data)
    order = np.lexsort((-scores, cells.row))
    rows = cells.row[order]
    table = np.zeros((matrix.shape[0], K + 1))
    table[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = scores[order]
    return table[:, :K]


def same_scores(threshold=0):
    """Peers break ties in their own ways, so scores are compared and not indices."""

    def check(ours, theirs):
        is_self_join = ours.shape[0] == ours.shape[1]
        tables = (
            best_scores(matrix, is_self_join).clip(min=threshold) for matrix in (ours, theirs)
        )
        np.testing.assert_allclose(*tables, atol=1e-4)

    return check


def nearest_labels(contender, corpus):
    queries, rows = held_out_and_training(corpus)
    model = LIBRARIES[contender].KNeighborsClassifier(5, metric="cosine", n_jobs=THREADS)
    model.fit(rows, corpus.labels("train"))
    return lambda: model.predict(queries)


def same_labels_but_for_ties(ours, theirs):
    assert np.mean(ours == theirs) > 0.99


def dense_cosines(contender, corpus):
    queries, rows = held_out_and_training(corpus)
    return lambda: LIBRARIES[contender].cosine_similarity(queries, rows)


NAMES, ALONE = "place_names", (SCIKIT_LEARN,)
CASES = [
    Case(
        "top 10, self-join",
        NAMES,
        searching(name_trigrams),
        PEERS,
        slow_peers=ALONE,
        check=same_scores(),
    ),
    Case(
        "top 10 from 0.8, self-join",
        NAMES,
        searching(name_trigrams, 0.8),
        PEERS,
        slow_peers=ALONE,
        check=same_scores(0.8),
    ),
    Case(
        "top 10, test against train",
        NEWS,
        searching(held_out_and_training),
        PEERS,
        check=same_scores(),
    ),
    Case("5 neighbours predict", NEWS, nearest_labels, ALONE, check=same_labels_but_for_ties),
    Case("dense cosine_similarity", NEWS, dense_cosines, ALONE),
]
