"""Handcrafted features of a text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fastbow.reference.checks import not_a_string
from fastbow.reference.classifiers import occurrences, words_and_symbols

_SMILES = (r"[:;=]-?[)\]]", r"[:;=]-?[DPp]\b", r"<3\b", "[😀-😊😍😎😘🙂🥰🤣👍❤]")
_FROWNS = (r"[:;=]['-]?[(\[]", r"[:=]['-]?/(?![\w/])", r"</3\b", "[😞-😢😩😫😭🙁☹👎💔]")


@dataclass
class TextStats:
    """Characters, tokens, positive and negative emoticons, and the hits in each word list.

    >>> TextStats({"praise": ["great", "well done"]}).transform(["Great, well done :)"])
    [[19, 3, 1, 0, 2]]
    """

    word_lists: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def transform(self, texts: Iterable[str]) -> list[list[int]]:
        lists = [
            set(map(words_and_symbols, not_a_string(phrases, "phrases")))
            for phrases in self.word_lists.values()
        ]
        rows = []
        for text in not_a_string(texts):
            words = words_and_symbols(text)
            faces = [
                sum(len(re.findall(face, text)) for face in kind) for kind in (_SMILES, _FROWNS)
            ]
            hits = [sum(occurrences(phrase, words) for phrase in phrases) for phrases in lists]
            rows.append([len(text), len(re.findall(r"\w+", text)), *faces, *hits])
        return rows

    fit_transform = transform
