"""The compilers of token patterns, against `re`."""

import re
from collections import Counter
from itertools import pairwise

import fastbow
import pytest

from tests.fuzz.choices import any_simd_level
from tests.support import as_rows

_CHARACTERS = "aaabbAB  sSkK01_-.,#'\n\n\t\0\x1c\x85éÉßſKİıǅΣσς٣²中\u0301\u00a0😀𐐀𐐨\ud83d"
# The compiler may search all of Unicode for a new set, so the sets are few enough to stay cached.
_SETS = [r"\w"] * 6 + [r"\W", r"\d", r"\D", r"\s", r"\S", ".", *"abskS1 -'#éσİ𐐀", r"\n", r"\ud83d"]
_SETS += ["[a-z]", "[a-z]", "[A-Z0-9]", "[ab]", "[^a]", "[!-~]", r"[\0-\x7f]", r"[\x7f-\xff]"]
_SETS += [r"[^\W\d_]", r"[\w'-]", r"[^\w\s]", r"[^\s,]", "[a-zé]", "[^a-zé]", "[Ā-ſ]", r"[\w😀]"]
_ANCHORS = [r"\b", r"\b", r"\b", r"\B", "^", "$", r"\A", r"\Z"]
_COUNTS = ["+", "+", "*", "?", "{2}", "{0}", "{1,3}", "{2,}", "{,2}"]
_GROUPS = ["?:", "?:", "", "?=", "?!", "?<=", "?<!", "?i:", "?-i:", "?s:", "?m:", "?a:", "?u:"]
_FLAGS = ["", "", "", "", "(?u)", "(?i)", "(?a)", "(?m)", "(?s)", "(?ai)", "(?x)", "(?ims)"]


def _piece(choices, depth):
    kind = choices.randrange(8)
    if kind == 7:
        return choices.choice(_ANCHORS)
    if kind >= 5 and depth:
        piece = f"({choices.choice(_GROUPS)}{_branches(choices, depth - 1)})"
    else:
        piece = choices.choice(_SETS)
    if choices.randrange(2):
        piece += choices.choice(_COUNTS) + choices.choice(["", "", "", "?"])
    return piece


def _branches(choices, depth):
    return "|".join(
        "".join(_piece(choices, depth) for _ in range(choices.choice([1, 1, 1, 2, 2, 3, 0])))
        for _ in range(choices.choice([1, 1, 1, 2]))
    )


def patterns(choices):
    """A pattern finds the tokens that `re` finds, in its order, or is refused as `re` refuses."""
    edge = choices.choice(["", "", r"\b"])
    pattern = choices.choice(_FLAGS) + edge + _branches(choices, 2) + edge
    lowercase, has_pairs = choices.choice([False, True]), choices.choice([False, True])
    ours = fastbow.CountVectorizer(
        token_pattern=pattern, lowercase=lowercase, ngram_range=(1, 1 + has_pairs)
    )
    try:
        is_sound = re.compile(pattern).groups <= 1
    except re.error:
        is_sound = False
    if not is_sound:
        with pytest.raises((re.error, ValueError), match=r"^(?!empty vocabulary)"):
            ours.fit(["ab"])
        return
    if not ours.analysis_path().native:
        return

    documents = [
        "".join(choices.choice(_CHARACTERS) for _ in range(choices.randrange(12))) for _ in range(5)
    ]
    # A long text crosses the edges of blocks, but `re` would take too long over nested repeats.
    if len(re.findall(r"[*+]|,}", pattern)) <= 1 and not re.search(r"\)[*+{]", pattern):
        documents.append("".join(documents) * choices.choice([1, 3, 20]))
    expected = []
    for document in documents:
        tokens = re.findall(pattern, document.lower() if lowercase else document)
        expected.append(Counter(tokens + [" ".join(pair) for pair in pairwise(tokens)] * has_pairs))
    with any_simd_level(choices):
        if not any(expected):
            with pytest.raises(ValueError, match="empty vocabulary"):
                ours.fit(documents)
            return
        for rows in (ours.fit_transform(documents), ours.transform(documents)):
            names = ours.get_feature_names_out()
            found = [{names[at]: count for at, count in row.items()} for row in as_rows(rows)]
            assert found == expected, (pattern, documents)
