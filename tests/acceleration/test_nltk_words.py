"""NLTK's stemmers, lemmatizer and word lists give NLTK's own results under the switch."""

import copy
import gc
import inspect
import os
import pickle
import random
import time
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from unittest import mock

import cloudpickle
import fastbow
import nltk
import numpy as np
import pytest
from fastbow.acceleration import nltk_rules, nltk_words
from fastbow.core import native
from nltk.corpus import LazyCorpusLoader, WordListCorpusReader, WordNetCorpusReader
from nltk.stem import (
    Cistem,
    LancasterStemmer,
    PorterStemmer,
    SnowballStemmer,
    WordNetLemmatizer,
    snowball,
)
from nltk.stem.snowball import EnglishStemmer
from sklearn.feature_extraction.text import CountVectorizer

from tests import corpora

MODES = "NLTK_EXTENSIONS", "MARTIN_EXTENSIONS", "ORIGINAL_ALGORITHM"
ENGLISH = {mode: lambda mode=mode: PorterStemmer(mode) for mode in MODES} | {
    "snowball": EnglishStemmer
}
OTHERS = {name: lambda name=name: SnowballStemmer(name) for name in SnowballStemmer.languages} | {
    "lancaster": LancasterStemmer,
    "cistem": Cistem,
}
PIECES = """
a e i o u y y yy b c d g h l m n r s t w x z ll ss tt zz *d ' 's 's' - 3 A Y S
gener commun arsen
sses ies ied us eed eedly ed edly ing ingly at bl iz ational tional enci anci izer abli bli
alli entli eli ousli ization ation ator alism iveness fulness ousness aliti iviti biliti fulli
lessli logi ogi li ly ally logy ility icate ative alize iciti ical ful ness al ance ence er ic able
ible ant ement ment ent ion sion tion ou ism ate iti ous ive ize"""
WORDS = [
    *("running", "Running", "ponies", "skies", "Skies", "dying", "news", "generously", "the", ""),
    *("cafés", "Häusern", "İstanbul", "it’s", "\ud800ing", "yyyying", "kilometres", "sing" * 80),
    *(
        "книгами",
        "المدرسة",
        "يكتبون",
        "والكتاب",
        "مدرستها",
        "فسيكتبونها",
        "بالمعلمات",
        "continuación",
    ),
]


def generated(count, seed=0):
    rng, pieces = random.Random(seed), PIECES.split()
    short = [pieces[:20], pieces[:20], pieces]
    return [
        "".join(rng.choice(rng.choice(short)) for _ in range(rng.randrange(5)))
        + "".join(rng.choices(pieces, k=rng.randrange(3)))
        for _ in range(count)
    ]


def outcome(function, *arguments, **keywords):
    try:
        result = function(*arguments, **keywords)
    except Exception as error:
        return type(error), str(error)
    return type(result), result


def stems(stemmer, words=WORDS * 2):
    return [outcome(stemmer.stem, word) for word in words]


def calls(report, native):
    return sum(call["calls"] for call in report.calls if call["native"] == native)


def assert_same(program):
    """Run it without the switch and with it, and return the report."""
    expected = program()
    with fastbow.accelerate() as report:
        assert program() == expected
    return report


def assert_twin_agrees(stemmer, words):
    if (twin := nltk_words._native_stemmer(stemmer)) is None:
        pytest.skip("this NLTK's rules are not among those tested")
    answers = {word: stem for word in words if (stem := twin.stem(word)) is not None}
    assert len(answers) > len(set(words)) / 4
    assert [word for word, stem in answers.items() if stem != stemmer.stem(word)] == []


@pytest.mark.parametrize("name", ENGLISH)
def test_native_stems_of_generated_words(name):
    longest = [letter * n + "bling" for letter in "ay" for n in range(45, 65)]
    assert_twin_agrees(ENGLISH[name](), generated(30_000) + longest + WORDS)


