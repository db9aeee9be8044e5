"""The usual ways to customise a vectorizer: functions and subclasses."""

import functools
import re
import sys

import fastbow
import pytest
import Stemmer
from fastbow import CountVectorizer, TextClassifier
from sklearn.base import clone
from sklearn.feature_extraction import text

from tests.support import assert_same_matrix, compare, pair

TEXTS = ["They AGREED, not  lightly,, ΟΔΟΣ İ", "", " agreeing,\x1fagain , ", b"caf\xc3\xa9, Two"]
TOKENS = [["New York", "kite", ""], ("kite", "é\ud83d"), [], "abc", b"ab", {"set"}]
WORDS = re.compile(r"[a-z]+(?:-[a-z]+)?", re.IGNORECASE)


def identity(document):
    """A docstring changes nothing."""
    return document


def splitter(separator):
    return lambda document: document.split(separator)


SPLITTERS = [
    str.split,
    lambda text: text.split(),
    lambda text: text.split(None),
    lambda text: text.split(","),
    lambda text: text.lower().split(", "),
    lambda text: str.split(str.lower(text)),
    splitter(" "),
    WORDS.findall,
    lambda text: WORDS.findall(identity(text).lower()),
    lambda text: re.findall(r"\w+", text),
    lambda text: re.findall(r"[a-z]+", text, re.IGNORECASE),
    functools.partial(re.findall, r"\S\S"),
]


def calls_made(work):
    """The names of this file's functions that `work` calls."""
    names = []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename == __file__:
            names.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return names


@pytest.mark.filterwarnings("ignore:The parameter")
@pytest.mark.parametrize("function", SPLITTERS)
@pytest.mark.parametrize("name", ["CountVectorizer", "HashingVectorizer"])
@pytest.mark.parametrize(
    "options",
    [
        lambda function: {"analyzer": function},
        lambda function: {"tokenizer": function, "ngram_range": (1, 2)},
        lambda function: {"tokenizer": function, "preprocessor": identity},
        lambda function: {"tokenizer": function, "preprocessor": lambda text: text.lower()},
    ],
)
def test_proven_functions_are_not_called(name, options, function):
    ours, theirs = pair(name, **options(function))
    assert ours.analysis_path().native
    assert compare(ours, theirs, TEXTS) is not None
    assert calls_made(functools.partial(ours.fit_transform, TEXTS)) == []


@pytest.mark.filterwarnings("ignore:The parameter")
@pytest.mark.parametrize(
    "options",
    [
        {"analyzer": identity},
        {"tokenizer": lambda tokens: tokens, "lowercase": False},
        {"tokenizer": identity, "preprocessor": identity, "ngram_range": (1, 2)},
    ],
)
def test_identity_functions_pass_tokens_through(options):
    ours, theirs = pair("TfidfVectorizer", **options)
    assert ours.analysis_path().native
    assert compare(ours, theirs, TOKENS) is not None
    assert calls_made(functools.partial(ours.transform, TOKENS)) == []
    with pytest.raises(TypeError):
        ours.transform([3])


def test_lowercasing_twice_changes_nothing():
    """A function's `lower()` after the vectorizer's own is folded into one."""
    lowered = " ".join(map(chr, range(sys.maxunicode + 1))).lower() + "ΑΣ ΣΑ".lower()
    assert lowered.lower() == lowered


@pytest.mark.filterwarnings("ignore:The parameter")
@pytest.mark.parametrize(
    "function",
    [
        lambda text: text.split(",", 1),
        lambda text: text.split(sep=","),
        lambda text: text.upper().split(),
        lambda text: text.split()[:2],
        lambda text: "a b".split(),  # noqa: SIM905
        lambda text, separator=",": text.split(separator),
        lambda text: re.findall(r"(\w)(\w)", text),
        lambda text: (word for word in text.split()),
        lambda text: text.split() if text else ["nothing"],
        re.compile(r"\W").split,
        str.splitlines,
    ],
)
def test_other_functions_run_in_python(function):
    ours, theirs = pair("CountVectorizer", analyzer=function)
    assert not ours.analysis_path().native
    assert compare(ours, theirs, TEXTS) is not None


def test_what_a_python_preprocessor_returns_need_not_be_text():
    options = {"preprocessor": str.encode, "tokenizer": lambda data: data.split()}
    assert compare(*pair("CountVectorizer", **options), ["red fox"]) is not None


def test_a_function_is_called_once_for_each_document_in_order(texts):
    seen = []
    CountVectorizer(analyzer=lambda text: seen.append(text) or text.split()).fit(texts * 3)
    assert seen == texts * 3


