"""Which texts count as near-copies of each other."""

import random
import string

import numpy as np
import pyarrow as pa
import pytest
from fastbow.training.split import copy_groups, signatures
from hypothesis import given
from hypothesis import strategies as st

SENTENCES = [
    "Where is my new card?",
    "Где сейчас моя новая карта?",
    "Πού είναι η νέα κάρτα μου;",
    "मेरा नया कार्ड कहाँ है?",
    "请问我新办的银行卡什么时候能寄到",
    "The parcel came late and wet, and nobody at the depot could say who had signed for it. " * 30,
]


def count_groups(texts):
    return len(set(copy_groups(signatures(texts)).tolist()))


def random_texts(count, length):
    letters = random.Random(0)
    return ["".join(letters.choices(string.ascii_lowercase, k=length)) for _ in range(count)]


@pytest.mark.parametrize("text", SENTENCES, ids=range(len(SENTENCES)))
def test_each_small_change_gives_a_near_copy(text):
    middle = len(text) // 2
    changed = [
        text.upper(),
        text.replace(" ", "  ") + "!!",
        f"{text} ❤️",
        text[:middle] + text[middle + 1 :],
    ]
    changed += [text[:2] + "q" + text[3:], "q" + text[1:-3] + "z" + text[-2:]]
    for code in (" ref 3 ", " xk ", " 20417 "):
        changed += [text[:at] + code + text[at:] for at in (0, middle, len(text))]
    assert [other for other in changed if count_groups([text, other]) > 1] == []


@pytest.mark.parametrize(
    "texts",
    [
        ["the food was good", "the food was bad", "the food was not good"],
        ["I love this phone", "I hate this phone"],
        ["Dear customer, your order has shipped", "Dear customer, your order was cancelled"],
        ["cat", "cut", "cart"],
        ["20240105", "20240106", "😀", "😡", ":)", ":(", ""],
        ["Rates rise in May. " * 2, "Bank sells a unit. " * 2],
        random_texts(3000, 20),
        ["w12 w873 w5 w40", "w77 w3 w210 w968", "word17 word4 and", "word52 word98 and"],
    ],
)
def test_different_texts_stay_apart(texts):
    assert count_groups(texts) == len(texts)


@pytest.mark.parametrize("form", ["order {} 17 {}", "a{} is late", "请问订单{}什么时候到"])
def test_numbers_in_a_message_do_not_tell_texts_apart(form):
    assert count_groups([form.format(n, n) for n in (5, 2041, 99812733)]) == 1


@pytest.mark.parametrize("texts", [["12 34", "1234!"], ["😀😀", "😀 😀."], ["", None, " \n"]])
def test_texts_without_letters_are_compared_by_what_they_have(texts):
    assert count_groups(texts) == 1


@given(st.lists(st.text("aAbéÉσΣ中.😀 \n", max_size=80).map("1 b".__add__), max_size=30))
def test_a_key_hashes_the_letters_and_the_exact_text(texts):
    found = signatures(texts)
    keys = found[:, 0].tolist()
    letters = ["".join(filter(str.isalpha, text.casefold())) for text in texts]
    for hashes, values in ((keys, texts), ([key >> 24 for key in keys], letters)):
        assert len(set(hashes)) == len(set(values)) == len(set(zip(hashes, values, strict=True)))
    for same in (pa.array(texts, pa.string()), [text.encode() for text in texts]):
        np.testing.assert_array_equal(signatures(same), found)
    lowest = [min(other for other in keys if other >> 24 == key >> 24) for key in keys]
    assert copy_groups(found[:, :1]).tolist() == copy_groups(found[:, 0]).tolist() == lowest


def test_a_very_long_text_has_one_signature_however_it_comes():
    texts = ["Été 中 " * 400_000]
    np.testing.assert_array_equal(signatures(texts), signatures(pa.array(texts)))


def test_every_bit_of_a_key_is_evenly_spread():
    keys = signatures([str(number) for number in range(20_000)])[:, 0]
    shares = (keys[:, np.newaxis] >> np.arange(64, dtype=np.uint64) & np.uint64(1)).mean(axis=0)
    assert np.abs(shares - 0.5).max() < 0.02


def test_groups_depend_on_neither_order_nor_threads():
    originals = random_texts(10_000, 40)
    texts = originals + [text[:9] + "x" + text[10:] for text in originals]
    found = signatures(texts, 3)
    np.testing.assert_array_equal(found, signatures(texts, 1))
    groups, order = copy_groups(found, 1), np.random.default_rng(0).permutation(len(texts))
    np.testing.assert_array_equal(groups, np.tile(found[:, 0].reshape(2, -1).min(axis=0), 2))
    np.testing.assert_array_equal(copy_groups(found[order], 3), groups[order])


def test_many_near_copies_of_one_text_are_one_group():
    codes = random_texts(50_000, 3)
    assert (
        count_groups([f"Thank you for your order {code}{n}" for n, code in enumerate(codes)]) == 1
    )


def test_other_widths_are_refused():
    with pytest.raises(ValueError, match="columns, not 2"):
        copy_groups(np.zeros((3, 2), np.uint64))
