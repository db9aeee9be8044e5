"""Inputs for property tests."""

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

NATIVE_PATTERNS = [
    r"(?u)\b\w\w+\b",
    r"\b\w+\b",
    r"\w+",
    r"\S+",
    r"[a-zA-Z]+",
    r"\b[a-zA-Z]{3,}\b",
    r"\w+|[^\w\s]",
    r"\w+|\S",
    r"[^\w\s]|\w{2,}",
    r"\b\w\w+\b|!|\?",
    r"\b\w{2,4}\b",
    r"\b[^\d\W]+\b",
    r"[^\W\d_]{3,}",
    r"(?a)\b\w\w+\b",
    r"\b[a-z]\w+\b",
    r"[a-z][a-z0-9_]*",
    r"\b[\w'-]+\b",
    r"\b\S\S+\b",
    r"[^,]+",
    r"\b(\w+)\b",
    r"\d+",
    r"\S",
    r".+",
    r"\b[a-zà-öа-я]{2,}\b",
    r"[a-z]+|[\u4e00-\u9fff]",
    r"[^\x00-\x7f]+",
]

TROUBLESOME = (
    "ΣΣσςİıßẞKÅ™№ﬁﷺ½²٣é\u0301\u0345\u200c\u00ad中が한😀𐐀\ud800\udfff\x00\x01\x1c\x85\xa0\u2028’"
)
PIECES = ["aa", "Ab", "the", "b", "abcdefghijkl", "abcdefghijklm", "ёлка", "ΟΔΟΣ", "7", "_"]

any_text = st.text(st.characters(exclude_categories=()), max_size=6)
documents = st.lists(
    st.one_of(
        st.sampled_from(PIECES),
        st.sampled_from([" ", " ", "  ", "\t", "\n", ".", ",", "'", "-", "!"]),
        st.just(" "),
        st.sampled_from(TROUBLESOME),
        any_text,
    ),
    max_size=40,
).map("".join)
corpora = st.lists(documents, min_size=1, max_size=6)

ngram_ranges = st.tuples(st.integers(1, 5), st.integers(0, 2)).map(lambda r: (r[0], sum(r)))


@st.composite
def analyses(draw):
    """Parameters for which all of the analysis is native."""
    parameters = {
        "analyzer": draw(st.sampled_from(["word", "word", "word", "char", "char_wb"])),
        "lowercase": draw(st.booleans()),
        "strip_accents": draw(st.sampled_from([None, "ascii", "unicode"])),
        "ngram_range": draw(st.just((1, 1)) | st.just((1, 2)) | ngram_ranges),
        "binary": draw(st.booleans()),
    }
    if parameters["analyzer"] == "word":
        parameters["token_pattern"] = draw(st.sampled_from(NATIVE_PATTERNS))
        parameters["stop_words"] = draw(st.none() | st.lists(st.sampled_from(PIECES), max_size=3))
    return parameters


prunings = st.fixed_dictionaries(
    {}, optional={"min_df": st.sampled_from([2, 0.3]), "max_df": st.sampled_from([2, 0.7])}
)
weightings = st.fixed_dictionaries(
    {
        "norm": st.sampled_from(["l1", "l2", None]),
        "use_idf": st.booleans(),
        "smooth_idf": st.booleans(),
        "sublinear_tf": st.booleans(),
    }
)
seeds = st.integers(0, 2**32 - 1)


def random_matrix(seed, height, width, dtype=np.float64, *, signed=False, whole=False):
    """With ``whole``, values are small integers, so that scores tie often."""
    random = np.random.default_rng(seed)
    shape = (height, width)
    values = random.integers(1, 4, shape) if whole else random.random(shape) * 4
    values = values * (random.random(shape) < random.random((height, 1)) ** 2)
    if signed:
        values = values * random.choice([-1, 1], shape)
    return sp.csr_matrix(values.astype(dtype))


def random_problem(seed, height, width, classes):
    """Rows like tf-idf's, with a few common terms and many that are in one row or in none."""
    random = np.random.default_rng(seed)
    lengths = random.integers(0, 12, height)
    rows = np.repeat(np.arange(height), lengths)
    columns = (random.random(len(rows)) ** 3 * width).astype(int)
    values = random.normal(0.3, 0.3, len(rows))
    X = sp.csr_matrix((values, (rows, columns)), shape=(height, width))
    weights = random.random(height) * 3 * (np.arange(height) % 11 != 7)
    return X, np.arange(height) % classes, weights
