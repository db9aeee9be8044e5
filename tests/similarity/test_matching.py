"""What `match` makes of names, on worked examples."""

import unicodedata
from itertools import permutations, product

import numpy as np
import pytest
from fastbow import dedupe, match


def best(name, names, **options):
    found = match([name], names, **options).to_pylist()[0]
    return found["text_right"], found["score"]


def score(a, b):
    return best(a, [b], threshold=0)[1] or 0


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("Zelvo Holdings Limited", "Zelvo Ltd", "Quarn Holdings Limited|Ibbet Holdings Limited"),
        ("Orla Trading Company", "Orla Co", "Brit Trading Company|Vexa Trading Company"),
        ("Flat 12, Tansy Street", "Flat 12, Tansy St", "Flat 13, Tansy Street"),
        ("Henry VIII of Wessex", "Henry VIII, Wessex", "Henry VII of Wessex"),
        ("Vitamin D tablets", "Vitamin D tabs", "Vitamin C tablets"),
        ("Lumo PS-LX350H", "Lumo turntable PSLX350H", "Lumo PS-LX250H"),
        ("Night (Ada Quill song)", "Night (song)", "For You (Ada Quill song)"),
        ("Kelmscot", "Kelmscott", "Kelmscot Road|Helmscourt"),
        ("from 3 to 5", "from 3 to 5 pm", "from 3 to 6"),
    ],
)
def test_the_right_name_wins_at_the_default_threshold(name, right, wrong):
    assert best(name, [*wrong.split("|"), right])[0] == right


@pytest.mark.parametrize(
    "pair",
    [
        "Invoice 20417|Invoice 20418",
        "Yearly service of both lifts in the east wing 20417|"
        "Yearly service of both lifts in the east wing 204170",
        "set it to -5|set it to 5",
        "dose 1.5 mg|dose 15 mg",
        "dose 1,5 mg|dose 15 mg",
        "I know C++|I know C#",
        "delivery was 😀|delivery was 😡",
        "カラス|ガラス",
        "バス|パス",
        "ขาว|ข้าว",
        "bán|bàn",
        "мой|мои",
    ],
)
def test_another_number_symbol_or_tone_is_no_typo(pair):
    a, b = pair.split("|")
    assert max(score(a, b), score(b, a)) < 0.8