@pytest.mark.slow
@pytest.mark.parametrize("name", ENGLISH)
@pytest.mark.parametrize("corpus", ["imdb", "20newsgroups", "reuters", "tweets_emoji"])
def test_native_stems_of_real_words(name, corpus):
    assert_twin_agrees(ENGLISH[name](), set(" ".join(corpora.load(corpus).texts()[:3000]).split()))


@pytest.mark.skipif(nltk.__version__ not in ("3.9.1", "3.10.4"), reason="rules may be untested")
@pytest.mark.parametrize("name", ENGLISH)
def test_new_words_need_no_call_to_nltk(name):
    report = assert_same(lambda: stems(ENGLISH[name](), ["hopping", "Relational"]))
    assert (calls(report, True), calls(report, False)) == (2, 0)


def test_untested_rules_are_only_remembered(monkeypatch):
    monkeypatch.setattr(nltk_words, "_PORTER", ())
    report = assert_same(lambda: stems(PorterStemmer(), ["hopping"] * 3))
    assert (calls(report, True), calls(report, False)) == (2, 1)


@pytest.mark.parametrize("name", OTHERS)
def test_each_stemmer_remembers_and_is_left_in_the_same_state(name):
    def program():
        stemmer = OTHERS[name]()
        results = stems(stemmer, random.Random(1).choices(WORDS, k=300))
        return results, vars(getattr(stemmer, "stemmer", stemmer))

    assert calls(assert_same(program), True) > 50


def test_new_instances_share_the_memory():
    report = assert_same(lambda: [SnowballStemmer("german").stem("Häusern") for _ in range(500)])
    assert (calls(report, True), calls(report, False)) == (499, 1)


@pytest.mark.parametrize("is_used_first", [False, True])
@pytest.mark.parametrize("has_versions", [False, True])
@pytest.mark.parametrize(
    ("make", "change"),
    [
        (PorterStemmer, "s.mode = 'ORIGINAL_ALGORITHM'"),
        (PorterStemmer, "s.mode = 'other'"),
        (PorterStemmer, "s.pool['running'] = 'sprint'"),
        (PorterStemmer, "s.pool['dying'] = 'dye'"),
        (PorterStemmer, "del s.pool['skies']"),
        (PorterStemmer, "del s.pool"),
        (PorterStemmer, "s.pool.update({str(n): 'x' for n in range(2000)}, ponies='pony')"),
        (PorterStemmer, "s.vowels = frozenset('ae')"),
        (PorterStemmer, "s._step1a = lambda word: word + str(next(count))"),
        (PorterStemmer, "s.NLTK_EXTENSIONS = 'other'"),
        (PorterStemmer, "put(type(s), 'NLTK_EXTENSIONS', 'other')"),
        (PorterStemmer, "put(type(s), '_step5b', lambda self, word: word + str(next(count)))"),
        (PorterStemmer, "put(type(s), '_step1b', type(s)._step1a)"),
        (PorterStemmer, "put(type(s), '_step1b', mock.Mock(side_effect=map(str, count)))"),
        (PorterStemmer, "s.__class__ = type('S', (type(s),), {'_step1a': lambda s, w: w})"),
        (EnglishStemmer, "s.stopwords.add('running')"),
        (EnglishStemmer, "put(type(s), '_EnglishStemmer__vowels', 'ae')"),
        (EnglishStemmer, "patch.setitem(s._EnglishStemmer__special_words, 'ponies', 'pony')"),
        (EnglishStemmer, "put(type(s).__base__, '_r1r2_standard', lambda *_: ('', ''))"),
        (snowball.SpanishStemmer, "put(snowball, 'suffix_replace', lambda *_: str(next(count)))"),
        (OTHERS["german"], "s.stopwords.add('häusern')"),
        (LancasterStemmer, "s.parseRules(('gni3.',))"),
        (LancasterStemmer, "s.parseRules(); s.rule_dictionary['g'].clear()"),
        (LancasterStemmer, "s._strip_prefix = True"),
    ],
)
def test_a_changed_stemmer_is_obeyed(make, change, is_used_first, has_versions):
    words = [*WORDS, "rápidamente", "biología", "metodologías"] * 2

    def program():
        stemmer = make()
        before = stems(stemmer, words) if is_used_first else stems(make(), words)
        with pytest.MonkeyPatch.context() as patch:
            names = {"s": stemmer, "patch": patch, "put": patch.setattr, "count": iter(range(999))}
            exec(change, globals() | names)
            changed = stems(stemmer, words)
        assert changed != before
        return before, changed, stems(make(), words)

    native.use_dict_versions(has_versions)
    try:
        assert_same(program)
    finally:
        native.use_dict_versions(True)


