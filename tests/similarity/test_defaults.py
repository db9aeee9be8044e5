"""What search and de-duplication take for the same text, when no vectorizer is given."""

import pickle
import unicodedata
from collections import Counter

import fastbow
import numpy as np
import pytest
from fastbow import CountVectorizer, SimilarityIndex, TfidfVectorizer, dedupe, reference
from hypothesis import given, settings
from hypothesis import strategies as st

LETTER = " ".join(f"{a}{b}{a}" for a in "bcdfghklm" for b in "aeiouy")
PIECES = [
    *"aI_5 0--..,!=:;()+$/'\n寿すーｶﾞ밥ขีकิéΣςßİıﬁ²½٥😀’—（。",
    *"\u0301\u0307\u0323\u093f\u1100\u1161\u200d\u2212\ufe0f\xa0\xad\ud800",
]


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), max_size=5), st.booleans())
def test_the_standard_tokenizer_agrees_with_the_reference(texts, lowercase):
    options = {"tokenizer": "standard", "lowercase": lowercase, "ngram_range": (1, 2)}
    expected = list(map(reference.CountVectorizer(**options).analyze, [*texts, "a"]))
    ours = CountVectorizer(**options)
    assert ours.analysis_path().native
    assert list(map(ours.build_analyzer(), [*texts, "a"])) == expected
    rows, terms = ours.fit_transform([*texts, "a"]).toarray(), ours.get_feature_names_out()
    assert [Counter(np.repeat(terms, row)) for row in rows] == list(map(Counter, expected))


@pytest.mark.parametrize(
    "options",
    [{"negation": True}, {"preprocessor": str.lower}, {"strip_accents": "unicode"}, {}],
    ids=str,
)
def test_the_standard_tokenizer_goes_with_other_options(options):
    texts = ["Not ＡＢＣ, but C++ at -5", "CRÈME is not 寿司"]
    vectorizer = CountVectorizer(tokenizer="standard", stop_words=["at"], **options)
    model = fastbow.TextClassifier(vectorizer).fit(texts, ["a", "b"])
    terms = {term for text in texts for term in vectorizer.build_analyzer()(text)}
    assert set(vectorizer.fit(texts).vocabulary_) == terms >= {"-5", "c", "++"}
    assert "-5" in pickle.loads(pickle.dumps(model)).explain("c at -5").contributions


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("D", "vitamin D"),
        ("5", "size 5kg"),
        ("寿司", "寿司が好きです"),
        ("猫", "我的猫很可爱"),
        ("ভাত", "আমি ভাত খাই"),
        ("ดี", "อาหารดีมาก"),
        ("학교", "나는 학교에 간다"),
        ("STRASSE", "die Straße"),
        ("istanbul", "İSTANBUL"),
        (unicodedata.normalize("NFD", "brûlée"), "crème brûlée"),
        ("việt", "Vie\u0302\u0323t Nam"),
    ],
)
def test_search_finds_a_word_of_any_length_and_script(query, text):
    others = ["vitamin C", "天気がいい", "আমি বই পড়ি", "ฉันรักแมว", "size 15"]
    assert SimilarityIndex().fit([*others, text]).search(query)[0].tolist() == [len(others)]


def groups(texts):
    """The rows that are kept, on which `dedupe` and an index must agree."""
    kept = dedupe(texts)["keep"].to_pylist()
    together = [[at for at, k in enumerate(kept) if k == first] for first in sorted(set(kept))]
    index = SimilarityIndex().fit(iter(["gone", texts[0]])).remove([0]).add(iter(texts[1:]))
    for each in (index, pickle.loads(pickle.dumps(index))):
        found = [[at - 1 for at in group] for group in each.duplicates()]
        assert found == [group for group in together if len(group) > 1]
    return kept


DIFFERENT = [
    "set it to -5|set it to 5",
    "set it to \u22125|set it to 5",
    "pay 1.50|pay 150",
    "pay $5|pay €5",
    "take 10²|take 102",
    "size A4|size A5",
    "type O-|type O",
    "I know C++|I know C#",
    "x != y|x = y",
    "delivery was 😀|delivery was 😡",
    "fine :)|fine :(",
    "it was paid|it was not paid",
    "we can pay|we can't pay",
    "cats chase dogs|dogs chase cats",
    "from 3 to 5|from 5 to 3",
]


@pytest.mark.parametrize("pair", DIFFERENT)
def test_texts_that_say_different_things_are_kept(pair):
    a, b = pair.split("|")
    assert groups([a, b, a]) == [0, 1, 0]
    assert groups([f"{LETTER} {text} {LETTER}" for text in (a, b, b)]) == [0, 1, 1]
    assert dedupe([a, b], method="jaccard")["keep"].to_pylist() == [0, 1]
    assert dedupe([f"{LETTER} {a}"], against=[f"{LETTER} {b}"])["match"].to_pylist() == [None]


