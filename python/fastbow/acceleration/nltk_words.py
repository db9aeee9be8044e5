"""Remembering what NLTK's stemmers, lemmatizer and word lists return.

`native.Remembered` sorts the calls into cases, by the instance's class and attributes and by the
arguments other than the word. For each new case it asks a planner here what else the results depend
on. It checks all of that at every call.
"""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import WRAPPER_ASSIGNMENTS, cache, partial, update_wrapper, wraps
from types import FunctionType, ModuleType, NoneType
from typing import Any
from zlib import crc32

from fastbow.acceleration import collection_paused, holders, nltk_rules, report
from fastbow.acceleration.internals import lemma_reader
from fastbow.core import native


@dataclass(frozen=True)
class CasePlan:
    """How to answer the calls of one case, for as long as the snapshot is current."""

    snapshot: native.Snapshot
    is_remembered: bool = False
    #: If not, the case covers every instance of the class.
    reads_attributes: bool = True
    #: It answers for most words, which then need not be remembered.
    stemmer: native.Stemmer | None = None


Options = tuple[object, ...]
Keywords = dict[str, object] | None
Planner = Callable[[Any, Options, Keywords], CasePlan]

#: The digests of the source of each stemmer that the core has too, from NLTK 3.9.1 to 3.10.4.
_PORTER = "0da1b63da5cc65cb", "c5cabceb8e3b8630", "a7bceafa1430b85f"
_SNOWBALL = "1bbbb5dc67b6f32b", "644bf9d42ea5d2e8", "865ad5cafa9eaf7b"
_SNOWBALL_HELPER = "e656c2596095b7cc"
_SNOWBALL_CONSTANTS = 0xF0DEE080
_MODES = "NLTK_EXTENSIONS", "MARTIN_EXTENSIONS", "ORIGINAL_ALGORITHM"
_REASONS = None, "its result was not yet known", "the object or an argument is not of a known kind"
_CONTAINERS = list, tuple, set, frozenset, dict
#: These are within the limits of what `native.Remembered` copies.
_MOST_ITEMS, _DEEPEST = 400, 7


@native.method_type
class _Method(native.Remembered):
    owner: type
    __name__: str

    def __reduce__(self) -> tuple[object, ...]:
        """cloudpickle stores a bound method's function, which must load without fastbow."""
        return getattr, (self.owner, self.__name__)


def _replacement(planner: Planner, takes_word: bool, owner: type, original: FunctionType) -> object:
    if not (
        isinstance(original, FunctionType)
        and original.__globals__ is vars(sys.modules[owner.__module__])
    ):
        # The program has put something of its own there.
        return original
    method = _method(planner, takes_word, owner, original)
    method.forget()
    return method


@cache
def _method(planner: Planner, takes_word: bool, owner: type, original: FunctionType) -> _Method:
    """A `SnowballStemmer` keeps the method that it was made with, so each switch uses the same."""
    method = _Method(original, partial(_plan, planner, owner), takes_word, holders)
    # With the last three, `inspect` takes it for a function.
    copied = *WRAPPER_ASSIGNMENTS, "__code__", "__defaults__", "__kwdefaults__"
    update_wrapper(method, original, copied)
    method.owner, name = owner, original.__qualname__

    def tally() -> report.Totals:
        totals = zip(_REASONS, method.take_totals(), strict=True)
        return {(name, reason is None, reason): total for reason, total in totals if total[0]}

    report.tallies.append(tally)
    return method


def _plan(planner: Planner, owner: type, instance: object, *arguments: Any) -> CasePlan:
    """The program's own code may depend on anything, so its results are never remembered."""
    cls = type(instance)
    if not (issubclass(cls, owner) and nltk_rules.is_stock(cls, *_modules(cls))):
        return CasePlan(native.Snapshot(cls, *_modules(cls)), reads_attributes=False)
    return planner(instance, *arguments) if _is_data(arguments) else CasePlan(native.Snapshot())


def _modules(cls: type) -> set[ModuleType]:
    """Those whose globals the methods of an NLTK class read."""
    names = {base.__module__ for base in cls.__mro__ if base.__module__.startswith("nltk.")}
    return {sys.modules[name] for name in names if name in sys.modules}


def _is_data(value: object) -> bool:
    """Whether a snapshot would notice every change to the value, and soon."""
    level: list[Any] = [value]
    for _ in range(_DEEPEST):
        level = [each for each in level if not _is_fixed(type(each))]
        if any(type(each) not in _CONTAINERS or len(each) > _MOST_ITEMS for each in level):
            return False
        if sum(map(len, level)) > 10 * _MOST_ITEMS:
            return False
        level += [each.values() for each in level if type(each) is dict]
        level = [item for each in level for item in each]
    return not level


def _is_fixed(cls: type) -> bool:
    return cls in (str, int, bool, NoneType, re.Pattern) or cls.__module__ == "nltk.redos"


def _plan_stems(stemmer: Any, options: Options, keywords: Keywords) -> CasePlan:
    cls = type(stemmer)
    snapshot = native.Snapshot(cls, *_modules(cls))
    constants = [value for base in cls.__mro__[:-1] for value in _constants(base).values()]
    if not (_is_data(vars(stemmer)) and _is_data(constants)):
        return CasePlan(snapshot)
    return CasePlan(
        snapshot, True, stemmer=None if options or keywords else _native_stemmer(stemmer)
    )