def test_a_method_that_was_replaced_before_the_switch_is_obeyed():
    for name in "stem", "_step5b":
        with mock.patch.object(PorterStemmer, name, side_effect="abcd"), fastbow.accelerate():
            assert [PorterStemmer().stem("cats") for _ in range(4)] == list("abcd")


def test_a_subclass_is_called_each_time():
    class Counting(PorterStemmer):
        count = 0

        def _step1a(self, word):
            self.count += 1
            return word + str(self.count)

    assert calls(assert_same(lambda: stems(Counting())), True) == 0


def test_a_stemmer_that_changes_for_each_word_is_seldom_planned_for():
    def program():
        stemmer = PorterStemmer()
        return [stemmer.pool.update(cats=str(n)) or stemmer.stem("cats") for n in range(2000)]

    with mock.patch.object(nltk_words, "_native_stemmer", return_value=None) as planned:
        assert_same(program)
    assert 0 < planned.call_count < 100


@pytest.mark.parametrize("make", [PorterStemmer, OTHERS["english"], LancasterStemmer])
def test_other_arguments_and_errors_are_nltks(make):
    class Shouting(str):
        def lower(self):
            return self.upper()

    def program():
        stem = make().stem
        words = "Cats", None, 3, b"cats", ["cats"], np.str_("Cats"), Shouting("Cats")
        options = (), (False,), (True,), (0,), ([],), (1, 2)
        return [
            *(outcome(stem, word, *more) for word in words * 2 for more in options),
            *(outcome(stem, "Cats", to_lowercase=flag) for flag in (True, False) * 2),
            *(outcome(stem), outcome(stem, word="Cats"), outcome(stem, "Cats", other=1)),
            *(outcome(PorterStemmer.stem, *given) for given in [(), ("a",), (None, "cats")]),
        ]

    assert_same(program)


@pytest.mark.parametrize("make", [PorterStemmer, OTHERS["english"], OTHERS["porter"]])
def test_objects_pickle_without_fastbow_and_work_after_undo(make):
    expected, signature = stems(make()), inspect.signature(make().stem)
    with fastbow.accelerate():
        stemmer = make()
        method = stemmer.stem
        assert inspect.signature(method) == signature
        assert stems(stemmer) == stems(copy.deepcopy(stemmer)) == expected
        stored = [dumps((stemmer, method)) for dumps in (pickle.dumps, cloudpickle.dumps)]
    stored += [dumps((stemmer, method)) for dumps in (pickle.dumps, cloudpickle.dumps)]
    assert inspect.isfunction(PorterStemmer.stem)
    assert stems(stemmer) == expected
    for data in stored:
        assert b"fastbow" not in data
        loaded, loaded_method = pickle.loads(data)
        assert (stems(loaded), loaded_method("cats")) == (expected, "cat")


@pytest.mark.parametrize("vectorizer", [CountVectorizer, fastbow.CountVectorizer])
@pytest.mark.parametrize("option", ["tokenizer", "analyzer"])
def test_calls_inside_a_vectorizer_gain(vectorizer, option):
    def split(text):
        return [snowball.GermanStemmer().stem(word) for word in text.split()]

    fitted = vectorizer(token_pattern=None, **{option: split})
    report = assert_same(lambda: fitted.fit(["die katzen"] * 50).vocabulary_)
    assert ("GermanStemmer.stem", 98) in [(call["name"], call["calls"]) for call in report.calls]


