"""NLTK's `word_tokenize` and `sent_tokenize` under the switch, against NLTK without it."""

import pickle
import random
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import fastbow
import nltk
import pytest
from fastbow.acceleration import nltk_tokens
from nltk import sent_tokenize, word_tokenize
from nltk.tokenize import NLTKWordTokenizer, punkt
from sklearn.feature_extraction.text import TfidfVectorizer

from tests import corpora

WORDS, SENTENCES = "NLTKWordTokenizer.tokenize", "PunktSentenceTokenizer.tokenize"
TEXT = "Dr. Plum cannot come, e.g. today. \"It's 3.5 km,\" said J. Fig. We'll wait... Ok?"

SPACES = [*" " * 12, "  ", *"\n\n\t\r\v\f\x1c\x1f\x85\xa0\u2003\u2028\u200b"]
MARKS = [*".......,,:;?!''''\"\"`-()[]{}<>*@#$%&_/«»“”‘’„\u2012\u2014\u2015\u2016…"]
MARKS += ["..", "...", ". . .", ".\xa0.\xa0.", "--", "''", "``", ". ", ". ", '." ', ".) ", "' "]
CLITICS = [
    "'s",
    "'S",
    "'m",
    "'M",
    "'d",
    "'D",
    "'ll",
    "'LL",
    "'Ll",
    "'re",
    "'RE",
    "'ve",
    "'VE",
    "n't",
    "N'T",
    "N't",
    "'t",
    "'n",
    "'ſ",
    "'x",
    "'em",
]
CONTRACTIONS = [
    "cannot",
    "CanNot",
    "d'ye",
    "gimme",
    "gİmme",
    "gımme",
    "gonna",
    "gotta",
    "lemme",
    "more'n",
    "wanna",
    "WANNA",
]
CONTRACTIONS += ["'tis", "'Tis", "'tıſ", "'twas", "'TWAS"]
NAMES = [
    "dr",
    "Dr",
    "e.g",
    "U.S",
    "x-dr",
    "a",
    "A",
    "j",
    "J",
    "I",
    "the",
    "The",
    "plum",
    "Plum",
    "fig",
    "Fig",
    "kiwi",
    "Kiwi",
    "lime",
    "Lime",
    "may",
    "May",
]
NUMBERS = ["3", "12", "3.5", "-4", ".5", ",5", "1,000", "1-2", "٣", "²", "½", "𐵀"]
OTHERS = ["é", "É", "ΟΔΟΣ", "οδος", "İ", "ǅ", "ª", "Ⓐ", "中", "é", "́", "\u200d", "‿", "😀", "\x00"]
GROUPS = [SPACES] * 3 + [MARKS] * 4 + [NAMES] * 2 + [CLITICS, CONTRACTIONS, NUMBERS, OTHERS]


def generated_text(choices):
    return "".join(choices.choice(choices.choice(GROUPS)) for _ in range(choices.randrange(24)))


def generated_prose(choices):
    """Mostly words with periods between them, which is where Punkt has to decide."""
    words = [NAMES] * 5 + [NUMBERS, OTHERS, MARKS]
    gaps = [[". "]] * 4 + [[" ", ".", ".. ", "? ", ".\xa0"], MARKS, SPACES]
    groups = (choices.choice(each) for _ in range(choices.randrange(9)) for each in (words, gaps))
    return "".join(map(choices.choice, groups))


def write_tables(folder, seed):
    choices = random.Random(seed)
    words = sorted({word.lower() for word in NAMES + OTHERS} | {"##number##", ".", "..", "("})
    tables = {
        "abbrev_types.txt": ["dr", "e.g", *choices.sample(words, 4)],
        "sent_starters.txt": choices.sample(words, 8),
        "collocations.tab": map("\t".join, choices.sample(list(product(words, words)), 80)),
        "ortho_context.tab": [
            f"{word}\t{choices.randrange(128) & choices.randrange(128)}" for word in words[::-1][2:]
        ],
    }
    folder.mkdir(parents=True)
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    # NLTK reads only what no other account can write.
    for path in (*folder.parents[:3], folder, *folder.iterdir()):
        path.chmod(0o700)