def test_a_swap_is_seen_beside_another_change():
    texts = [f"{LETTER} {end}" for end in ("Ann paid Bo", "Bo paid Ann today", "Ann paid Bo today")]
    assert dedupe(texts)["keep"].to_pylist() == [0, 1, 0]
    assert dedupe(texts, strict=False)["keep"].to_pylist() == [0, 0, 0]
    assert dedupe(texts, vectorizer=TfidfVectorizer())["keep"].to_pylist() == [0, 0, 0]
    assert dedupe(texts, method="jaccard", strict=True, threshold=0.5)["keep"].to_pylist()[1] == 1


@pytest.mark.parametrize(
    "pair",
    [
        "Set it to 5|  set\tit\xa0to 5.",
        "is it 10 %?|Is it 10%…",
        "crème brûlée|CRE\u0300ME BRU\u0302LE\u0301E!",
        "ﬁne ＡＢＣ １２|fine abc 12",
        "ガラスです。|ｶﾞﾗｽです",
        "한국|\u1112\u1161\u11ab\u1100\u116e\u11a8",
        "it\u2019s “ΟΔΌΣ”|it's οδός",
        "love ❤\ufe0f|love ❤",
    ],
)
def test_case_spacing_punctuation_and_form_make_no_difference(pair):
    assert groups(texts := pair.split("|")) == [0, 0]
    for method in ("cosine", "jaccard"):
        assert dedupe(texts, threshold=1, method=method)["keep"].to_pylist() == [0, 0]


def test_groups_are_chained_only_on_request():
    texts = ["plum pear fig", "pear fig lime", "fig lime kiwi"]
    index = SimilarityIndex().fit(texts)
    assert (index.duplicates(0.5), index.duplicates(0.5, chains=True)) == ([[0, 1]], [[0, 1, 2]])
    with pytest.raises(ValueError, match="no vectorizer given"):
        SimilarityIndex(TfidfVectorizer()).fit(texts).duplicates(strict=True)


@pytest.mark.parametrize("method", ["cosine", "jaccard"])
def test_a_long_column_does_not_decide(method):
    table = {"name": ["Wren", "Ivo", "wren", "Wren"], "note": [LETTER] * 3 + [None], "no": [""] * 4}
    found = dedupe(table, list(table), method=method)
    assert found["keep"].to_pylist() == [0, 1, 0, 3]


def test_weights_take_effect():
    table = {"name": ["Wren", "Ivo"], "note": [LETTER] * 2}
    assert dedupe(table, {"name": 1, "note": 19})["score"].to_pylist() == pytest.approx([1, 0.95])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", ["cosine", "jaccard"])
def test_by_and_strict_only_take_pairs_away(seed, method):
    """Few words make most rows crowded. The oracle compares each row with every kept one."""
    random = np.random.default_rng(seed)
    rows = [list(random.choice(list("abcde7"), random.integers(1, 7))) for _ in range(400)]
    texts, shops = list(map(" ".join, rows)), random.choice(["n", "s", None], len(rows)).tolist()
    vectors = TfidfVectorizer(token_pattern=r"\w").fit_transform(texts)
    held = (vectors > 0).toarray().astype(int)
    shared, sizes = held @ held.T, held.sum(axis=1)
    jaccard = shared / (sizes + sizes[:, None] - shared)
    scores = (vectors @ vectors.T).toarray() if method == "cosine" else jaccard

    def links(a, b):
        even = {word for word in rows[a] if rows[a].count(word) == rows[b].count(word)}
        x, y = ([word for word in rows[at] if word in even] for at in (a, b))
        is_same = x == y and rows[a].count("7") == rows[b].count("7")
        return is_same and shops[a] is not None and shops[a] == shops[b] and scores[a, b] >= 0.59

    options = {"by": "shop", "strict": True, "method": method, "threshold": 0.59}
    options |= {"shingle": 1} if method == "jaccard" else {}
    kept = dedupe({"t": texts, "shop": shops}, "t", **options)["keep"].to_pylist()
    for row, first in enumerate(kept):
        earlier = [other for other in range(row) if kept[other] == other and links(row, other)]
        assert first in earlier if earlier else first == row
    new, old = ({"t": texts[part], "shop": shops[part]} for part in (slice(50), slice(50, None)))
    for row, found in enumerate(dedupe(new, "t", against=old, **options)["score"].to_pylist()):
        near = [scores[row, other] for other in range(50, len(rows)) if links(row, other)]
        assert found == (pytest.approx(max(near)) if near else None)