@pytest.mark.parametrize(
    "pair",
    [
        "Lodz|Łódź",
        "oeuf|œuf",
        "Malmo|MALMÖ",
        "Da Nang|Đà Nẵng",
        "Thorshofn|Þórshöfn",
        "strasse|Straße",
        "Diyarbakir|DİYARBAKIR",
        "Aero|Ærø",
        "ΑΘΗΝΑ|Αθήνα",
        "Орел|Орёл",
        "Women's Hall|WOMENS  HALL.",
        "1,000 Guineas|1000 guineas",
        "ｶﾞﾗｽ|ガラス",
        "tansy_hall|Tansy Hall",
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_other_ways_to_write_a_name_score_one(pair, form):
    a, b = unicodedata.normalize(form, pair).split("|")
    assert score(a, b) == score(b, a) == score(b, pair.split("|")[1]) == 1


def test_each_order_of_words_gets_its_own_copy():
    names = list(map(" ".join, permutations(["salt", "lime", "mint", "rum", "ice"])))
    found = match(names, names[::-1], k=2).to_pydict()
    assert found["text_right"][::2] == names
    assert set(found["score"][::2]) == {1}
    assert max(found["score"][1::2]) < 1


def test_a_close_runner_up_lowers_the_score_and_a_copy_does_not():
    alone = best("Tansy Hall Farm", ["Tansy Hall Farm East", "Oslo"])[1]
    assert (
        best("Tansy Hall Farm", ["Tansy Hall Farm East", "Tansy Hall Farm West"])[1] < alone - 0.1
    )
    assert best("Tansy Hall Farm", ["Tansy Hall Farm East"] * 2 + ["Oslo"])[1] == alone


def test_each_column_counts_alike_unless_it_is_weighted():
    left = {"name": ["Wren"], "street": ["14 Upper Thistledown Crescent"]}
    right = {"name": ["Wren", "Ivo"], "street": ["14 U. Thistledown Cr.", left["street"][0]]}
    for on, name in [(["name", "street"], "Wren"), ({"name": 1, "street": 10}, "Ivo")]:
        assert match(left, right, on)["name_right"].to_pylist() == [name]


def test_columns_are_compared_with_their_own():
    left, right = {"a": ["Ann"], "b": ["Lee"]}, {"x": ["Lee", "Anne"], "y": ["Ann", "Lee"]}
    assert match(left, right, ["a", "b"], right_on=["x", "y"])["x"].to_pylist() == ["Anne"]
    assert match(left, ["Lee", "Ann Lee"], ["a", "b"])["score"].to_pylist() == [1]


def test_a_city_alone_is_no_match_and_a_missing_one_is_no_obstacle():
    names = [f"{first}{last}" for first in ("Or", "Bel", "Tam", "Qui") for last in ("vo", "dune")]
    right = {"name": names, "city": ["Leeds"] * len(names)}
    left = {"name": ["Zephyr", "Tamdune"], "city": ["Leeds", None]}
    found = match(left, right, ["name", "city"]).to_pydict()
    assert found["name_right"] == [None, "Tamdune"]
    assert found["score"][1] < 1


def test_one_to_one_gives_a_row_to_its_best_match():
    left, right = ["Tansy Hal", "Tansy Hall"], ["Tansy Hall", "Tansy Hal Farm Shop"]
    assert match(left, right)["right_row"].to_pylist() == [0, 0]
    assert match(left, right, one_to_one=True)["right_row"].to_pylist() == [1, 0]
    left, right = ["Tansy Hall", "Tansy Hill"], ["Tansy Hall", "Tansy Hill Farm"]
    assert match(left, right, one_to_one=True)["right_row"].to_pylist() == [0, 1]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("k", [1, 2])
def test_one_to_one_takes_the_listed_pairs_best_first(seed, k):
    random, words = np.random.default_rng(seed), ["elm", "elms", "oak", "yew hill", "farm", "7"]
    left, right = ([" ".join(random.choice(words, 2)) for _ in range(12)] for _ in "lr")
    left = {"text": list(dict.fromkeys(left))}
    left["row"], right = list(range(len(left["text"]))), list(dict.fromkeys(right))

    def pairs(**options):
        rows = match(left, right, "text", threshold=0.3, **options).drop_null().to_pylist()
        return sorted((-row["score"], row["row"], row["right_row"]) for row in rows)

    taken = []
    for pair in pairs(k=len(right)):
        if sum(pair[1] == p[1] for p in taken) < k and all(pair[2] != p[2] for p in taken):
            taken.append(pair)
    assert pairs(k=k, one_to_one=True) == taken


def test_one_to_one_looks_past_the_candidates_that_are_taken():
    right = [f"Tansy Hall {number}" for number in range(300)]
    found = match(["Tansy Hall"] * 310, right, threshold=0.1, one_to_one=True)["right_row"]
    assert sorted(found.drop_null().to_pylist()) == list(range(300))


def test_threads_change_nothing():
    random = np.random.default_rng(0)
    left, right = (["".join(w) for w in random.choice(list("abcdef "), (4000, 9))] for _ in "lr")
    assert match(left, right, k=2, n_jobs=1).equals(match(left, right, k=2, n_jobs=3))


def test_long_texts_are_compared_to_their_ends():
    text = " ".join(f"{chr(97 + at % 26) * 3}{chr(97 + at // 26)}" for at in range(500))
    assert score(f"{text} 5", f"{text} 6") < 0.8 < score(f"{text} five", text) < 1


@pytest.mark.parametrize("one_to_one", [False, True])
def test_the_same_spelling_wins_among_many_copies(one_to_one):
    names = list(map("".join, product(*zip("acmeltd", "ACMELTD", strict=True))))
    found = match(names, names[::-1], one_to_one=one_to_one)
    assert found["text_right"].to_pylist() == names


def test_copies_that_are_spelled_otherwise_are_taken_in_order():
    left, right = ([f"{name}{'.' * n}" for n in range(100)] for name in ("acme", "ACME"))
    found = match(left, right[:90], one_to_one=True)
    assert found["right_row"].to_pylist() == [*range(90), *[None] * 10]


@pytest.mark.parametrize("method", ["cosine", "jaccard"])
def test_copies_on_both_sides_get_the_first_of_their_block(method):
    table = {"text": ["red kite", "red kite", "fox", ""] * 3, "shop": [1, 2, 1, 1] * 3}
    other = {"text": ["", "red kite", "red kite"] * 2, "shop": [1, 2, 1] * 2}
    found = dedupe(table, on="text", by="shop", against=other, method=method)
    assert found["match"].to_pylist() == [2, 1, None, None] * 3


@pytest.mark.parametrize("cell", [[1, 2], np.array([1, 2]), {"a": 1}])
def test_a_key_must_be_one_value(cell):
    with pytest.raises(ValueError, match="one plain value"):
        dedupe({"text": ["a", "a"], "shop": [cell, cell]}, on="text", by="shop")


def test_half_an_emoji_is_no_obstacle():
    texts = ["red kite \ud83d", "red kite"]
    assert dedupe(texts)["keep"].to_pylist() == [0, 0]
    assert match(texts[:1], texts[1:])["score"].to_pylist() == [1]