LANGUAGES = "english", "second", "third", "fourth"


@pytest.fixture
def fresh_tokenizers():
    nltk.tokenize._get_punkt_tokenizer.cache_clear()
    yield
    nltk.tokenize._get_punkt_tokenizer.cache_clear()


@pytest.fixture
def tables(tmp_path, monkeypatch, fresh_tokenizers):
    for language in LANGUAGES:
        write_tables(tmp_path / "tokenizers" / "punkt_tab" / language, language)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    return tmp_path


def reasons(report):
    return {(call["name"], call["reason"]) for call in report.calls if "tokenize" in call["name"]}


def assert_native_and_same(split, texts):
    expected = [split(text) for text in texts]
    with fastbow.accelerate() as report:
        for text, parts in zip(texts, expected, strict=True):
            assert split(text) == parts, ascii(text)
    assert {reason for _, reason in reasons(report)} == {None}


def one_line(text):
    return word_tokenize(text, preserve_line=True)


def both(text, language="english"):
    return sent_tokenize(text, language), word_tokenize(text, language)


def test_the_words_of_generated_text():
    choices = random.Random(0)
    assert_native_and_same(one_line, [generated_text(choices) for _ in range(4000)])


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("generate", [generated_text, generated_prose])
def test_the_sentences_of_generated_text(tables, language, generate):
    choices = random.Random(language)
    assert_native_and_same(lambda t: both(t, language), [generate(choices) for _ in range(600)])


@pytest.mark.slow
def test_every_short_text_of_the_marks_that_interact(tables):
    texts = [*map("".join, product("s.'\", \n)", repeat=5))]
    assert_native_and_same(lambda text: (sent_tokenize(text), one_line(text)), texts)


@pytest.mark.slow
def test_characters_are_classed_as_nltk_classes_them(tables):
    codes = [*range(0x500), *range(0x2000, 0x2200), *range(0x500, 0x110000, 499)]
    characters = [chr(code) for code in codes if not 0xD800 <= code < 0xE000]
    template = "_. Kiwi j. _x 3. _ a._b ,_ '_ _'a 's_ cannot_ wanna_ g_mme it's_"
    assert_native_and_same(both, [template.replace("_", each) for each in characters])


@pytest.mark.slow
@pytest.mark.parametrize("name", [*corpora.NAMES, "cranfield", "reuters"])
def test_the_corpora(name, fresh_tokenizers):
    texts = corpora.load(name).texts()
    try:
        sent_tokenize("")
    except LookupError:
        pytest.skip("NLTK's punkt_tab data is not installed")
    for start in range(0, len(texts), 2000):
        assert_native_and_same(both, texts[start : start + 2000])


@pytest.mark.slow
@pytest.mark.parametrize("unit", [*".'\" ,-)a", ". ", ".\xa0", "a.", "?!", ".)", "'tis", "a.\n"])
def test_long_repetitive_text_loses_nothing(tables, unit):
    """A scan that took quadratic time would not end."""
    text = f"a. {unit * 300_000} b"
    with fastbow.accelerate():
        tokens = "".join(word_tokenize(text))
    assert re.sub("``|''", '"', tokens) == "".join(text.split()).replace("''", '"')


def test_the_report_counts_the_calls(tables):
    with fastbow.accelerate() as report:
        word_tokenize("Red kite. Red fox! Owl")
    counts = {call["name"]: (call["native"], call["calls"]) for call in report.calls}
    assert counts == {SENTENCES: (True, 1), WORDS: (True, 3)}


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer, fastbow.TfidfVectorizer])
def test_a_vectorizer_gains_from_its_tokenizer(tables, vectorizer):
    def fit():
        return vectorizer(tokenizer=word_tokenize, token_pattern=None).fit([TEXT, "Owl."])

    with fastbow.accelerate() as report:
        fitted = fit()
    assert fitted.vocabulary_ == fit().vocabulary_
    assert reasons(report) == {(WORDS, None), (SENTENCES, None)}