def test_a_variable_is_read_on_every_call(monkeypatch):
    vectorizer = CountVectorizer(analyzer=lambda text: WORDS.findall(text)).fit(["ab a"])
    monkeypatch.setitem(globals(), "WORDS", re.compile("a"))
    assert vectorizer.transform(["ab a"]).toarray().tolist() == [[2, 0]]


class Stems:
    def build_analyzer(self):
        analyze = super().build_analyzer()
        stemmer = Stemmer.Stemmer(self.stemmer) if isinstance(self.stemmer, str) else self.stemmer
        return lambda document: stemmer.stemWords(analyze(document))


def subclasses(base):
    stemmer = Stemmer.Stemmer("english")

    class OnTheClass(Stems, base):
        stemmer = Stemmer.Stemmer("english")

    class Parameter(Stems, base):
        def __init__(self, stemmer="english", binary=False):
            super().__init__(binary=binary)
            self.stemmer = stemmer

    class Before(Stems, base):
        def __init__(self):
            self.stemmer = stemmer
            super().__init__()

    class After(Stems, base):
        def __init__(self):
            super().__init__()
            self.stemmer, self.negation, self.missing = stemmer, True, "anything"
            self.tf_scheme, self.n_jobs, self.progress = "binary", "many", True

    class ByName(Stems, base):
        def __init__(self, stemmer="english"):
            super().__init__()
            for name, value in {"stemmer": stemmer}.items():
                setattr(self, name, value)

    class Indirect(Stems, base):
        def __init__(self):
            super().__init__()
            vars(self).update(negation=True)
            give_stemmer(self)

    def give_stemmer(vectorizer):
        vectorizer.stemmer = "english"

    return OnTheClass, Parameter, Before, After, ByName, Indirect


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"])
@pytest.mark.parametrize("kind", range(6))
def test_the_own_attributes_of_a_subclass_switch_on_nothing(name, kind, capsys):
    ours, theirs = (subclasses(getattr(library, name))[kind]() for library in (fastbow, text))
    documents = ["They agreed, not agreeing, and agreed", "not lightly"]
    assert compare(ours, theirs, documents) is not None
    assert_same_matrix(clone(ours).fit_transform(documents), theirs.transform(documents))
    assert capsys.readouterr().err == ""


def test_an_overridden_counting_step_is_reported():
    class Counts(CountVectorizer):
        def _count_vocab(self, raw_documents, fixed_vocab):
            return super()._count_vocab(raw_documents, fixed_vocab)

    assert Counts().analysis_path() == (
        False,
        "scikit-learn does the work, because _count_vocab is overridden",
    )


def test_the_advice_on_a_missing_text_works_as_typed():
    def follow(model, call):
        with pytest.raises(ValueError, match="row 1 is missing") as caught:
            call()
        eval("model." + re.search(r"call (.*\))", str(caught.value))[1])
        return call()

    model = TextClassifier()
    follow(model, lambda: model.fit(["a b", None], [0, 1]))
    model = TextClassifier().fit(["a b", "c"], [0, 1])
    assert len(follow(model, lambda: model.predict(["a", None]))) == 2


@pytest.mark.parametrize(
    "use",
    [
        lambda **options: fastbow.SimilarityIndex(**options).fit(["red kite", None]),
        lambda **options: fastbow.RuleClassifier({"a": ["!"]}, **options).predict(["a!", None]),
    ],
)
def test_the_advice_to_pass_a_vectorizer_works_as_typed(use):
    with pytest.raises(ValueError, match="row 1 is missing") as caught:
        use()
    advice = re.search(r"pass (.*\))", str(caught.value))[1]
    names = {name: getattr(fastbow, name) for name in ("CountVectorizer", "TfidfVectorizer")}
    assert use(**eval(f"dict({advice})", names)) is not None


def test_a_phrase_that_can_never_be_found_warns():
    with pytest.warns(UserWarning, match=r"'red kite'.*ngram_range=\(1, 3\)"):
        CountVectorizer(vocabulary=["red kite", "fox", "big red fox"]).fit(["red kite"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {"ngram_range": (1, 2)},
        {"token_pattern": "[^,]+"},
        {"analyzer": "char", "ngram_range": (8, 8)},
    ],
)
def test_a_phrase_that_can_be_found_does_not(options):
    assert (
        CountVectorizer(vocabulary=["red kite"], **options).fit_transform(["red kite"]).sum() == 1
    )
