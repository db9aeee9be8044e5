"""Token patterns that run in Rust find what Python's `re` finds."""

import pickle
import re
from collections import Counter

import fastbow
import pytest
from fastbow import CountVectorizer
from fastbow.analysis import patterns as token_patterns
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support import assert_same_matrix, compare, pair, terms

KINDS = [
    r"\b[a-z][a-z.+-]+\b",
    r"\b\w[\w.]*\w\b",
    r"[a-z]+(?:-[a-z]+)?",
    r"@?\w+",
    r"\d+(?:,\d+)*|\w+|[?!]+",
    r"[a-z0-9]+(?=\s)",
    r"(?i)\b([a-z]\w+)",
    r"(?<!\S)#(\w+)",
    r"(?m)^\w+|\w+$",
    r"\b(?!\d)\w+?(?=s|$)|\w*",
    r"(?a:\w\w+)s",
    r"(?a:\w)+|(?i:ǆ|ß|ſ)\B",
]
CHARACTERS = "abAB sSkK01_-.,@#!?\n\t\0éÉßſKİıǅΣσς٣²中あ\u0301\u00a0😀𐐀𐐨\ud83d"
texts = st.lists(st.text(st.sampled_from(CHARACTERS), max_size=14), min_size=1, max_size=6)

sets = st.sampled_from(
    [
        *(
            r"\w",
            r"\W",
            r"\d",
            r"\s",
            r"\S",
            ".",
            "[a-z]",
            "[^a]",
            r"[^\W\d_]",
            r"[\w.-]",
            "[é中😀]",
        ),
        *("a", "b", "s", "k", "σ", "İ", "𐐀", "-", " ", r"\n", "[Ā-ſ]", r"[^\s,]"),
    ]
)
looks = st.builds("(?{}{})".format, st.sampled_from(["=", "!", "<=", "<!"]), sets)
anchors = st.sampled_from([r"\b", r"\B", "^", "$", r"\A", r"\Z", r"(?=\s|$)"])
counts = st.sampled_from(["*", "+", "?", "{2}", "{1,3}", "{2,}", "*?", "+?", "??", "{0,2}?"])
pieces = st.recursive(
    sets | st.builds("{}{}".format, sets, counts) | looks | anchors,
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=3).map("".join),
        st.lists(inner, min_size=2, max_size=3).map(lambda parts: f"(?:{'|'.join(parts)})"),
        st.builds("(?:{}){}".format, inner, counts),
        st.builds("(?{}:{})".format, st.sampled_from(["i", "-i", "s", "m", "a", "u"]), inner),
    ),
    max_leaves=7,
)
margins = st.just("") | sets | anchors
patterns = st.builds(
    "{}{}".format,
    st.sampled_from(["", "", "(?i)", "(?a)", "(?m)", "(?s)", "(?ai)"]),
    pieces | st.builds("{}({}){}".format, margins, pieces, margins),
)


@settings(max_examples=max(500, settings().max_examples))
@given(patterns, texts, st.booleans(), st.sampled_from([(1, 1), (1, 3)]))
def test_generated_patterns(pattern, documents, lowercase, orders):
    ours, theirs = pair(
        "CountVectorizer", token_pattern=pattern, lowercase=lowercase, ngram_range=orders
    )
    assume(ours.analysis_path().native)
    compare(ours, theirs, documents)


@pytest.mark.parametrize("pattern", KINDS)
def test_the_usual_kinds_are_native(pattern, texts):
    documents = [*texts[::12], *(text[:40] for text in texts[::5]), "".join(texts[:60])]
    ours, theirs = pair("CountVectorizer", token_pattern=pattern, ngram_range=(1, 2))
    assert ours.analysis_path().native
    assert compare(ours, theirs, documents) is not None


@pytest.mark.parametrize(
    "pattern",
    [r"(\w)\1", r"\w+(?=ing)", r"\w++", r"(?:a*)+b", r"\s*(\w+)", r"(a)|b", r"[ab]*a[ab]{30}"],
)
def test_other_patterns_stay_in_python(pattern):
    ours, theirs = pair("CountVectorizer", token_pattern=pattern)
    assert not ours.analysis_path().native
    compare(ours, theirs, ["aab  looking", "a" * 12, "ab" * 20])


@pytest.mark.parametrize("pattern", [r"(a)(b)", "(?<=a|bc)d", "(?<=a|^)b", "[a", "a{2,1}"])
def test_a_bad_pattern_gets_pythons_error(pattern):
    with pytest.raises((re.error, ValueError)):
        CountVectorizer(token_pattern=pattern).fit(["ab ad"])


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\S+", r"[^\W\d_]{3,}", r"\b[\w'-]+\b", r"[a-z][a-z0-9_]*", r"\w\w+|[^\w\s]"),
        *(r"\b([a-zé]{2,5})\b", r"(?a)\b\w+", r"\b[\u4e00-\u9fff]+\b"),
    ],
)
def test_runs_keep_their_own_matcher(pattern, texts):
    assert token_patterns.native_pattern(pattern).matches_runs
    assert compare(
        *pair("CountVectorizer", token_pattern=pattern), [*texts[::20], "a 海边 été"]
    ).nnz