def test_pickles_do_not_mention_fastbow(tables):
    with fastbow.accelerate():
        fitted = TfidfVectorizer(tokenizer=word_tokenize, token_pattern=None).fit([TEXT])
        during = pickle.dumps([fitted, NLTKWordTokenizer().tokenize])
    for stored in (during, pickle.dumps([fitted])):
        assert b"fastbow" not in stored
        assert pickle.loads(stored)[0].tokenizer is word_tokenize


def test_undoing_puts_everything_back(tables):
    owners = nltk.tokenize, punkt, NLTKWordTokenizer, punkt.PunktSentenceTokenizer
    before = [dict(vars(owner)) for owner in owners]
    with fastbow.accelerate() as report:
        word_tokenize(TEXT)
        kept = NLTKWordTokenizer().tokenize
    assert [dict(vars(owner)) for owner in owners] == before
    assert kept("an owl") == ["an", "owl"]
    with fastbow.accelerate() as later:
        pass
    assert report.calls
    assert not later.calls


def _english():
    return nltk.tokenize._get_punkt_tokenizer("english")


class _Semicolons(punkt.PunktLanguageVars):
    sent_end_chars = (".", ",")


class _Initials(punkt.PunktToken):
    is_initial = True


def _edit_a_list(patch):
    rules = NLTKWordTokenizer.CONTRACTIONS2
    first, rules[0] = rules[0], re.compile("(to)(day)")
    return lambda: rules.__setitem__(0, first)


def _setting(owner, name, value):
    return lambda patch: patch.setattr(owner if isinstance(owner, type) else owner(), name, value)


def _replacing_the_word_tokenizer(patch):
    subclass = type("Subclass", (NLTKWordTokenizer,), {"CONTRACTIONS2": []})
    patch.setattr(nltk.tokenize, "_treebank_word_tokenizer", subclass())


CHANGES = {
    "a list is edited": _edit_a_list,
    "a list is replaced": _setting(NLTKWordTokenizer, "STARTING_QUOTES", []),
    "an instance has a list": lambda patch: patch.setitem(
        vars(nltk.tokenize._treebank_word_tokenizer), "CONTRACTIONS2", []
    ),
    "a subclass": _replacing_the_word_tokenizer,
    "a method": _setting(punkt.PunktBaseClass, "_first_pass_annotation", lambda *_: None),
    "a property": _setting(punkt.PunktToken, "is_initial", property(lambda _: True)),
    "a pattern": _setting(punkt.PunktToken, "_RE_INITIAL", re.compile(".")),
    "the end marks": _setting(punkt.PunktLanguageVars, "sent_end_chars", (".", ",")),
    "a function": _setting(lambda: punkt, "_pair_iter", lambda items: ((x, None) for x in items)),
    "an instance's method": lambda patch: patch.setitem(
        vars(_english()), "text_contains_sentbreak", lambda _: False
    ),
    "the language": _setting(_english, "_lang_vars", _Semicolons()),
    "the token class": _setting(_english, "_Token", _Initials),
    "a compiled pattern": lambda patch: setattr(
        _english()._lang_vars, "_re_word_tokenizer", re.compile(".+")
    ),
}