def test_threads_share_stemmers():
    stemmers = [make() for make in (*ENGLISH.values(), OTHERS["german"], Cistem)] * 3
    words = generated(1000)
    with ThreadPoolExecutor(4) as pool:
        assert_same(lambda: list(pool.map(lambda stemmer: stems(stemmer, words), stemmers)))


@pytest.mark.slow
@pytest.mark.parametrize(("length", "count"), [(240, 40_000), (100_000, 200)])
def test_the_memory_is_bounded_in_bytes(length, count, wordnet):
    with fastbow.accelerate():
        lemmatize = WordNetLemmatizer().lemmatize
        tracemalloc.start()
        for number in range(count):
            lemmatize("🌵" * length + str(number))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 35 << 20


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A folder that NLTK searches, and that only this account can write to."""
    mask = os.umask(0o077)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    yield tmp_path
    os.umask(mask)


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return str(folder)


@pytest.fixture
def stopwords(data):
    write(data / "corpora/stopwords", {"english": "the\nof\n#a\n", "french": "le\nà\n"})
    reader = getattr(nltk.corpus.reader, "StopwordsCorpusReader", WordListCorpusReader)
    return LazyCorpusLoader("stopwords", reader, r"(?!README|\.).*", encoding="utf8")


def test_word_lists_are_remembered_and_never_shared(stopwords):
    def program():
        results = []
        for given in [("english",), (), (["french", "english"],), ("english", "#"), ("no",)] * 9:
            results.append(repr(result := outcome(stopwords.words, *given)))
            if result[0] is list:
                result[1].append("edited")
        return results, [outcome(stopwords.words, fileids=name) for name in ("french", 3, "../x")]

    assert calls(assert_same(program), True) >= 32


@pytest.mark.parametrize("pause", [0, 0.06])
def test_an_edited_file_is_read_again(stopwords, data, pause):
    file = data / "corpora/stopwords/english"
    with fastbow.accelerate():
        for word in "one", "two", "six":
            file.write_text(word + "\n")
            os.utime(file, (1, 1))
            time.sleep(pause)
            assert [stopwords.words("english") for _ in range(3)] == [[word]] * 3
            assert stopwords.words() == stopwords.words() == [word, "le", "à"]
        file.unlink()
        with pytest.raises(OSError, match="english"):
            stopwords.words("english")


def test_each_reader_has_its_own_words(stopwords, data):
    with zipfile.ZipFile(data / "lists.zip", "w") as archive:
        archive.writestr("lists/french", "zipped\n")
    folder = write(data / "other", {"french": "où\n"})

    def program():
        other = WordListCorpusReader(folder, ["french"])
        zipped = WordListCorpusReader(f"{data}/lists.zip/lists/", ["french"])
        results = [reader.words("french") for reader in [stopwords, other, zipped] * 2]
        for name, value in ("_encoding", "cp1252"), ("_root", stopwords.root), ("raw", str.upper):
            setattr(other, name, value)
            results += [other.words("french"), other.words("french")]
        return results

    assert calls(assert_same(program), True) >= 5


def wordnet_reader(folder, nouns):
    files = dict.fromkeys(WordNetCorpusReader._FILES, "")
    files["index.noun"] = "".join(f"{noun} n 1 0 1 0 00000001\n" for noun in nouns)
    files |= {"index.verb": "run v 1 0 1 0 00000001\n", "noun.exc": "geese goose\n"}
    return write(folder, files | {"verb.exc": "ran run\n"})


@pytest.fixture
def wordnet(data, monkeypatch):
    wordnet_reader(data / "corpora/wordnet", ["cat", "goose"])
    loader = LazyCorpusLoader("wordnet", WordNetCorpusReader, object())
    monkeypatch.setattr("nltk.corpus.wordnet", loader)
    return loader


def lemmas():
    lemmatize, words = (
        WordNetLemmatizer().lemmatize,
        ["cats", "geese", "ran", "runs", "dogs", 1] * 3,
    )
    return [
        (outcome(lemmatize, w), outcome(lemmatize, w, "v"), outcome(lemmatize, w, pos=pos))
        for w in words
        for pos in "nvx"
    ]


@pytest.mark.parametrize("is_enabled", [False, True])
def test_loading_wordnet_leaves_the_collector_as_it_was(wordnet, data, is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        with fastbow.accelerate():
            wordnet.ensure_loaded()
            with pytest.raises(OSError, match="missing"):
                WordNetCorpusReader(str(data / "missing"), object())
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


def test_lemmas_are_remembered_from_the_first_load(wordnet):
    with fastbow.accelerate() as report:
        found = lemmas()
    assert found == lemmas()
    assert found[3][0] == (str, "goose")
    assert calls(report, True) > 80


def test_lemmas_need_not_load_wordnet(wordnet):
    lemmatize = WordNetLemmatizer().lemmatize

    def program():
        return [outcome(lemmatize, w, pos) for w in ("geese", "dogs", "better") for pos in "nvasrx"]

    with fastbow.accelerate():
        found = program()
    assert type(wordnet) is LazyCorpusLoader
    assert found == program()
    assert type(wordnet) is WordNetCorpusReader


@pytest.mark.parametrize(
    "change",
    [
        "patch.setitem(wn._exception_map['n'], 'dogs', ['cat'])",
        "patch.delitem(wn._lemma_pos_offset_map, 'cat')",
        "patch.setitem(wn.MORPHOLOGICAL_SUBSTITUTIONS, 'n', [])",
        "patch.setitem(vars(wn), '_morphy', lambda *_: [str(next(count))])",
        "patch.setattr(type(wn), '_morphy', lambda *_: [str(next(count))])",
        "patch.setattr('nltk.corpus.wordnet', WordNetCorpusReader(other, object()))",
    ],
)
def test_a_changed_wordnet_is_obeyed(wordnet, data, change):
    names = {"wn": wordnet, "other": wordnet_reader(data / "other", ["dog"])}

    def program():
        before = lemmas()
        with pytest.MonkeyPatch.context() as patch:
            exec(change, globals() | names | {"patch": patch, "count": iter(range(999))})
            changed = lemmas()
        assert changed != before
        return before, changed, lemmas()

    assert_same(program)


@pytest.mark.slow
def test_nltks_own_data():
    try:
        nltk.corpus.wordnet.ensure_loaded()
        nltk.corpus.stopwords.ensure_loaded()
    except LookupError:
        pytest.skip("NLTK's WordNet and stop words are not installed")

    def program():
        lemmatize, words = WordNetLemmatizer().lemmatize, generated(500) + WORDS
        found = [lemmatize(word, pos) for word in words * 3 for pos in "nvar"]
        lists = [nltk.corpus.stopwords.words(name) for name in ["english", "german"] * 2]
        return found, lists, stems(SnowballStemmer("english", ignore_stopwords=True))

    report = assert_same(program)
    assert calls(report, True) > calls(report, False)


def test_a_digest_counts_only_the_code_of_the_named_parts(tmp_path):
    def digest(source):
        module = ModuleType("rules")
        module.__file__ = write(tmp_path, {"rules.py": source}) + "/rules.py"
        return nltk_rules.digest(module, "A")

    source = 'class A:\n    x = "#a"\n    y = """\nb"""\n'
    noted = source.replace(":\n", ':\n    """Doc."""\n\n    # It\'s so.\n') + "def demo(): pass\n"
    assert digest(noted) == digest(source)
    assert len({digest(source.replace(old, "z")) for old in ("#a", "b", "y", "?")}) == 4


def test_a_stemmer_can_be_inspected():
    assert_same(lambda: inspect.getfullargspec(PorterStemmer().stem))