def _constants(cls: type) -> dict[str, object]:
    return {
        name: value
        for name, value in vars(cls).items()
        if not (name.endswith("__") or name == "_abc_impl" or hasattr(value, "__get__"))
    }


def _native_stemmer(stemmer: Any) -> native.Stemmer | None:
    """The core's twin of a stemmer whose rules are the tested ones."""
    cls, state = type(stemmer), vars(stemmer)
    porter, snowball, helpers = (
        sys.modules.get(f"nltk.stem.{name}") for name in ("porter", "snowball", "util")
    )
    if porter and isinstance(stemmer, porter.PorterStemmer):
        algorithm, tables = (
            state.get("mode"),
            [state.get("pool")] * (state.get("mode") == _MODES[0]),
        )
        is_tested = (
            state.keys() <= {"mode", "pool", "vowels", "stopwords"}
            and algorithm in _MODES
            and all(getattr(cls, mode, None) == mode for mode in _MODES)
            and state.get("vowels") == set("aeiou")
            and nltk_rules.digest(porter, "PorterStemmer") in _PORTER
        )
    elif snowball and helpers and cls is snowball.EnglishStemmer:
        algorithm = "snowball"
        tables = [state.get("stopwords"), vars(cls).get("_EnglishStemmer__special_words")]
        is_tested = (
            state.keys() == {"stopwords"}
            and crc32(ascii(_constants(cls)).encode()) == _SNOWBALL_CONSTANTS
            and nltk_rules.digest(snowball, "EnglishStemmer", "_StandardStemmer") in _SNOWBALL
            and nltk_rules.digest(helpers, "suffix_replace") == _SNOWBALL_HELPER
            and snowball.suffix_replace is helpers.suffix_replace
        )
    else:
        return None
    if not is_tested or not all(isinstance(table, dict | set | list) for table in tables):
        return None
    words = [word for table in tables for word in table if isinstance(word, str)]
    return native.Stemmer(algorithm, words)


def _plan_lemmas(lemmatizer: Any, options: Options, keywords: Keywords) -> CasePlan:
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    corpus = sys.modules["nltk.corpus"]
    cls, wordnet = type(lemmatizer), vars(corpus).get("wordnet")
    watched, keys = [cls, *_modules(cls), type(wordnet)], [(vars(corpus), "wordnet")]
    if type(wordnet) is not WordNetCorpusReader:
        # Loading the corpus changes this object's class.
        snapshot = native.Snapshot(*watched, WordNetCorpusReader, wordnet, keys=keys)
        is_stock = nltk_rules.is_stock(WordNetCorpusReader) and _is_data(vars(lemmatizer))
        return CasePlan(snapshot, is_stock and lemma_reader() is not None)
    # The reader's other attributes change as it is used.
    overrides = "_morphy", "morphy", "MORPHOLOGICAL_SUBSTITUTIONS"
    names = *overrides, "_exception_map", "_lemma_pos_offset_map"
    snapshot = native.Snapshot(*watched, keys=keys + [(vars(wordnet), name) for name in names])
    is_stock = nltk_rules.is_stock(WordNetCorpusReader) and vars(wordnet).keys().isdisjoint(
        overrides
    )
    return CasePlan(snapshot, is_stock and _is_data(vars(lemmatizer)))


def _plan_lists(reader: Any, options: Options, keywords: Keywords) -> CasePlan:
    from nltk import data

    given: dict[str, Any] = dict(
        zip(("fileids", "ignore_lines_startswith", "hf"), options, strict=False)
    )
    given |= keywords or {}
    # The loader that became this reader has left attributes that are no longer read.
    state = {k: v for k, v in vars(reader).items() if not k.startswith(("_unload", "_Lazy"))}
    root: Any = state.pop("_root", None)
    names: Any = given.get("fileids")
    names = [names] if isinstance(names, str) else state.get("_fileids") if names is None else names
    is_listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if is_listed and type(root) is data.FileSystemPathPointer:
        files = [os.path.join(root.path, name) for name in names]
    elif type(root) is data.ZipFilePathPointer:
        files = [root.zipfile.filename]
    else:
        files = []
    is_found = bool(files) and all(isinstance(f, str) and os.path.isfile(f) for f in files)
    cls = type(reader)
    # NLTK refuses to read a file that is outside its search path.
    snapshot = native.Snapshot(
        cls, sys.modules[cls.__module__], keys=[(vars(data), "path")], files=[*filter(None, files)]
    )
    return CasePlan(snapshot, is_found and _is_data(state) and not given.get("hf"))


def loading(owner: type, original: Callable[..., None]) -> Callable[..., None]:
    """Pausing the garbage collector saves a third of the time that WordNet takes to load."""

    @wraps(original)
    def load(*arguments: object, **keywords: object) -> None:
        with collection_paused():
            original(*arguments, **keywords)

    return load


stemming = partial(_replacement, _plan_stems, True)
lemmatizing = partial(_replacement, _plan_lemmas, True)
listing = partial(_replacement, _plan_lists, False)