@pytest.mark.parametrize("is_used_first", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_changed_rules_get_the_answer_of_nltk(tables, monkeypatch, change, is_used_first):
    text = f"{TEXT} Owl. Wren. Zebra, yak."
    stock = both(text)
    nltk.tokenize._get_punkt_tokenizer.cache_clear()
    with fastbow.accelerate() as report:
        if is_used_first:
            both(text)
        restore = CHANGES[change](monkeypatch)
        found = both(text)
    expected = both(text)
    if restore:
        restore()
    assert found == expected
    assert found != stock or (change, is_used_first) == ("the end marks", True)
    assert any(reason and "rules" in reason for _, reason in reasons(report))


def test_patterns_compiled_under_other_rules_are_noticed(tables, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(punkt.PunktLanguageVars, "sent_end_chars", (".",))
        sent_tokenize(TEXT)
    with fastbow.accelerate():
        assert sent_tokenize("Owl? Wren.") == ["Owl? Wren."]


def test_edited_tables_are_obeyed_natively(tables):
    with fastbow.accelerate() as report:
        assert sent_tokenize("See approx. ten.") == ["See approx.", "ten."]
        _english()._params.abbrev_types.add("approx")
        assert sent_tokenize("See approx. ten.") == ["See approx. ten."]
        _english()._params = punkt.PunktParameters()
        assert sent_tokenize("See approx. ten.") == ["See approx.", "ten."]
    assert reasons(report) == {(SENTENCES, None)}


def test_a_trained_tokenizer_runs_natively():
    choices = random.Random(1)
    trained = punkt.PunktSentenceTokenizer(" ".join(generated_prose(choices) for _ in range(200)))
    texts = [generated_prose(choices) for _ in range(300)]
    assert_native_and_same(lambda text: trained.tokenize(text), texts)


def test_an_untested_version_is_declined(tables, monkeypatch):
    expected = both(TEXT)
    monkeypatch.setattr(nltk_tokens, "digest", lambda *_: "another")
    with fastbow.accelerate() as report:
        assert both(TEXT) == expected
    assert [call["native"] for call in report.calls] == [False, False]
    assert all("version" in reason for _, reason in reasons(report))


class _Text(str):
    __slots__ = ()


@pytest.mark.parametrize(
    "call",
    [
        lambda: both("An \ud800 owl. A \udc00 wren."),
        lambda: sent_tokenize(_Text(TEXT)),
        lambda: NLTKWordTokenizer().tokenize("(owl)", convert_parentheses=True),
        lambda: _english().tokenize('"Owl." Wren.', False),
    ],
)
def test_unusual_arguments_are_declined(tables, call):
    with fastbow.accelerate() as report:
        found = call()
    assert found == call()
    assert {each["native"] for each in report.calls} == {False}


@pytest.mark.parametrize(
    ("arguments", "error"),
    [((None,), TypeError), ((b"owl",), TypeError), (("owl", "missing"), LookupError)],
)
def test_errors_are_those_of_nltk(tables, arguments, error):
    with pytest.raises(error) as expected:
        word_tokenize(*arguments)
    with fastbow.accelerate(), pytest.raises(error) as found:
        word_tokenize(*arguments)
    assert str(found.value) == str(expected.value)


def test_threads_share_the_tokenizers(tables):
    choices = random.Random(2)
    texts = [generated_text(choices) for _ in range(300)]
    with fastbow.accelerate(), ThreadPoolExecutor(4) as pool:
        found = list(pool.map(both, texts))
    assert found == list(map(both, texts))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_a_signal_stops_a_long_call(tables):
    class Counting(set):
        # Unlike a method written in Python, this gives the interpreter no chance to see a signal.
        __contains__ = (asked := []).append

    _english()._params.abbrev_types, count = Counting(), 3_000_000
    text = "owl. " * count
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with fastbow.accelerate():
            sent_tokenize("owl")
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            with pytest.raises(KeyboardInterrupt):
                sent_tokenize(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert 0 < len(Counting.asked) < count


@pytest.mark.slow
def test_nltk_may_be_imported_after_the_switch():
    program = (
        "import fastbow; report = fastbow.accelerate(); from nltk import word_tokenize;"
        "print(*word_tokenize('An owl.', preserve_line=True), report.calls[0]['native'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "An owl . True\n"