@pytest.mark.parametrize(
    ("pattern", "document"),
    [
        (r"(?a:\W)", "crème!"),
        (r"(?a)(?u:\w\w+)", "un été"),
        (r"((?a:[^\d]))x", "٣x ax"),
        (r"(?a:\W+)", "crème!"),
        (r"(?a)\b(?u:\w+\b)", "un été étés"),
    ],
)
def test_scoped_flags_give_what_findall_gives(pattern, document):
    expected = Counter(re.findall(pattern, document))
    assert expected
    assert terms(document, token_pattern=pattern) == expected


@pytest.mark.parametrize(
    "pattern", [r"\w+|[\U00010000-\U0010FFFF]", r"[a-z]+(?:-[a-z]+)?|[\U00010001-\U0010FFFF]"]
)
def test_a_wide_range_is_not_read_character_by_character(pattern, monkeypatch):
    monkeypatch.setattr(token_patterns, "_characters", None)
    assert CountVectorizer(token_pattern=pattern).analysis_path().native
    assert terms("nice 🌵", token_pattern=pattern) == {"nice": 1, "🌵": 1}


def test_a_deeply_nested_pattern_runs_in_python():
    pattern = "(?:a" * 210 + ")?" * 210 + "b"
    ours, theirs = pair("CountVectorizer", token_pattern=pattern)
    assert not ours.analysis_path().native
    assert compare(ours, theirs, ["aab b"]).nnz


def test_a_missing_document_has_no_empty_token():
    for options in ({"token_pattern": r"\w*"}, {"analyzer": lambda text: text.split(",")}):
        rows = CountVectorizer(missing="empty", **options).fit_transform([None, ""])
        assert rows.toarray().tolist() == [[0], [1]]


def test_added_options_follow_an_automaton(texts, tmp_path):
    options = {"negation": True, "stemmer": "english", "token_pattern": r"\w+(?:'\w+)?"}
    vectorizer = CountVectorizer(**options)
    rows = vectorizer.fit_transform(texts[::10])
    in_python = CountVectorizer(analyzer=vectorizer.build_analyzer()).fit_transform(texts[::10])
    assert_same_matrix(rows, in_python)
    fastbow.save(vectorizer, tmp_path / "model")
    assert_same_matrix(fastbow.load(tmp_path / "model").transform(texts[::10]), rows)


def test_batches_that_were_tokenized_in_python_go_on(monkeypatch, texts):
    """A release that had no automata stored the n-grams of such a pattern as text."""
    options = {"token_pattern": r"\w+(?:_\w+)?x?", "ngram_range": (1, 2), "stop_words": ["the"]}
    with monkeypatch.context() as older:
        older.setattr(token_patterns, "native_pattern", lambda _: None)
        stored = pickle.dumps(CountVectorizer(**options).partial_fit(texts[:30]))
    assert token_patterns.native_pattern(options["token_pattern"])
    resumed = pickle.loads(stored).partial_fit(texts[30:60])
    whole = CountVectorizer(**options).fit(texts[:60])
    assert resumed.vocabulary_ == whole.vocabulary_
    assert_same_matrix(resumed.transform(texts[:99]), whole.transform(texts[:99]))


@pytest.mark.parametrize("analyzer", ["char", "word"])
def test_long_ngrams_keep_no_prefixes(analyzer, texts):
    ours, theirs = pair("CountVectorizer", analyzer=analyzer, ngram_range=(20, 21))
    rows = compare(ours, theirs, texts[:20])
    assert len(ours.__getstate__()["vocabulary_"][4]) == rows.shape[1]


@pytest.mark.parametrize(
    ("character", "flags"),
    [
        *((name, 0) for name in (r"\w", r"\W", r"\D", r"\s")),
        (r"[\U0000006b]", re.I),
        (r"[^\U00000061-\U00020005]", re.I),
        (r"[\W\U00020010]", re.I),
        (r"[\w\U000e0000-\U0010ffff]", re.I | re.A),
        (r"[^\s\w]", re.I),
    ],
)
def test_classes_hold_what_a_search_of_all_unicode_finds(character, flags):
    everything = "".join(map(chr, range(0x110000)))
    ranges = token_patterns.Meanings.ranges_in(character, flags)
    found = "".join(everything[first : last + 1] for first, last in ranges)
    assert found == "".join(re.findall(f"{character}+", everything, flags))
