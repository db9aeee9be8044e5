"""Lemmas without loading all of WordNet, which takes seconds. This needs NLTK's private names."""

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from fastbow.acceleration import holders, nltk_rules

#: The digests of WordNet's reader, from NLTK 3.9.1 to 3.10.4.
_TESTED = (
    "8cc963ef5274de62",
    "ca22e7f11dd475f8",
    "ce716973c923ff52",
    "9508a52f0d9792a8",
    "67eb05a03dff6b02",
    "c3d0c681787f8821",
)


def finding_lemmas(owner: type, original: Callable[..., object]) -> Callable[..., object]:
    """NLTK's own rules run on a reader that has only the tables that they read."""
    if getattr(original, "__globals__", None) is not vars(sys.modules[owner.__module__]):
        # The program has put something of its own there.
        return original

    @wraps(original)
    def _morphy(lemmatizer: object, *arguments: object, **keywords: object) -> object:
        if holders and (reader := lemma_reader()) is not None:
            return reader._morphy(*arguments, **keywords)
        return original(lemmatizer, *arguments, **keywords)

    return _morphy


def lemma_reader() -> Any:
    """A stand-in for ``nltk.corpus.wordnet``, if that is as NLTK made it and is not yet loaded."""
    from nltk import corpus

    if type(loader := corpus.wordnet) is not corpus.LazyCorpusLoader:
        return None
    own = {name.removeprefix("_LazyCorpusLoader"): value for name, value in vars(loader).items()}
    stock = {"__name": "wordnet", "__reader_cls": corpus.WordNetCorpusReader, "subdir": "corpora"}
    is_stock = own.keys() - stock.keys() == {"__name__", "__args", "__kwargs"}
    return _stand_in(loader) if is_stock and own.items() >= stock.items() else None


@lru_cache(1)
def _stand_in(loader: object) -> Any:
    from nltk.corpus import CorpusReader, LazyCorpusLoader, WordNetCorpusReader

    source = nltk_rules.digest(sys.modules[WordNetCorpusReader.__module__], "WordNetCorpusReader")
    if source not in _TESTED or not nltk_rules.is_stock(WordNetCorpusReader):
        return None

    class Lemmas(WordNetCorpusReader):
        def __init__(self, root: object) -> None:
            CorpusReader.__init__(self, root, self._FILES, encoding=self._ENCODING)
            self._exception_map: dict[str, object] = {}
            self._load_exception_map()
            # Each lemma has a string of its parts of speech. Adjectives count as satellites too.
            self._lemma_pos_offset_map: dict[str, str] = defaultdict(str)
            for name in self._FILEMAP.values():
                for line in self.raw(f"index.{name}").splitlines():
                    if not line.startswith(" "):
                        lemma, part, _ = line.split(maxsplit=2)
                        self._lemma_pos_offset_map[lemma] += "as" if part == "a" else part

    return LazyCorpusLoader("wordnet", Lemmas)
